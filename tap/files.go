package tap

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/textfile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// readJSON reads the file given with the flag --role. A blank file gives nil.
func readJSON(role, path string) ([]byte, error) {
	file := os.Stdin
	if path == Stdin {
		path = "from stdin"
	} else {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, unreadable(role, path, err)
		}
		defer file.Close()
	}
	data, err := textfile.Read(file)
	if err != nil {
		return nil, unreadable(role, path, err)
	}
	return data, nil
}

func unreadable(role, path string, err error) error {
	failed, isFileError := errors.AsType[*fs.PathError](err)
	switch {
	case !isFileError:
		return fault.Input("%s %s: %w", role, path, err)
	case strings.ContainsAny(path, "{\n") || strings.Contains(path, "://"):
		// What was given in place of a path may hold a password, so it is not repeated.
		return fault.Input("--%s takes the path of a file, not JSON text or a URL; save the JSON in a file and pass its path", role)
	}
	return fault.Input("%s %s: %w; check the path given with --%s", role, path, failed.Err, role)
}

func loadState(path string) (*bookmarks.State, error) {
	if path == "" {
		return bookmarks.Parse(nil)
	}
	data, err := readJSON("state", path)
	if err != nil {
		return nil, err
	}
	return bookmarks.Parse(data)
}
