package convert

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
	"tap-mysql/internal/value/jsontext"
)

type options = spec.ColumnOptions

var (
	varchar   = table.Column{Type: "varchar", Length: 99, Charset: "utf8mb4"}
	varbinary = table.Column{Type: "varbinary", Length: 99}
	binary16  = table.Column{Type: "binary", Length: 16}
	integer   = table.Column{Type: "int"}
	decimal   = table.Column{Type: "decimal", Length: 30, Scale: 2}
	bit       = table.Column{Type: "bit", Length: 1}
	date      = table.Column{Type: "date"}
	datetime  = table.Column{Type: "datetime"}
	document  = table.Column{Type: "json"}
)

// codecFor stands in a codec that writes its cell as it is, so a test's cell is what package value would have written.
func codecFor(t testing.TB, column table.Column, o options, secret string, inKey bool) func(dst, cell []byte) ([]byte, error) {
	t.Helper()
	c, err := New(&column, o, NewSecret(secret), inKey)
	if err != nil || c == nil {
		t.Fatalf("%+v on a %s: %v, %v", o, column.Type, c, err)
	}
	asIs := func(dst, cell []byte) ([]byte, error) { return append(dst, cell...), nil }
	return c.Codec(value.Codec{JSON: asIs}, value.Options{Values: spec.Values{DateAsDatetime: true}}).JSON
}

const uuidData = "\x6c\xcd\x78\x0c\xba\xba\x10\x26\x95\x64\x5b\x8c\x65\x60\x24\xdb"

var examples = []struct {
	column      table.Column
	options     options
	given, want string
}{
	{varbinary, options{As: "text"}, "Main_Page", `"Main_Page"`},
	{varbinary, options{As: "text"}, "null", `"null"`},
	{varbinary, options{As: "text"}, "", `""`},
	{varbinary, options{As: "text"}, "\"é\n\x00", `"\"é\n\u0000"`},
	{binary16, options{As: "text"}, "ab\x00\x00", `"ab"`},
	{binary16, options{As: "uuid"}, uuidData, `"6ccd780c-baba-1026-9564-5b8c656024db"`},
	{binary16, options{As: "uuid_swapped"}, "\x10\x26\xba\xba\x6c\xcd\x78\x0c" + uuidData[8:], `"6ccd780c-baba-1026-9564-5b8c656024db"`},
	{binary16, options{As: "base64"}, "\xff\x00", `"/wA="`},
	{binary16, options{As: "string"}, "\xff\x00", `"FF00"`},
	{binary16, options{As: "integer"}, "20240102\x00", `20240102`},
	{decimal, options{As: "string"}, `19.90`, `"19.90"`},
	{decimal, options{As: "integer"}, `-19.00`, `-19`},
	{decimal, options{As: "boolean"}, `1.00`, `true`},
	{varchar, options{As: "integer"}, `"+007"`, `7`},
	{varchar, options{As: "boolean"}, `"Y"`, `true`},
	{varchar, options{As: "boolean"}, `"off"`, `false`},
	{bit, options{As: "integer"}, `true`, `1`},
	{varchar, options{As: "json"}, `"{\"a\": [1.50,\n\"\\n\"]}"`, `{"a":[1.50,"\n"]}`},
	{document, options{As: "string"}, `"a"`, `"\"a\""`},
	{date, options{As: "string"}, `"2024-03-04"`, `"2024-03-04"`},

	{varchar, options{Mask: "hash"}, `"abc"`, `"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"`},
	{varbinary, options{As: "text", Mask: "hash"}, `abc`, `"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"`},
	{varchar, options{Mask: "hash"}, `""`, `"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"`},
	{integer, options{Mask: "hash"}, `1`, `"6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b"`},
	{date, options{Mask: "hash"}, `null`, `null`},
	{varchar, options{Mask: "blank"}, `"abc"`, `null`},
	{varchar, options{Mask: "last4"}, `"4111\"é😀\\1"`, `"*****é😀\\1"`},
	{varchar, options{Mask: "last4"}, `"é123"`, `"****"`},
	{varchar, options{Mask: "last4"}, `""`, `""`},
	{integer, options{Mask: "last4"}, `-12345`, `"**2345"`},
	{date, options{Mask: "year"}, `"1984-06-07"`, `"1984-01-01T00:00:00+00:00"`},
	{date, options{As: "string", Mask: "year"}, `"1984-06-07"`, `"1984-01-01"`},
	{datetime, options{TimeZone: "Asia/Tokyo", Mask: "year"}, `"1984-01-01T03:00:00.500000+00:00"`, `"1983-01-01T00:00:00+00:00"`},

	{datetime, options{TimeZone: "Europe/Berlin"}, `"2024-07-01T01:00:00.250000+00:00"`, `"2024-06-30T23:00:00.250000+00:00"`},
	{datetime, options{TimeZone: "Europe/Berlin"}, `"2024-03-31T02:30:00+00:00"`, `"2024-03-31T01:30:00+00:00"`},
	{datetime, options{TimeZone: "Europe/Berlin"}, `"2024-10-27T02:30:00+00:00"`, `"2024-10-27T00:30:00+00:00"`},
	{datetime, options{TimeZone: "America/New_York"}, `"2024-03-10T02:30:00+00:00"`, `"2024-03-10T07:30:00+00:00"`},
	{datetime, options{TimeZone: "America/New_York"}, `"2024-11-03T01:30:00+00:00"`, `"2024-11-03T05:30:00+00:00"`},
	{datetime, options{TimeZone: "Pacific/Apia"}, `"2011-12-30T12:00:00+00:00"`, `"2011-12-30T22:00:00+00:00"`},
	{datetime, options{TimeZone: "America/New_York"}, `"9999-12-31T23:59:59+00:00"`, `"9999-12-31T23:59:59+00:00"`},
	{datetime, options{TimeZone: "Asia/Tokyo"}, `"0001-01-01T00:00:00+00:00"`, `"0001-01-01T00:00:00+00:00"`},
}

