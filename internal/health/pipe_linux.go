package health

import (
	"os"

	"golang.org/x/sys/unix"
)

func unread(fifo *os.File) (bytes int64) {
	if conn, err := fifo.SyscallConn(); err == nil {
		_ = conn.Control(func(descriptor uintptr) { // After any error the pipe counts as empty.
			count, _ := unix.IoctlGetUint32(int(descriptor), unix.TIOCINQ)
			bytes = int64(count)
		})
	}
	return bytes
}
