package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// The limits on a config, catalog or state file.
const (
	MaxBytes = 256 << 20
	MaxDepth = 64
	// MaxMembers limits one array or object, since a decoded member can be a hundred times the size of its text.
	// A file of MaxBytes holds about as many streams or bookmarks.
	MaxMembers = 250_000
)

// ErrTooLarge says that a file is longer than it may be.
var ErrTooLarge = errors.New("the file is too large")

// Read gives a file's bytes, unless there are more than the limit.
func Read(file fs.File, limit int) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > int64(limit) {
		return nil, ErrTooLarge
	}
	// A pipe has no size, and a file may grow.
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(file, int64(limit)+1)); err != nil {
		return nil, err
	}
	if data.Len() > limit {
		return nil, ErrTooLarge
	}
	return data.Bytes(), nil
}

// checkLimits comes before any decoder, so the text need not be valid.
func checkLimits(text []byte, from int) error {
	type container struct{ start, commas int }
	var nest []container
	for at := from; at < len(text); at++ {
		switch c := text[at]; {
		case c == '"':
			at = endOfString(text, at) - 1
		case c == '{' || c == '[':
			if nest = append(nest, container{start: at}); len(nest) > MaxDepth {
				return fmt.Errorf("%s: values are nested deeper than the limit of %d; check that it is the right file",
					place(text, at), MaxDepth)
			}
		case len(nest) == 0:
		case c == '}' || c == ']':
			nest = nest[:len(nest)-1]
		case c == ',':
			inner := &nest[len(nest)-1]
			if inner.commas++; inner.commas >= MaxMembers {
				return fmt.Errorf("%s: an array or object has more members than the limit of %d; check that it is the right file",
					place(text, inner.start), MaxMembers)
			}
		}
	}
	return nil
}
