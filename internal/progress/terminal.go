package progress

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"golang.org/x/term"
)

// Terminal keeps the bars below the log lines that are written through it.
type Terminal struct {
	out   io.Writer
	width func() int

	mu    sync.Mutex
	lines []string
}

// NewTerminal gives nil unless the file is a terminal that can move its cursor.
func NewTerminal(file *os.File) *Terminal {
	descriptor := int(file.Fd())
	// The classic Windows console prints escape sequences as text; Windows Terminal sets WT_SESSION.
	plain := os.Getenv("TERM") == "dumb" || runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == ""
	if plain || !term.IsTerminal(descriptor) {
		return nil
	}
	return &Terminal{out: file, width: func() int {
		if width, _, err := term.GetSize(descriptor); err == nil && width > 0 {
			return width
		}
		return 80
	}}
}

// Write prints whole lines above the bars.
func (t *Terminal) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.repaint(text, t.lines); err != nil {
		return 0, err
	}
	return len(text), nil
}

func (t *Terminal) show(lines []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.repaint(nil, lines) // A terminal that has gone away is no reason to stop a sync.
}

func (t *Terminal) repaint(text []byte, lines []string) error {
	var frame bytes.Buffer
	if len(t.lines) > 0 {
		fmt.Fprintf(&frame, "\x1b[%dA\r\x1b[J", len(t.lines)) // up to the first bar, then erase downwards
	}
	frame.Write(text)
	for _, line := range lines {
		// A line that wrapped would spoil the count above.
		fmt.Fprintf(&frame, "%.*s\n", t.width()-1, line)
	}
	t.lines = lines
	_, err := frame.WriteTo(t.out)
	return err
}
