package textfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Resolve follows the links at the end of a path, also to a file that does not exist yet. It refuses what Replace would destroy,
// such as a device.
func Resolve(path string) (string, error) {
	const mostLinks = 40
	for range mostLinks {
		switch info, err := os.Lstat(path); {
		case errors.Is(err, fs.ErrNotExist), err == nil && info.Mode().IsRegular():
			return path, nil
		case err != nil:
			return "", err
		case info.Mode()&fs.ModeSymlink == 0:
			return "", errors.New("it is not a regular file")
		}
		next, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(next) {
			next = folder + next // Join would cancel a ".." against a folder that may itself be a link.
		}
		path = next
	}
	return "", errors.New("it is a link that leads back to itself")
}

// Replace gives a file new content. A reader, also after a crash, finds either all of the old or all of the new. The path
// must have been resolved.
func Replace(path string, data []byte) error { return ReplaceBy(path, data, os.Rename) }

// ReplaceBy is Replace with the caller's own rename, which comes between the two waits for the disk.
func ReplaceBy(path string, data []byte, rename func(draft, path string) error) error {
	draft := path + ".tmp"
	_ = os.Remove(draft) // A killed run may have left one.
	mode := fs.FileMode(0o666)
	old, err := os.Stat(path)
	if err == nil {
		mode = old.Mode().Perm()
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if old != nil {
		_ = file.Chmod(mode) // It undoes the umask, where the file system has modes.
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return err
	}
	// Not every system can sync a folder, and without it a crash only brings back the old content.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}
