package value

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/jsontext"
	"tap-mysql/internal/value/packed"
)

// labelled is ENUM and SET. The log holds a number and SELECT gives labels, so each path looks up what the
// other is told. An ENUM counts its labels from 1, and 0 is the empty text that stands for a refused value. A
// SET has a bit for each label.
type labelled struct{ text }

func newLabelled(s subject) (labelled, error) {
	k, err := textIn(s, cmp.Or(s.column.Charset, binaryCharset))
	return labelled{k}, err
}

func isSet(column *table.Column) bool { return column.Type == "set" }

// mayBeMangled reports whether a label could differ from the true one. The server describes columns in
// utf8mb3, with '?' for what that cannot hold.
func mayBeMangled(column *table.Column, label string) bool {
	if column.Charset == "" || column.Charset == binaryCharset {
		return strings.ContainsFunc(label, func(r rune) bool { return r == '?' || r == '\\' || r >= utf8.RuneSelf })
	}
	if !strings.Contains(label, "?") {
		return false
	}
	set, err := lookupCharset(column.Charset)
	return err != nil || set.Supplementary
}

// needsNumber reports whether the text that SELECT gives may fail to tell a value's number.
func needsNumber(column *table.Column) bool {
	if len(column.Labels) == 0 {
		return false
	}
	seen := map[string]bool{"": true}
	for _, label := range column.Labels {
		if seen[label] || mayBeMangled(column, label) {
			return true
		}
		seen[label] = true
	}
	return false
}

// numberedLabel selects a value's number, a colon and its text in UTF-8.
func numberedLabel(column *table.Column) string {
	text := table.Quote(column.Name)
	if column.Charset != "" && column.Charset != binaryCharset {
		text = "CONVERT(" + text + " USING utf8mb4)"
	}
	return fmt.Sprintf("CONCAT(CAST(CAST(%s AS UNSIGNED) AS BINARY), X'3A', CAST(%s AS BINARY))", table.Quote(column.Name), text)
}

func (k labelled) schema() Property {
	longest, joined := 0, -1
	for _, label := range k.column.Labels {
		length := utf8.RuneCountInString(label)
		longest, joined = max(longest, length), joined+1+length
	}
	if isSet(k.column) {
		longest = max(longest, joined)
	}
	return Property{Type: nullable("string"), MaxLength: int64(longest)}
}

func (k labelled) fromSelect(field table.Field) (Codec, bool) {
	if needsNumber(k.column) {
		return k.numberedCodec(), isString(field.Type)
	}
	sent, ok := k.sentAs(field)
	numbers := sync.OnceValue(k.numbers)
	return Codec{JSON: sent.codec().JSON, Native: sent.codec().Native, Token: func(dst, cell []byte) ([]byte, error) {
		out, _ := sent.charset.Decode(dst, cell)
		n, ok := k.numberOf(out[len(dst):], numbers())
		if !ok {
			return dst, k.misfit()
		}
		return strconv.AppendUint(out[:len(dst)], n, 10), nil
	}}, ok
}

// numberedCodec reads what numberedLabel selects.
func (k labelled) numberedCodec() Codec {
	split := func(cell []byte) (n uint64, label []byte, err error) {
		digits, label, found := bytes.Cut(cell, []byte(":"))
		n, _, ok := readDigits(digits)
		if !found || !ok || n > highestNumber(k.column) {
			return 0, nil, k.misfit()
		}
		return n, label, nil
	}
	return Codec{
		JSON: func(dst, cell []byte) ([]byte, error) {
			n, label, err := split(cell)
			if err = cmp.Or(err, k.checkKey(n)); err != nil {
				return dst, err
			}
			return k.appendUTF8(dst, label)
		},
		Token: func(dst, cell []byte) ([]byte, error) {
			n, _, err := split(cell)
			return strconv.AppendUint(dst, n, 10), err
		},
	}
}

// checkKey refuses a key value that reads the same as another, as it can where a label is empty.
func (k *labelled) checkKey(n uint64) error {
	if !k.InKey || !isSet(k.column) && n != 0 {
		return nil
	}
	if empty := slices.Index(k.column.Labels, ""); empty >= 0 && (!isSet(k.column) || n>>empty&1 == 1) {
		return k.ambiguous("an empty label")
	}
	return nil
}

