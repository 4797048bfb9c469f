package textfile

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestCleanReadsEveryEncoding(t *testing.T) {
	const want = "{\r\n  \"user\": \"zoë 🙂\"\r\n}"
	files := []string{want, "\ufeff" + want, want + "\r\n\x1a"}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			file, err := unicode.UTF16(order, mark).NewEncoder().String(want + "\r\n")
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
	}
	for _, file := range files {
		if got, err := Clean([]byte(file)); err != nil || string(got) != want {
			t.Errorf("Clean(%q) = %q, %v", file, got, err)
		}
	}
}

func TestCleanGivesNilForBlankFiles(t *testing.T) {
	for _, file := range []string{"", " \r\n", "\ufeff", "\xff\xfe\r\x00\n\x00"} {
		if got, err := Clean([]byte(file)); got != nil || err != nil {
			t.Errorf("Clean(%q) = %q, %v", file, got, err)
		}
	}
}

func TestCleanNamesThePlace(t *testing.T) {
	for file, want := range map[string]string{
		"{\n  \"é\": 1,\n}":             "line 2, column 9: JSON allows no trailing comma",
		"[1,]":                          "line 1, column 3: JSON allows no trailing comma",
		"{\n  // note\n}":               "line 2, column 3: JSON allows no comments",
		"{'a': 1}":                      "line 1, column 2: JSON strings need straight double quotes",
		`{"a": 1 "b": 2}`:               "line 1, column 9: invalid JSON; a comma",
		`{"a": "C:\dir"}`:               "line 1, column 11: a backslash",
		"{\"a\": \"x\ny\"}":             "line 1, column 9: a JSON string holds a line break",
		`{"a": [1`:                      "line 1, column 9: the JSON ends early",
		"{}\n{}":                        "line 2, column 1: more text follows",
		"{\"a\": \"\xe9\"}":             "line 1, column 8: the text is not UTF-8",
		"\xff\xfe{\x00}":                "not valid UTF-16",
		strings.Repeat("[", MaxDepth+1): "nested deeper than the limit of 64",
	} {
		if _, err := Clean([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Clean(%q): got %v, want %q", file, err, want)
		}
	}
}

func TestBracketsInStringsAreNotDepth(t *testing.T) {
	if _, err := Clean([]byte(`"\"` + strings.Repeat("[", 2*MaxDepth) + `"`)); err != nil {
		t.Error(err)
	}
}

func TestCleanGivesValidJSONOrAnError(t *testing.T) {
	pieces := []string{"{", "}", "[", "]", `"`, `\`, ",", ":", "1", "a", " ", "\n", "\x00", "\xff", "\xfe", "\ufeff"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var file []byte
		for range random.IntN(8) {
			file = append(file, pieces[random.IntN(len(pieces))]...)
		}
		if got, err := Clean(file); err == nil && got != nil && !json.Valid(got) {
			t.Fatalf("Clean(%q) = %q", file, got)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"host", "port", "password", "shop-orders", "shop-order_lines"}
	for word, want := range map[string]string{
		"hots": "host", "PORT": "port", "pasword": "password", "shop_order": "shop-orders",
		"x": "", "": "", "colour": "", "shop-customers": "",
	} {
		if got := Nearest(word, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestCleanRefusesAKeyWithTwoValues(t *testing.T) {
	_, err := Clean([]byte(`{"a": {"resync" : true, "b": [{"resync": 1}],` + "\n" + `"resync": false}}`))
	if want := `line 2, column 1: the key "resync" stands twice`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
	for _, file := range []string{`{"a": [1, 2], "a":[1,2] }`, `[{"a": 1}, {"a": 2}]`, `{"a": {"a": "\"a\":,}"}, "b": "a"}`, `"a"`} {
		if _, err := Clean([]byte(file)); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}
