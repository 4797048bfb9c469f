package textfile

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// checkDuplicates refuses valid JSON in which an object gives a key two different values. A decoder would
// keep the last, so a line that a person added above the old one would be ignored.
func checkDuplicates(data []byte, from int) error {
	type member struct {
		name           string
		nameAt, bodyAt int
	}
	type object struct {
		values map[string][]byte
		open   *member
	}
	var nest []object
	for at := from; at < len(data); at++ {
		switch c := data[at]; c {
		case '{', '[':
			nest = append(nest, object{})
		case '"':
			end := endOfString(data, at)
			if rest := bytes.TrimLeft(data[end:], " \t\r\n"); len(rest) > 0 && rest[0] == ':' {
				nest[len(nest)-1].open = &member{string(data[at:end]), at, len(data) - len(rest) + 1}
			}
			at = end - 1
		case ',', '}', ']':
			inner := &nest[len(nest)-1]
			if m := inner.open; m != nil {
				body := data[m.bodyAt:at]
				if earlier, seen := inner.values[m.name]; seen && !sameJSON(earlier, body) {
					return fmt.Errorf("%s: the key %.60s stands twice in one object, with different values; keep one",
						place(data, m.nameAt), m.name)
				}
				if inner.values == nil {
					inner.values = map[string][]byte{}
				}
				inner.values[m.name] = body
			}
			if c != ',' {
				nest = nest[:len(nest)-1]
			}
		}
	}
	return nil
}

// endOfString gives the offset after the string that starts at the given one.
func endOfString(data []byte, at int) int {
	for at++; at < len(data) && data[at] != '"'; at++ {
		if data[at] == '\\' {
			at++
		}
	}
	return at + 1
}

func sameJSON(a, b []byte) bool {
	var first, second bytes.Buffer
	return json.Compact(&first, a) == nil && json.Compact(&second, b) == nil && bytes.Equal(first.Bytes(), second.Bytes())
}
