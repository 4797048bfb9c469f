package tap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/settings"
	"tap-mysql/internal/textfile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// readJSON reads the file given with the flag --role. A blank file gives nil.
func readJSON(role, path string) ([]byte, error) {
	data, err := readFile(role, path)
	if err != nil {
		return nil, err
	}
	if data, err = textfile.Clean(data); err != nil {
		return nil, unreadable(role, path, err)
	}
	return data, nil
}

func readFile(role, path string) ([]byte, error) {
	file := os.Stdin
	if path != Stdin {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, unreadable(role, path, err)
		}
		defer file.Close()
	}
	limit, remedy := textfile.MaxBytes, "check that it is the right file"
	switch role {
	case "config":
		limit = settings.MaxBytes
	case "state":
		remedy += passLastLine
	}
	data, err := textfile.Read(file, limit)
	if errors.Is(err, textfile.ErrTooLarge) {
		err = fmt.Errorf("it is larger than the limit of %d MiB; %s", limit>>20, remedy)
	}
	if err != nil {
		return nil, unreadable(role, path, err)
	}
	return data, nil
}

// isSameFile also holds for two spellings of a path that does not exist yet.
func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil || errB == nil {
		return errA == nil && errB == nil && os.SameFile(infoA, infoB)
	}
	return filepath.Base(a) == filepath.Base(b) && filepath.Dir(a) != a && isSameFile(filepath.Dir(a), filepath.Dir(b))
}

// describeFile names a file at the start of a message.
func describeFile(role, path string) string {
	if path == Stdin {
		return role + " from stdin"
	}
	return role + " " + path
}

func unreadable(role, path string, err error) error {
	failed, isFileError := errors.AsType[*fs.PathError](err)
	switch {
	case !isFileError:
		return fault.Input("%s: %w", describeFile(role, path), err)
	case strings.ContainsAny(path, "{\n") || strings.Contains(path, "://"):
		// What was given in place of a path may hold a password, so it is not repeated.
		return fault.Input("--%s takes the path of a file, not JSON text or a URL; save the JSON in a file and pass its path", role)
	}
	return fault.Input("%s: %w; check the path given with --%s", describeFile(role, path), failed.Err, role)
}
