package main

import (
	"os"

	"tap-mysql/internal/process"
	"tap-mysql/internal/progress"
	"tap-mysql/tap"
)

// console is the tap's log on stderr.
type console struct {
	*process.Console
	terminal *progress.Terminal
}

func newConsole() *console {
	c := process.NewConsole(tap.Name, os.Stderr)
	return &console{c, c.Terminal}
}

func (c *console) setLevel(name string) error { return c.SetLevel(name) }