func (k labelled) fromLog(stored table.Stored) (Codec, bool) {
	code, size := mysql.MYSQL_TYPE_ENUM, (bits.Len(uint(len(k.column.Labels)))+7)/8
	if isSet(k.column) {
		code, size = mysql.MYSQL_TYPE_SET, (len(k.column.Labels)+7)/8
	}
	if size > 4 {
		size = 8
	}
	highest, write := highestNumber(k.column), k.labelWriter()
	reading := func(write func(dst []byte, n uint64) ([]byte, error)) appender {
		return func(dst, cell []byte) ([]byte, error) {
			n := packed.LittleEndian(cell)
			if len(cell) != size || n > highest {
				return dst, k.misfit()
			}
			return write(dst, n)
		}
	}
	return Codec{
		JSON:  reading(write),
		Token: reading(func(dst []byte, n uint64) ([]byte, error) { return strconv.AppendUint(dst, n, 10), nil }),
	}, stored.Type == code && stored.Length == size
}

// labelWriter gives what appends the JSON for a number that is in range.
func (k labelled) labelWriter() func(dst []byte, n uint64) ([]byte, error) {
	// A label is nil where only the server knows what it would print. The servers differ on the commas
	// around a SET's empty label.
	set, escaped := isSet(k.column), make([][]byte, len(k.column.Labels))
	for i, label := range k.column.Labels {
		if !mayBeMangled(k.column, label) && (label != "" || !set) {
			json, _ := jsontext.AppendString(nil, []byte(label))
			escaped[i] = json[1 : len(json)-1]
		}
	}
	askServer := fmt.Errorf("column %s has a label that the server does not describe exactly: %w", k.name(), ErrAskServer)
	return func(dst []byte, n uint64) ([]byte, error) {
		if err := k.checkKey(n); err != nil {
			return dst, err
		}
		dst = append(dst, '"')
		for n != 0 {
			var at int
			if at, n = nextLabel(n, set); escaped[at] == nil {
				return dst, askServer
			}
			if dst = append(dst, escaped[at]...); n != 0 {
				dst = append(dst, ',')
			}
		}
		return append(dst, '"'), nil
	}
}

// nextLabel gives the place of the first label in a number other than 0, and the number without it.
func nextLabel(n uint64, set bool) (at int, rest uint64) {
	if set {
		return bits.TrailingZeros64(n), n & (n - 1)
	}
	return int(n - 1), 0
}

func highestNumber(column *table.Column) uint64 {
	if isSet(column) {
		return allOnes(len(column.Labels))
	}
	return uint64(len(column.Labels))
}

// numbers gives each label's number. Of two equal labels, the server stores the first.
func (k labelled) numbers() map[string]uint64 {
	numbers := map[string]uint64{"": 0}
	for i, label := range slices.Backward(k.column.Labels) {
		if !isSet(k.column) {
			numbers[label] = uint64(i + 1)
		} else if label != "" {
			numbers[label] = 1 << i
		}
	}
	return numbers
}

func (k *labelled) numberOf(text []byte, numbers map[string]uint64) (n uint64, ok bool) {
	if !isSet(k.column) {
		n, ok = numbers[string(text)]
		return n, ok
	}
	for label := range bytes.SplitSeq(text, []byte(",")) {
		bit, ok := numbers[string(label)]
		if !ok {
			return 0, false
		}
		n |= bit
	}
	return n, true
}

// literal is a number because the index is in that order. Against text, the server would compare labels.
func (k labelled) literal(token string) (string, bool) {
	n, err := strconv.ParseUint(token, 10, 64)
	return strconv.FormatUint(n, 10), err == nil && n <= highestNumber(k.column)
}

// tokenOf takes a string as labels if it can, since a label may look like a number.
func (k labelled) tokenOf(in input) (string, bool) {
	if !in.quoted {
		return k.literal(in.text)
	}
	if n, ok := k.numberOf([]byte(in.text), k.numbers()); ok {
		return strconv.FormatUint(n, 10), true
	}
	if n, ok := k.numberOf(bytes.Map(mangle, []byte(in.text)), k.distinctNumbers()); ok {
		return strconv.FormatUint(n, 10), true
	}
	return k.literal(in.text)
}

func mangle(r rune) rune {
	if r > 0xFFFF {
		return '?'
	}
	return r
}

// distinctNumbers is numbers without the labels that appear twice, as mangled ones may.
func (k labelled) distinctNumbers() map[string]uint64 {
	numbers, seen := k.numbers(), map[string]bool{}
	for _, label := range k.column.Labels {
		if seen[label] {
			delete(numbers, label)
		}
		seen[label] = true
	}
	return numbers
}

func labelsOfToken(column *table.Column, token []byte) []byte {
	n, negative, ok := readDigits(token)
	if !ok || negative || n > highestNumber(column) {
		return token
	}
	text := []byte{}
	for n != 0 {
		var at int
		at, n = nextLabel(n, isSet(column))
		if text = append(text, column.Labels[at]...); n != 0 {
			text = append(text, ',')
		}
	}
	return text
}
