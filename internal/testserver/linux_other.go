//go:build !linux

package testserver

import (
	"os"
	"os/exec"
)

func dieWithParent(*exec.Cmd) {}

func scratchBase() string { return os.TempDir() }
