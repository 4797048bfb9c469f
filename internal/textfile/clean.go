// Package textfile reads JSON files as people and their editors save them.
package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// The limits on a config, catalog or state file.
const (
	MaxBytes = 256 << 20
	MaxDepth = 64
)

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB; check that it is the right file", MaxBytes>>20)

// Read is Clean for a stream. It stops reading at the size limit.
func Read(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return Clean(data)
}

// Clean gives a file's one JSON value as UTF-8, or nil if the file is blank. An error gives the place of
// the fault and quotes no value of the file, which may hold a secret.
func Clean(data []byte) ([]byte, error) {
	if len(data) > MaxBytes {
		return nil, errTooLarge
	}
	data, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	// DOS tools end a file with Ctrl-Z.
	data = bytes.TrimRight(data, " \t\r\n\x1a")
	if len(data) == 0 {
		return nil, nil
	}
	if at := tooDeep(data); at >= 0 {
		return nil, fmt.Errorf("%s: values are nested deeper than the limit of %d; check that it is the right file",
			place(data, at), MaxDepth)
	}
	if !json.Valid(data) {
		return nil, syntaxError(data)
	}
	if err := checkDuplicates(data); err != nil {
		return nil, err
	}
	return data, nil
}

func toUTF8(data []byte) ([]byte, error) {
	if order, ok := utf16Order(data); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return nil, errors.New("it is not valid UTF-16; save it as UTF-8")
		}
		data = decoded
	}
	data = bytes.TrimLeft(data, "\ufeff")
	if utf8.Valid(data) {
		return data, nil
	}
	at := 0
	for {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			return nil, fmt.Errorf("%s: the text is not UTF-8; save the file as UTF-8", place(data, at))
		}
		at += size
	}
}

// utf16Order recognises UTF-16 by its mark, or by the zero byte beside the ASCII that JSON starts with.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
		return unicode.LittleEndian, false
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	default:
		return unicode.BigEndian, data[0] == 0xfe && data[1] == 0xff || data[0] == 0 && data[1] != 0
	}
}

// tooDeep gives the offset of the first bracket past MaxDepth, or -1.
func tooDeep(data []byte) int {
	depth := 0
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			at = endOfString(data, at) - 1
		case '{', '[':
			if depth++; depth > MaxDepth {
				return at
			}
		case '}', ']':
			depth--
		}
	}
	return -1
}

func syntaxError(data []byte) error {
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data, new(json.RawMessage)); !errors.As(err, &syntax) {
		return errors.New("it is not valid JSON; correct it")
	}
	if strings.Contains(syntax.Error(), "unexpected end") {
		return fmt.Errorf("%s: the JSON ends early; close the open quote or bracket, or restore the rest of the file",
			place(data, len(data)))
	}
	at := max(int(syntax.Offset)-1, 0)
	before := bytes.TrimRight(data[:at], " \t\r\n")
	if (data[at] == '}' || data[at] == ']') && bytes.HasSuffix(before, []byte(",")) {
		return fmt.Errorf("%s: JSON allows no trailing comma; remove it", place(data, len(before)-1))
	}
	return fmt.Errorf("%s: %s", place(data, at), advice(syntax.Error(), data[at:]))
}

// advice rewords the decoder's complaint, which quotes a character of the file.
func advice(complaint string, rest []byte) string {
	next, _ := utf8.DecodeRune(rest)
	switch {
	case strings.Contains(complaint, "escape"):
		return `a backslash in a JSON string starts an escape; write it twice (\\)`
	case strings.Contains(complaint, "in string"):
		return `a JSON string holds a line break or a control character; close the quote, or write \n`
	case next == '/' || next == '#':
		return "JSON allows no comments; remove it"
	case strings.ContainsRune("'‘’“”", next):
		return `JSON strings need straight double quotes (")`
	case strings.Contains(complaint, "after top-level value"):
		return "more text follows the JSON value; keep one value in the file"
	case strings.Contains(complaint, "after object key:value"), strings.Contains(complaint, "after array element"):
		return "invalid JSON; a comma or a closing bracket is expected here"
	case strings.Contains(complaint, "after object key"):
		return "invalid JSON; a colon is expected here"
	case strings.Contains(complaint, "object key"):
		return "invalid JSON; a key in double quotes is expected here"
	default:
		return "invalid JSON; write a string in double quotes, a number, true, false, null, an array or an object"
	}
}

func place(data []byte, offset int) string {
	before := data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}
