package main

import (
	"os"
	"syscall"
)

// enlargePipe lets the tap and the loader each run for longer before one waits for the other.
func enlargePipe(in *os.File) {
	const size = 1 << 20
	// It fails for a file, and where the system allows less. Neither matters.
	_, _, _ = syscall.Syscall(syscall.SYS_FCNTL, in.Fd(), syscall.F_SETPIPE_SZ, size)
}