func TestExamplesAllocateNothing(t *testing.T) {
	for _, e := range examples {
		write, cell := codecFor(t, e.column, e.options, "", false), []byte(e.given)
		got, err := write([]byte("x"), cell)
		if err != nil || string(got) != "x"+e.want || string(cell) != e.given {
			t.Errorf("%+v of %s gives %s, %v; want %s", e.options, e.given, got[1:], err, e.want)
		}
		for _, secret := range []string{"", "key"} {
			write := codecFor(t, e.column, e.options, secret, false)
			if allocations := testing.AllocsPerRun(5, func() { got, _ = write(got[:0], cell) }); allocations > 0 {
				t.Errorf("%+v of %s allocates %v times", e.options, e.given, allocations)
			}
		}
	}
}

// The value is that of test case 2 in RFC 4231.
func TestSecretMakesAnHMAC(t *testing.T) {
	got, _ := codecFor(t, varchar, options{Mask: "hash"}, "Jefe", false)(nil, []byte(`"what do ya want for nothing?"`))
	if string(got) != `"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"` {
		t.Errorf("got %s", got)
	}
}

func TestValuesThatDoNotFitAreNotShown(t *testing.T) {
	for _, e := range []struct {
		column  table.Column
		options options
		given   string
		inKey   bool
	}{
		{varbinary, options{As: "text"}, "77\xff", false},
		{varbinary, options{As: "uuid"}, "77", true},
		{varbinary, options{As: "json"}, "\"77\xff\"", false},
		{varchar, options{As: "json"}, `"{77"`, false},
		{varchar, options{As: "json"}, `""`, false},
		{varchar, options{As: "integer"}, `"77 "`, false},
		{varchar, options{As: "integer"}, `"7_7"`, false},
		{decimal, options{As: "integer"}, `77.50`, false},
		{decimal, options{As: "integer"}, `77777777777777777777.00`, false},
		{integer, options{As: "boolean"}, `77`, true},
		{datetime, options{TimeZone: "Europe/Paris"}, `"1977-04-03T02:30:00+00:00"`, true},
	} {
		_, err := codecFor(t, e.column, e.options, "", e.inKey)(nil, []byte(e.given))
		if err == nil || strings.Contains(err.Error(), "77") || errors.Is(err, value.ErrNoKey) != e.inKey {
			t.Errorf("%+v of %q gives the error %v", e.options, e.given, err)
		}
	}
}

