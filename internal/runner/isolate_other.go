//go:build unix && !linux

package runner

import "syscall"

// dieWithRunner has no means here. The target ends at the end of its input.
func dieWithRunner(*syscall.SysProcAttr) {}
