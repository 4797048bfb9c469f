// Package mysqljson turns MySQL's binary JSON into the text that the server prints, less its spaces.
package mysqljson

import (
	"encoding/binary"
	"strconv"

	"tap-mysql/internal/value/jsontext"
	"tap-mysql/internal/value/packed"
)

// The byte that says what a value is.
const (
	smallObject = iota
	largeObject
	smallArray
	largeArray
	literal
	int16Value
	uint16Value
	int32Value
	uint32Value
	int64Value
	uint64Value
	doubleValue
	stringValue
	opaqueValue = 15
)

// Null is the document that holds only null.
const Null = "\x04\x00"

// maxGrowth bounds the text for each byte of a document. The worst true case is 6, for a control character;
// only a damaged document, whose offsets share values, gets further.
const maxGrowth = 16

// Style holds what the versions of the server print differently.
type Style struct {
	// BareWholeDoubles prints 2 rather than 2.0.
	BareWholeDoubles bool
}

// Append appends a document. What is not UTF-8 becomes U+FFFD and makes intact false. If the document is
// damaged, valid is false and nothing is appended.
func (s Style) Append(dst, document []byte) (out []byte, valid, intact bool) {
	if len(document) == 0 {
		return dst, false, false
	}
	p := printer{Style: s, limit: len(dst) + maxGrowth*len(document)}
	if out, valid = p.value(dst, document[0], document[1:], 0); !valid {
		return dst, false, false
	}
	return out, true, !p.replaced
}

type printer struct {
	Style
	limit    int
	replaced bool
}

// value appends the value at the start of data.
func (p *printer) value(dst []byte, kind byte, data []byte, depth int) ([]byte, bool) {
	switch kind {
	case smallObject, largeObject, smallArray, largeArray:
		return p.container(dst, kind, data, depth)
	case literal:
		if len(data) == 0 || data[0] > 2 {
			return dst, false
		}
		return append(dst, [...]string{"null", "true", "false"}[data[0]]...), true
	case int16Value, uint16Value, int32Value, uint32Value, int64Value, uint64Value:
		return appendInteger(dst, kind, data)
	case doubleValue:
		return p.appendDouble(dst, data)
	case stringValue:
		text, ok := counted(data)
		return p.quoted(dst, text), ok
	case opaqueValue:
		return appendOpaque(dst, data)
	}
	return dst, false
}

// container appends an object or an array. Its count and size are followed by an entry for each key (offset,
// length), then one for each value (kind, and an offset or the value itself).
func (p *printer) container(dst []byte, kind byte, data []byte, depth int) ([]byte, bool) {
	word, keyEntry, brackets := uint64(2), uint64(0), "[]"
	if kind == largeObject || kind == largeArray {
		word = 4
	}
	if kind == smallObject || kind == largeObject {
		keyEntry, brackets = word+2, "{}"
	}
	if uint64(len(data)) < 2*word || depth >= jsontext.MaxDepth {
		return dst, false
	}
	count, size := number(data, word), number(data[word:], word)
	if size > uint64(len(data)) || 2*word+count*(keyEntry+1+word) > size {
		return dst, false
	}
	data = data[:size]
	keys, values := data[2*word:], data[2*word+count*keyEntry:]
	dst = append(dst, brackets[0])
	for i := range count {
		if i > 0 {
			dst = append(dst, ',')
		}
		if keyEntry > 0 {
			offset, length := number(keys[i*keyEntry:], word), number(keys[i*keyEntry+word:], 2)
			if offset+length > size {
				return dst, false
			}
			dst = append(p.quoted(dst, data[offset:offset+length]), ':')
		}
		entry := values[i*(1+word):][:1+word]
		var ok bool
		if dst, ok = p.value(dst, entry[0], locate(entry, data), depth+1); !ok || len(dst) > p.limit {
			return dst, false
		}
	}
	return append(dst, brackets[1]), true
}

// locate gives the bytes that start with an entry's value, or none if it points outside its container.
func locate(entry, container []byte) []byte {
	kind, word := entry[0], uint64(len(entry)-1)
	if kind >= literal && kind <= uint16Value || word == 4 && (kind == int32Value || kind == uint32Value) {
		return entry[1:]
	}
	return container[min(number(entry[1:], word), uint64(len(container))):]
}

func number(data []byte, word uint64) uint64 {
	if word == 2 {
		return uint64(binary.LittleEndian.Uint16(data))
	}
	return uint64(binary.LittleEndian.Uint32(data))
}

func (p *printer) quoted(dst, text []byte) []byte {
	dst, intact := jsontext.AppendString(dst, text)
	p.replaced = p.replaced || !intact
	return dst
}

// counted gives the bytes behind a length of variable size.
func counted(data []byte) ([]byte, bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, false
	}
	return data[n:][:length], true
}

func appendInteger(dst []byte, kind byte, data []byte) ([]byte, bool) {
	size := 2 << ((kind - int16Value) / 2)
	if len(data) < size {
		return dst, false
	}
	n := packed.LittleEndian(data[:size])
	if signed := kind == int16Value || kind == int32Value || kind == int64Value; signed && data[size-1] >= 0x80 {
		unused := 64 - 8*size
		return strconv.AppendInt(dst, int64(n)<<unused>>unused, 10), true
	}
	return jsontext.AppendUint(dst, n), true
}