func TestOptionsThatDoNotFitAreRefused(t *testing.T) {
	for _, e := range []struct {
		column  table.Column
		options options
		inKey   bool
		want    string
	}{
		{table.Column{Type: "timestamp"}, options{TimeZone: "UTC"}, false, "needs a DATETIME"},
		{datetime, options{TimeZone: "Local"}, false, "not an IANA zone"},
		{datetime, options{TimeZone: "../../etc/localtime"}, false, "not an IANA zone"},
		{integer, options{As: "text"}, false, "needs bytes"},
		{table.Column{Type: "binary", Length: 20}, options{As: "uuid"}, false, "needs 16 bytes"},
		{date, options{As: "integer"}, false, "needs a number or text"},
		{varchar, options{Mask: "year"}, false, "needs a date"},
		{varchar, options{As: "integer"}, true, "same key"},
		{varchar, options{As: "json"}, true, "same key"},
		{varchar, options{Mask: "last4"}, true, "same key"},
		{varchar, options{Mask: "blank"}, true, "same key"},
		{date, options{Mask: "year"}, true, "same key"},
	} {
		if _, err := New(&e.column, e.options, Secret{}, e.inKey); err == nil || !strings.Contains(err.Error(), e.want) {
			t.Errorf("%+v on a %s gives %v, want %q", e.options, e.column.Type, err, e.want)
		}
	}
}

// Each instant is shown on the zone's clock and read back, in an order that defeats the remembered offset.
func TestWallTimesLeadBackToTheirFirstInstant(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Kiritimati", "Africa/Casablanca", "Europe/Dublin", "UTC"} {
		zone, _ := LoadZone(name)
		write := codecFor(t, datetime, options{TimeZone: name}, "", true)
		for range 5000 {
			instant := time.Date(1880+random.IntN(200), 1, 1, random.IntN(365*24), 0, 0, 0, time.UTC).In(zone)
			if _, change := instant.ZoneBounds(); random.IntN(2) == 0 && !change.IsZero() {
				instant = change.Add(time.Duration(random.IntN(4*3600)-2*3600) * time.Second)
			}
			const layout = `"2006-01-02T15:04:05+00:00"`
			wall := instant.Format(layout)
			written, err := write(nil, []byte(wall))
			got, _ := time.Parse(layout, string(written))
			if err != nil || got.After(instant) || got.In(zone).Format(layout) != wall {
				t.Fatalf("%s in %s gives %s, %v; it was %s", wall, name, written, err, instant.UTC())
			}
		}
	}
}

func TestTextIsHashedWithoutItsEscapes(t *testing.T) {
	text := []byte("é😀")
	for b := range byte(128) {
		text = append(text, b, '\\', 'u')
	}
	quoted, _ := jsontext.AppendString(nil, text)
	fromText, _ := codecFor(t, varchar, options{Mask: "hash"}, "", false)(nil, quoted)
	fromBytes, _ := codecFor(t, varbinary, options{As: "text", Mask: "hash"}, "", false)(nil, text)
	if string(fromText) != string(fromBytes) {
		t.Errorf("%s from JSON, %s from bytes", fromText, fromBytes)
	}
}

func TestSealOpensOnlyWithItsSecretAndPurpose(t *testing.T) {
	secret := NewSecret("first")
	sealed := secret.Seal("copy 1", []byte("ann"))
	if data, ok := secret.Unseal("copy 1", sealed); !ok || string(data) != "ann" || len(secret.Seal("copy 1", []byte("annabel"))) != len(sealed) {
		t.Errorf("%s opens as %q, %t", sealed, data, ok)
	}
	for name, attempt := range map[string][3]string{
		"secret": {"second", "copy 1", sealed}, "none": {"", "copy 1", sealed}, "purpose": {"first", "copy 2", sealed},
		"format": {"first", "copy 1", "2" + sealed[1:]}, "cut": {"first", "copy 1", "1:AAAA"},
	} {
		if _, ok := NewSecret(attempt[0]).Unseal(attempt[1], attempt[2]); ok {
			t.Errorf("%s: it opens", name)
		}
	}
	if printed := fmt.Sprintf("%v %+v", secret, secret); strings.Contains(printed, "first") {
		t.Errorf("the secret prints as %s", printed)
	}
}

func BenchmarkCodecs(b *testing.B) {
	for name, e := range map[string]struct {
		column        table.Column
		options       options
		secret, given string
	}{
		"hash": {varchar, options{Mask: "hash"}, "", `"user123456@example.com"`},
		"hmac": {varchar, options{Mask: "hash"}, "key", `"user123456@example.com"`},
		"zone": {datetime, options{TimeZone: "Europe/Berlin"}, "", `"2024-07-01T01:00:00+00:00"`},
		"text": {varbinary, options{As: "text"}, "", "Main_Page"},
	} {
		b.Run(name, func(b *testing.B) {
			write, cell, dst := codecFor(b, e.column, e.options, e.secret, false), []byte(e.given), make([]byte, 0, 100)
			for b.Loop() {
				dst, _ = write(dst[:0], cell)
			}
		})
	}
}
