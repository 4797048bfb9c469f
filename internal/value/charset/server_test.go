package charset

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"tap-mysql/internal/testserver"
)

var update = flag.Bool("update", false, "rewrite patches.txt and collations.txt from what the servers answer")

func TestMain(m *testing.M) { testserver.Main(m) }

func TestCollationsAreThoseOfTheServers(t *testing.T) {
	found := map[int]string{}
	for _, flavor := range testserver.All {
		query := "SELECT id, character_set_name, collation_name FROM information_schema.collations"
		if flavor == testserver.MariaDB {
			query = "SELECT id, character_set_name, full_collation_name FROM information_schema.collation_character_set_applicability"
		}
		for _, row := range testserver.Shared(t, flavor).Rows(t, query) {
			id, _ := strconv.Atoi(row[0])
			set, name := strings.TrimSuffix(modern(row[1]+"_"), "_"), modern(row[2])
			found[id] = name
			if gotSet, gotName := Collation(id); !*update && (gotSet != set || gotName != name) {
				t.Errorf("%s: Collation(%d) = %q, %q; want %q, %q", flavor, id, gotSet, gotName, set, name)
			}
		}
	}
	if *update {
		var lines []string
		for _, id := range slices.Sorted(maps.Keys(found)) {
			lines = append(lines, fmt.Sprint(id, " ", found[id]))
		}
		rewrite(t, "collations.txt", lines)
	}
}

var modern = strings.NewReplacer("utf8_", "utf8mb3_", "_croatian_mysql561_", "_croatian_").Replace

func TestEveryCodeConvertsAsOnTheServer(t *testing.T) {
	if *update {
		rewritePatches(t, testserver.Shared(t, testserver.MySQL84))
		return
	}
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Shared(t, flavor)
			for _, row := range server.Rows(t, "SELECT character_set_name, maxlen FROM information_schema.character_sets") {
				if row[0] != "binary" {
					t.Run(row[0], func(t *testing.T) { checkCharset(t, server, row[0], row[1]) })
				}
			}
		})
	}
}

func checkCharset(t *testing.T, server *testserver.Server, name, maxBytes string) {
	set, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	if strconv.Itoa(set.MaxBytes) != maxBytes {
		t.Errorf("MaxBytes = %d, want %s", set.MaxBytes, maxBytes)
	}
	if text, ok := set.converter.(*legacyText); ok {
		wrong := 0
		for code, want := range askEntries(t, server, text) {
			got, fidelity := set.Decode(nil, []byte(code))
			if string(got) != string(want.char) || fidelity != want.fidelity {
				if wrong++; wrong <= 5 {
					t.Errorf("%X gives %+q, fidelity %d; want %+q, %d", code, got, fidelity, want.char, want.fidelity)
				}
			}
		}
		if wrong > 5 {
			t.Errorf("%d codes are wrong in all", wrong)
		}
		checkForms(t, server, text)
	}
	checkEncodable(t, server, name, set)
}

// checkEncodable has the server and Decode read every character that Encode can write.
func checkEncodable(t *testing.T, server *testserver.Server, name string, set *Charset) {
	var text strings.Builder
	for r := range rune(unicode.MaxRune + 1) {
		// Beyond U+FFFF every encoding is arithmetic, and a sample will do.
		if r > 0xFFFF && (!set.Supplementary || r%97 != 0 && r != unicode.MaxRune) || !utf8.ValidRune(r) {
			continue
		}
		if _, ok := set.converter.encode(make([]byte, 0, 4), r); ok && (r <= 0xFFFF || set.Supplementary) {
			text.WriteRune(r)
		}
	}
	encoded, ok := set.Encode(text.String())
	if !ok || text.Len() < 100 {
		t.Fatalf("cannot encode %d bytes of the set's own characters", text.Len())
	}
	if decoded, fidelity := set.Decode(nil, encoded); string(decoded) != text.String() || fidelity != Exact {
		t.Error("Decode does not undo Encode")
	}
	if got := ask(t, server, fmt.Sprintf("CONVERT(_%s X'%X' USING utf8mb4)", name, encoded)); string(got) != text.String() {
		t.Error("the server does not undo Encode")
	}
}

// checkForms stores every pair of bytes that is outside the forms, to show that the server keeps none of them
// as one character.
func checkForms(t *testing.T, server *testserver.Server, text *legacyText) {
	if len(text.forms) == 0 {
		return
	}
	var outside []string
	for pair := 0x8000; pair <= 0xFFFF; pair++ {
		if text.codeLength([]byte{byte(pair >> 8), byte(pair)}) == 1 {
			outside = append(outside, fmt.Sprintf("(X'%X',X'%[1]X')", pair))
		}
	}
	name := server.NewDatabase(t) + ".pairs"
	server.Exec(t, fmt.Sprintf("CREATE TABLE %s (sent BINARY(2), kept VARCHAR(2) CHARSET %s) ENGINE=MEMORY", name, text.name))
	server.Exec(t, "INSERT IGNORE INTO "+name+" VALUES "+strings.Join(outside, ","))
	if kept := server.Rows(t, "SELECT HEX(sent) FROM "+name+" WHERE HEX(kept) = HEX(sent) AND CHAR_LENGTH(kept) = 1 LIMIT 5"); len(kept) > 0 {
		t.Errorf("the forms leave out %v", kept)
	}
}

