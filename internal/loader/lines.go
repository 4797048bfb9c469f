package loader

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine stops an input without line ends from filling memory. A jsonb value cannot be larger.
const maxLine = 256 << 20

var errLongLine = fmt.Errorf("the line is longer than %d MiB; leave its largest column out", maxLine>>20)

// eachLine visits the lines that are not blank, without the space around them. A line's bytes last only for the
// call. ended is false for a last line that has no line end. An error comes with the number of its line.
func eachLine(from io.Reader, visit func(number int64, line []byte, ended bool) error) (number int64, err error) {
	const bufferSize = 256 << 10
	in := bufio.NewReaderSize(from, bufferSize)
	// PowerShell and some editors save a tap's output with a byte order mark, or as UTF-16.
	if start, _ := in.Peek(1); len(start) == 1 && start[0] >= 0xef {
		in = bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), bufferSize)
	}
	for number = 1; ; number++ {
		line, err := readLine(in)
		if err != nil && !errors.Is(err, io.EOF) {
			return number, err
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			if err := visit(number, line, err == nil); err != nil {
				return number, err
			}
		}
		if err != nil {
			return number, nil
		}
	}
}

func readLine(in *bufio.Reader) ([]byte, error) {
	line, err := in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	var pieces [][]byte
	for size := 0; errors.Is(err, bufio.ErrBufferFull); line, err = in.ReadSlice('\n') {
		if size += len(line); size >= maxLine {
			return nil, errLongLine
		}
		pieces = append(pieces, bytes.Clone(line))
	}
	return bytes.Join(append(pieces, line), nil), err
}
