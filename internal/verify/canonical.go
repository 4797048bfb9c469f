package verify

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
)

// habits says what a target does to the values of one column.
type habits uint8

const (
	// roundsNumbers keeps every number as the nearest double.
	roundsNumbers habits = 1 << iota
	// roundsFractions does so only with numbers that have a point or an exponent.
	roundsFractions
	// dropsEmptyText stores NULL for an empty string.
	dropsEmptyText
	// escapesControls stores a control character as the text of its JSON escape.
	escapesControls
	// parsesText reads a JSON document that is a bare string as the JSON that the string holds.
	parsesText
	// replacesNUL stores U+FFFD for the NUL that PostgreSQL cannot hold.
	replacesNUL

	// habitsOfReading also apply to what is read back, so that both sides spell a double alike.
	habitsOfReading = roundsNumbers
)

// appendCanonical appends a form of a JSON value that is the same for values that a target with these
// habits stores alike, whatever the escapes, the order of members and the spelling of numbers.
func appendCanonical(dst, value []byte, h habits) []byte {
	if isNull(value) {
		return append(dst, 'n')
	}
	switch value[0] {
	case '"':
		return appendText(dst, unquote(value), h)
	case '{', '[':
		return appendDocument(dst, value, h&(roundsFractions|replacesNUL), 0)
	case 't', 'f':
		return append(dst, value...)
	default:
		return appendNumber(dst, value, h)
	}
}

func appendText(dst, text []byte, h habits) []byte {
	if h&dropsEmptyText != 0 && len(text) == 0 {
		return append(dst, 'n')
	}
	if h&parsesText != 0 && json.Valid(text) {
		return appendCanonical(dst, bytes.TrimSpace(text), h&replacesNUL)
	}
	if h&replacesNUL != 0 && bytes.IndexByte(text, 0) >= 0 {
		text = bytes.ReplaceAll(text, []byte{0}, []byte("\uFFFD"))
	}
	dst = append(dst, '"')
	if h&escapesControls == 0 {
		return append(dst, text...)
	}
	for _, b := range text {
		if b < ' ' {
			dst = appendEscape(dst, b)
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

// appendNumber appends the sign, the digits that count and the place of the point.
func appendNumber(dst, number []byte, h habits) []byte {
	if h&roundsNumbers != 0 || h&roundsFractions != 0 && bytes.ContainsAny(number, ".eE") {
		if double, err := strconv.ParseFloat(string(number), 64); err == nil {
			var spelled [32]byte
			return appendExact(dst, strconv.AppendFloat(spelled[:0], double, 'e', -1, 64))
		}
	}
	return appendExact(dst, number)
}

func appendExact(dst, number []byte) []byte {
	start := len(dst)
	dst = append(dst, '+')
	point, inFraction := 0, false
	for i, b := range number {
		if b == 'e' || b == 'E' {
			exponent, err := strconv.Atoi(string(number[i+1:]))
			if err != nil {
				return append(append(dst[:start], '?'), number...)
			}
			point += exponent
			break
		}
		switch {
		case b == '-' && i == 0:
			dst[start] = '-'
		case b == '.':
			inFraction = true
		case b == '0' && len(dst) == start+1:
			if inFraction {
				point--
			}
		default:
			dst = append(dst, b)
			if !inFraction {
				point++
			}
		}
	}
	if len(dst) == start+1 {
		return append(dst[:start], '0')
	}
	return strconv.AppendInt(append(bytes.TrimRight(dst, "0"), 'e'), int64(point), 10)
}

// deepest is beyond what any server stores. Parts below it count as they are spelled.
const deepest = 200

// appendDocument follows each part with its length, so that no two documents run together into the same bytes.
func appendDocument(dst, value []byte, h habits, depth int) []byte {
	start := len(dst)
	wellFormed := depth < deepest
	switch {
	case !wellFormed:
	case value[0] == '{':
		dst, wellFormed = appendObject(dst, value, h, depth+1)
	case value[0] == '[':
		dst, wellFormed = appendArray(dst, value, h, depth+1)
	default:
		dst = appendCanonical(dst, value, h)
	}
	if !wellFormed {
		dst = append(append(dst[:start], '?'), value...)
	}
	return appendLength(dst, len(dst)-start)
}

// appendObject sorts the members. Of those with one name the last counts, as it does in every target.
func appendObject(dst, object []byte, h habits, depth int) (_ []byte, wellFormed bool) {
	type member struct{ name, value []byte }
	members := make([]member, 0, 8)
	if eachMember(object, func(name, value []byte) { members = append(members, member{name, value}) }) != nil {
		return dst, false
	}
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	dst = append(dst, '{')
	for i, m := range members {
		if i+1 == len(members) || !bytes.Equal(m.name, members[i+1].name) {
			start := len(dst)
			dst = appendText(dst, m.name, h)
			dst = appendDocument(appendLength(dst, len(dst)-start), m.value, h, depth)
		}
	}
	return dst, true
}

func appendArray(dst, array []byte, h habits, depth int) (_ []byte, wellFormed bool) {
	dst = append(dst, '[')
	rest := array[1:]
	for more := !bytes.HasPrefix(skipSpace(rest), []byte("]")); more; rest, more = cutByte(rest, ',') {
		var item []byte
		if item, rest = cutValue(rest); len(item) == 0 {
			return dst, false
		}
		dst = appendDocument(dst, item, h, depth)
	}
	rest, closed := cutByte(rest, ']')
	return dst, closed && len(skipSpace(rest)) == 0
}

func appendLength(dst []byte, length int) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(length))
}
