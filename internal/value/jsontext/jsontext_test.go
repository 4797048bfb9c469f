package jsontext

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAppendUint(t *testing.T) {
	numbers := []uint64{math.MaxUint64}
	for n := range uint64(10000) {
		numbers = append(numbers, n, n*10000+9999-n, n*1e16+n)
	}
	for power := uint64(10); power <= 1e18; power *= 10 {
		numbers = append(numbers, power-1, power, power*10)
	}
	for _, n := range numbers {
		if got := AppendUint([]byte("x"), n); string(got) != "x"+strconv.FormatUint(n, 10) {
			t.Fatalf("%d gives %s", n, got)
		}
	}
}

func TestAppendStringFindsEachByteInEachPlace(t *testing.T) {
	for b := range 256 {
		for at := range 20 {
			text := []byte(strings.Repeat("#", 20))
			text[at] = byte(b)
			checkString(t, text)
		}
	}
}

func FuzzAppendString(f *testing.F) {
	f.Add([]byte("plain, \"quoted\", café, 😀, \x00 and \xed\xa0\x80"))
	f.Fuzz(checkString)
}

func checkString(t *testing.T, text []byte) {
	out, intact := AppendString(nil, text)
	var back string
	err := json.Unmarshal(out, &back)
	if err != nil || !utf8.Valid(out) || intact != utf8.Valid(text) || intact != (back == string(text)) {
		t.Fatalf("%q gives %q, intact %v, which reads back as %q, %v", text, out, intact, back, err)
	}
}
