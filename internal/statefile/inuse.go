package statefile

import (
	"os"

	"tap-mysql/internal/filelock"
	"tap-mysql/internal/textfile"
)

// IsInUse reports whether a run is known to have the file now. It leaves nothing behind.
func IsInUse(path string) bool {
	resolved, err := textfile.Resolve(path)
	if err != nil || path == "" {
		return false
	}
	lock, err := os.OpenFile(resolved+".lock", os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer lock.Close()
	isOurs, err := filelock.TryLock(lock, false)
	if isOurs {
		filelock.Unlock(lock)
	}
	return err == nil && !isOurs
}
