package filelock

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// TryLock is Lock with no wait.
func TryLock(file *os.File, isShared bool) (isOurs bool, err error) {
	var how uint32
	if !isShared {
		how = windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err = windows.LockFileEx(windows.Handle(file.Fd()), how|windows.LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

// Unlock ends the lock even if a child still has the file open.
func Unlock(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, new(windows.Overlapped))
}
