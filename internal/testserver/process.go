package testserver

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
)

const loopback = "127.0.0.1"

// Process is a child that, on Linux, cannot outlive the test binary.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// Spawn starts cmd and waits for it in the background.
func Spawn(cmd *exec.Cmd) (*Process, error) {
	dieWithParent(cmd)
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that forked it ends, so hold that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome stays in cmd.ProcessState.
		}
	}()
	return p, <-started
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends a signal, unless the process has already ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process at once and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.exited
}

// FreePort returns an unused loopback port below the ephemeral range, where no outgoing connection
// can take it while its server restarts.
func FreePort() (int, error) {
	for range 100 {
		port := 10000 + rand.IntN(22000)
		if listener, err := net.Listen("tcp", address(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free loopback port")
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// ScratchDir makes a directory with a path short enough for a Unix socket, in memory where there is
// room. It also clears away those of test processes that were killed before they could.
func ScratchDir() (string, error) {
	const prefix = "tap-mysql-test-"
	base := scratchBase()
	earlier, _ := filepath.Glob(filepath.Join(base, prefix+"*"))
	for _, dir := range earlier {
		var owner int
		if _, err := fmt.Sscanf(filepath.Base(dir), prefix+"%d-", &owner); err == nil && hasEnded(owner) {
			_ = os.RemoveAll(dir) // Another process may be clearing it too.
		}
	}
	return os.MkdirTemp(base, fmt.Sprintf("%s%d-", prefix, os.Getpid()))
}
