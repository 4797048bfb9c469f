package health

import (
	"io"
	"os"
	"sync/atomic"
)

// Pipe counts how much of the output its reader has taken.
type Pipe struct {
	out     io.Writer
	written atomic.Int64
	// fifo is nil unless the output is a pipe.
	fifo *os.File
}

// NewPipe wraps any writer.
func NewPipe(out io.Writer) *Pipe {
	p := &Pipe{out: out}
	if file, isFile := out.(*os.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			p.fifo = file
		}
	}
	return p
}

func (p *Pipe) Write(data []byte) (int, error) {
	n, err := p.out.Write(data)
	p.written.Add(int64(n))
	return n, err
}

// Delivered leaves out what still lies in the pipe, where the system tells. On a quiet source, a pipe takes minutes to fill.
func (p *Pipe) Delivered() int64 {
	written := p.written.Load()
	if p.fifo == nil {
		return written
	}
	return written - unread(p.fifo)
}
