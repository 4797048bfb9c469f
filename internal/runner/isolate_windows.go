package runner

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate keeps Ctrl-C from the target. Windows does not hand a lock to a child.
func isolate(cmd *exec.Cmd, _ *os.File) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killGroup(leader *os.Process) error { return leader.Kill() }
