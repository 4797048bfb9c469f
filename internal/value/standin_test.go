package value_test

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"tap-mysql/internal/value/charset"
	"tap-mysql/internal/value/packed"
)

func TestEachInvalidDateHasItsOwnStandIn(t *testing.T) {
	known := map[string]string{"0000-00-00": "0001-01-02", "2023-02-31": "0284-07-31", "9999-11-31": "1398-05-01"}
	for n := range 10000 * 13 * 32 {
		date := packed.Date{Year: uint16(n / 32 / 13), Month: uint8(n / 32 % 13), Day: uint8(n % 32)}
		if date.OnCalendar() {
			continue
		}
		standIn := date.StandIn()
		if back, ok := standIn.StandsFor(); !ok || back != date || !standIn.OnCalendar() {
			t.Fatalf("%v has the stand-in %v, which stands for %v", date, standIn, back)
		}
		if want := known[string(date.AppendDate(nil))]; want != "" && string(standIn.AppendDate(nil)) != want {
			t.Errorf("%v has the stand-in %v, but targets hold %s", date, standIn, want)
		}
	}
	for _, date := range []packed.Date{{Year: 1, Month: 1, Day: 1}, {Year: 1400, Month: 1, Day: 1}, {Year: 9999, Month: 12, Day: 31}} {
		if back, ok := date.StandsFor(); ok {
			t.Errorf("%v stands for %v", date, back)
		}
	}
}

func TestEachCodeOutsideUnicodeHasItsOwnStandIn(t *testing.T) {
	// Each set's codes are a prefix and two bytes.
	for _, c := range [][2]string{
		{"ascii", ""}, {"cp1250", ""}, {"swe7", ""}, {"cp932", ""}, {"big5", ""}, {"ujis", "\x8f"},
		{"ucs2", ""}, {"utf32", "\x00\x00"}, {"utf8mb3", "\xed"}, {"utf8mb4", "a"},
	} {
		set, count := must(charset.Lookup(c[0]))(t), 0
		for n := range 1 << 16 {
			code := append([]byte(c[1]), byte(n>>8), byte(n))
			if _, fidelity := set.Decode(nil, code); fidelity == charset.Exact {
				continue
			}
			text, ok := set.DecodeApart(nil, code)
			if back, _ := set.EncodeApart(string(text)); !ok || !utf8.Valid(text) || !bytes.Equal(back, code) {
				t.Fatalf("%s: %X is sent as %+q, which stands for %X", c[0], code, text, back)
			}
			count++
		}
		if count == 0 {
			t.Errorf("%s has no such code", c[0])
		}
	}
}
