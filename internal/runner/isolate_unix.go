//go:build unix

package runner

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the target a process group of its own, so that Ctrl-C reaches only the runner, which then lets it finish. It
// also hands it the lock: if the runner is killed, no other run may start while the target still loads older rows.
func isolate(cmd *exec.Cmd, lock *os.File) {
	cmd.SysProcAttr, cmd.ExtraFiles = &syscall.SysProcAttr{Setpgid: true}, []*os.File{lock}
	dieWithRunner(cmd.SysProcAttr)
}

func killGroup(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGKILL) }