// askEntries has the server convert every code to Unicode and back.
func askEntries(t *testing.T, server *testserver.Server, text *legacyText) map[string]entry {
	var codes [][]byte
	for code := range text.tableCodes() {
		// A column refuses a byte that only starts a character, or does nothing, in a multi-byte set.
		if len(code) > 1 || len(text.forms) == 0 || code[0] < 0x80 || text.standsAlone(code[0]) {
			codes = append(codes, slices.Clone(code))
		}
	}
	stored := fmt.Sprintf("CONVERT(_%s X'%X' USING utf32)", text.name, slices.Concat(codes...))
	decoded, _ := utf32Text{}.decode(nil, ask(t, server, stored))
	chars, back := bytes.Runes(decoded), ask(t, server, fmt.Sprintf("CONVERT(%s USING %s)", stored, text.name))
	if len(chars) != len(codes) {
		t.Fatalf("%s: %d codes gave %d characters", text.name, len(codes), len(chars))
	}
	entries := make(map[string]entry, len(codes))
	for i, code := range codes {
		found, n := entry{char: chars[i]}, text.codeLength(back)
		switch {
		case chars[i] == '?' && string(code) != "?":
			found = unmapped
		case chars[i] == utf8.RuneError && len(code) < 4:
			found = unknown
		case !bytes.Equal(back[:n], code):
			found.fidelity = OneWay
		}
		entries[string(code)], back = found, back[n:]
	}
	return entries
}

// standsAlone reports whether b is one of Shift JIS's half-width katakana.
func (l *legacyText) standsAlone(b byte) bool {
	return slices.Equal(l.forms[0], shiftJIS) && b >= 0xA1 && b <= 0xDF
}

func rewritePatches(t *testing.T, server *testserver.Server) {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(charsets)) {
		if text, ok := charsets[name].converter.(*legacyText); ok {
			lines = append(lines, patchFor(text, askEntries(t, server, text))...)
		}
	}
	rewrite(t, "patches.txt", lines)
}

// patchFor gives the lines that turn the standard encoding into the server's.
func patchFor(text *legacyText, asked map[string]entry) []string {
	standard := text.standardEntries()
	want := slices.Repeat([]entry{unmapped}, len(standard))
	for code, found := range asked {
		want[slot([]byte(code))] = found
	}
	var lines []string
	// Each run starts where a line is needed, and goes on for as long as that line would do no harm.
	addRuns := func(needed func(at int) bool, continues func(first, at int) bool, effect func(first int) string) {
		for first := 0; first < len(want); first++ {
			if !needed(first) {
				continue
			}
			last := first
			for at := first + 1; at < len(want) && continues(first, at); at++ {
				if needed(at) {
					last = at
				}
			}
			lines = append(lines, fmt.Sprintf("%s %X %X %s", text.name, first, last, effect(first)))
			first = last
		}
	}
	addRuns(func(at int) bool { return want[at] == unmapped && standard[at] != unmapped },
		func(_, at int) bool { return want[at] == unmapped },
		func(int) string { return "none" })
	isUnknown := func(at int) bool { return want[at] == unknown }
	addRuns(isUnknown, func(_, at int) bool { return isUnknown(at) }, func(int) string { return "unknown" })
	mapped := func(at int) bool { return want[at].fidelity != Replaced }
	addRuns(func(at int) bool { return mapped(at) && want[at].char != standard[at].char },
		func(first, at int) bool { return mapped(at) && want[at].char == want[first].char+rune(at-first) },
		func(first int) string { return fmt.Sprintf("%U", want[first].char) })
	addRuns(func(at int) bool { return want[at].fidelity == OneWay },
		func(_, at int) bool { return want[at].fidelity == OneWay },
		func(int) string { return "one-way" })
	return lines
}

func rewrite(t *testing.T, name string, lines []string) {
	text := "# Generated by: go test ./internal/value/charset -update\n" + strings.Join(lines, "\n") + "\n"
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// ask gives the bytes of an expression.
func ask(t *testing.T, server *testserver.Server, expression string) []byte {
	data, err := hex.DecodeString(server.Rows(t, "SELECT HEX("+expression+")")[0][0])
	if err != nil {
		t.Fatal(err)
	}
	return data
}
