// Package textfile reads JSON files as people and their editors save them.
package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// blank is what may stand around a value. DOS tools end a file with Ctrl-Z, and files that were joined may each
// have begun with a byte order mark.
const blank = " \t\r\n\x1a\ufeff"

// Clean gives a file's one JSON value as UTF-8, or nil if the file is blank. An error gives the place of
// the fault and quotes no value of the file, which may hold a secret.
func Clean(data []byte) ([]byte, error) {
	text, err := decode(data)
	if err != nil || len(text) == 0 {
		return nil, err
	}
	if err := check(text, 0); err != nil {
		return nil, err
	}
	return text, nil
}

// decode turns UTF-16 into UTF-8, and takes off what is blank at the end.
func decode(data []byte) ([]byte, error) {
	if order, ok := utf16Order(data); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return nil, errors.New("it is not valid UTF-16; save it as UTF-8")
		}
		data = decoded
	}
	return bytes.TrimRight(bytes.TrimLeft(data, "\ufeff"), blank), nil
}

// check refuses text unless it is one sound JSON value from the offset on. Places count from the text's start.
func check(text []byte, from int) error {
	if err := checkUTF8(text, from); err != nil {
		return err
	}
	if err := checkLimits(text, from); err != nil {
		return err
	}
	if !json.Valid(text[from:]) {
		return syntaxError(text, from)
	}
	return checkDuplicates(text, from)
}

func checkUTF8(text []byte, at int) error {
	if utf8.Valid(text[at:]) {
		return nil
	}
	for {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("%s: the text is not UTF-8; save the file as UTF-8", place(text, at))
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

func syntaxError(data []byte, from int) error {
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data[from:], new(json.RawMessage)); !errors.As(err, &syntax) {
		return errors.New("it is not valid JSON; correct it")
	}
	if strings.Contains(syntax.Error(), "unexpected end") {
		return fmt.Errorf("%s: the JSON ends early; close the open quote or bracket, or restore the rest of the file",
			place(data, len(data)))
	}
	at := from + max(int(syntax.Offset)-1, 0)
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
	case strings.ContainsRune("\u00a0\u200b\u202f\u3000", next):
		return fmt.Sprintf("%U looks like a space but is none, as in text copied from a web page; replace each with a plain space", next)
	case bytes.HasPrefix(rest, []byte("```")):
		return "a Markdown fence is no part of the JSON; remove the lines of backticks"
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
