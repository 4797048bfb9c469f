// Package login makes the passwords that do not last: a command's output, and tokens for Amazon RDS. Each is made
// afresh for one connection. No error of this package holds a password, or anything that may be one.
package login

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"tap-mysql/internal/fault"
)

const (
	// patience is how long a password may take to make.
	patience = 30 * time.Second
	// longestPassword is far above any token. It stops a wrong command from filling memory.
	longestPassword = 64 << 10
)

// Command is a program that prints a password.
type Command struct {
	args     []string
	patience time.Duration
}

// NewCommand checks that the program exists. It does not run it.
func NewCommand(args []string) (*Command, error) {
	c := &Command{args: args, patience: patience}
	_, err := exec.LookPath(args[0])
	switch {
	case err == nil:
		return c, nil
	case strings.ContainsAny(args[0], " \t"):
		return nil, fault.Input(`password_command is run without a shell: give a program that exists and each argument apart, ` +
			`as in ["cat", "/run/secrets/mysql"]`)
	}
	return nil, fault.Input("%s is not a program that can be run: give its full path, and check its permissions", c)
}

// String names the program and none of its arguments, which may be secret.
func (c *Command) String() string { return fmt.Sprintf("password_command (%s)", c.args[0]) }

// Advice says what to check when the server refuses the password.
func (c *Command) Advice() string {
	return "check user, and that password_command prints the account's present password"
}

// Password runs the command. What it prints on stderr is dropped, since a trace or a complaint may quote the secret.
func (c *Command) Password(ctx context.Context) (string, error) {
	limited, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	output := &cappedBuffer{overflow: cancel}
	cmd := exec.CommandContext(limited, c.args[0], c.args[1:]...)
	// An agent that the command leaves running may keep its output open.
	cmd.Stdout, cmd.WaitDelay = output, 500*time.Millisecond
	endWithChildren(cmd)
	err := cmd.Run()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case output.isFull:
		return "", fmt.Errorf("%s printed more than %d bytes: have it print only the password", c, longestPassword)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return c.parse(output.text)
	case limited.Err() != nil:
		return "", fmt.Errorf("%s did not end within %s: run it by hand, and see that it asks no question", c, c.patience)
	}
	return "", fmt.Errorf("%s failed (%s): run it by hand to see why, since the tap does not log what it prints", c, err.Error())
}

// parse keeps spaces, which may be part of a password.
func (c *Command) parse(output []byte) (string, error) {
	password := bytes.TrimRight(bytes.TrimPrefix(output, []byte("\ufeff")), "\r\n")
	switch {
	case len(password) == 0:
		return "", fmt.Errorf("%s printed nothing: have it print the password on stdout", c)
	case bytes.ContainsAny(password, "\n\x00"):
		return "", fmt.Errorf("%s printed more than one line of text: have it print only the password", c)
	}
	return string(password), nil
}

type cappedBuffer struct {
	text     []byte
	isFull   bool
	overflow func()
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.isFull = b.isFull || len(b.text)+len(p) > longestPassword; b.isFull {
		b.overflow()
	} else {
		b.text = append(b.text, p...)
	}
	return len(p), nil
}
