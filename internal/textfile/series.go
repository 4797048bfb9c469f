package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
)

// Piece is a JSON value among others in a file, or text that should have been one.
type Piece struct {
	Kind PieceKind

	text       []byte
	start, end int
}

// PieceKind says how sound a Piece is.
type PieceKind int

// The kinds of Piece.
const (
	// Whole is a valid value.
	Whole PieceKind = iota
	// Torn is the beginning of an object, cut off by the end of the file.
	Torn
	// Damaged is anything else. It reaches to the next line that begins an object.
	Damaged
)

// Pieces splits a file that may hold one JSON value after another, on a line each or indented.
func Pieces(data []byte) (iter.Seq[Piece], error) {
	text, err := decode(data)
	return func(yield func(Piece) bool) {
		for rest := bytes.TrimLeft(text, blank); len(rest) > 0; {
			piece := pieceAt(text, len(text)-len(rest))
			if !yield(piece) {
				return
			}
			rest = bytes.TrimLeft(text[piece.end:], blank)
		}
	}, err
}

func pieceAt(text []byte, start int) Piece {
	// Most files hold one value, which the decoder would copy.
	if start == 0 && json.Valid(text) {
		return Piece{Whole, text, 0, len(text)}
	}
	decoder := json.NewDecoder(bytes.NewReader(text[start:]))
	err := decoder.Decode(new(skipped))
	if err == nil {
		return Piece{Whole, text, start, start + int(decoder.InputOffset())}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) && text[start] == '{' {
		return Piece{Torn, text, start, len(text)}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// The fault may be the line break, or the brace after it, of a sound line that follows a torn one.
		fault := start + max(int(syntax.Offset)-2, 0)
		if next := bytes.Index(text[fault:], []byte("\n{")); next >= 0 {
			return Piece{Damaged, text, start, fault + next + 1}
		}
	}
	return Piece{Damaged, text, start, len(text)}
}

// skipped takes any value, and keeps nothing of it.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// Bytes gives the piece's text, unchecked.
func (p Piece) Bytes() []byte { return p.text[p.start:p.end] }

// Line gives the number of the line on which the piece begins.
func (p Piece) Line() int { return bytes.Count(p.text[:p.start], []byte("\n")) + 1 }

// Check finds in the piece what Clean finds in a file.
func (p Piece) Check() error { return check(p.text[:p.end], p.start) }
