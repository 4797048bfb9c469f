//go:build linux || darwin

package spool

import (
	"os"
	"syscall"
)

// freeSpace gives the bytes that are left on the file's disk.
func freeSpace(file *os.File) (bytes int64, isKnown bool) {
	var disk syscall.Statfs_t
	// Some virtual file systems give no size.
	if syscall.Fstatfs(int(file.Fd()), &disk) != nil || disk.Blocks == 0 {
		return 0, false
	}
	return int64(disk.Bavail * uint64(disk.Bsize)), true
}
