//go:build !unix

package testserver

import (
	"errors"
	"os/exec"
)

func lockFile(string) (unlock func(), err error) {
	return nil, errors.New("the test servers need a Unix system")
}

func hasEnded(int) bool { return false }

func dropRoot(*exec.Cmd, string) error { return nil }
