package jsonscan

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzAgainstEncodingJSON holds the scanner to the standard library, on what is valid and on what a string says.
func FuzzAgainstEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `0`, `-0.5e+10`, `01`, `-`, `1.`, `1e`, `.5`, `+1`, `tru`, `nulll`, `NaN`, `[]`, `[,]`, `[1,]`, `[1 2]`, `[}`, `{]`,
		`{"a"}`, `{"a":}`, `{"a":1,}`, `{a:1}`, ` { "a" : [ true , { } ] } `, `{"a":1}x`, "\v1", `"`, `"\`, `"\x"`, `"\u12"`, `"\u12g4"`,
		"\"a line\nend\"", `"eight by"`, `"seven b\"ytes and more\\"`, `"é😀 \u00e9\/\b\f\n\r\t"`, `"\ud83d\ude00"`, `"\ud83d"`, `"\ude00\ud83d\ude00"`,
		`"\ud83d\n"`, `"\u0000"`, `"\\u0000"`, `["\u0000",{"\udc00":1}]`, "\"\x7f\x1f\"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) > MaxDepth {
			return
		}
		valid := json.Valid(data)
		if Valid(data) != valid {
			t.Fatalf("Valid(%q) is %t", data, !valid)
		}
		if !valid || !utf8.Valid(data) {
			return
		}
		var want string
		if quoted := bytes.TrimSpace(data); quoted[0] == '"' && json.Unmarshal(data, &want) == nil {
			if got := string(Text(quoted)); got != strings.ReplaceAll(want, "\x00", "\uFFFD") {
				t.Fatalf("%s reads as %q, want %q", data, got, want)
			}
			_, replaced := AppendText(nil, quoted)
			if MakeStorable(quoted) != replaced || MakeStorable(quoted) || string(Text(quoted)) != strings.ReplaceAll(want, "\x00", "\uFFFD") {
				t.Fatalf("%q was made storable as %s", want, quoted)
			}
		}
	})
}

func TestCursorWalksAnObject(t *testing.T) {
	for text, want := range map[string]string{
		` { "a" : [1, {}] ,"b":NaN,"c":-Infinity } `: `"a"=[1, {}];"b"=NaN;"c"=-Infinity;done`,
		`{}`:            "done",
		`{"a":1 "b":2}`: `"a"=1;`,
		`{"a":1,}`:      `"a"=1;=;`,
		`{1:2}`:         "=;",
		`{"a":[NaN]}`:   `"a"=;`,
		`{"a":1}}`:      `"a"=1;`,
		`[1]`:           "",
	} {
		c, got := New([]byte(text)), ""
		for more := c.Open('{'); more; more = c.Next('}') {
			got += string(c.Name()) + "=" + string(c.Value()) + ";"
		}
		if c.Done() {
			got += "done"
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
