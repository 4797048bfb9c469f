package runner

import "syscall"

func dieWithRunner(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
