//go:build unix

package login

import (
	"os/exec"
	"syscall"
)

// endWithChildren has a command that is cut short take along what it started, as a script's hanging step.
func endWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
