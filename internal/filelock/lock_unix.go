//go:build unix

package filelock

import (
	"errors"
	"os"
	"syscall"
)

// TryLock is Lock with no wait.
func TryLock(file *os.File, isShared bool) (isOurs bool, err error) {
	how := syscall.LOCK_EX
	if isShared {
		how = syscall.LOCK_SH
	}
	err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// Unlock ends the lock even if a child still has the file open.
func Unlock(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }
