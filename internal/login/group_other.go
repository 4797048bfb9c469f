//go:build !unix

package login

import "os/exec"

func endWithChildren(*exec.Cmd) {}
