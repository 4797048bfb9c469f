package column

import (
	"errors"
	"testing"

	"tap-mysql/internal/loader/jsonscan"
)

var schemas = []string{
	`{}`, `{"type":"boolean"}`, `{"type":"integer"}`, `{"type":"integer","minimum":0,"maximum":9}`, `{"type":"number"}`,
	`{"type":"number","x-source-type":"decimal(5,2)"}`, `{"type":"number","x-source-type":"decimal(65,0)"}`,
	`{"type":"number","x-source-type":"float"}`, `{"type":"number","x-source-type":"double"}`,
	`{"type":"string"}`, `{"type":"string","x-source-type":"time"}`, `{"type":"string","x-source-type":"uuid"}`,
	`{"type":"string","format":"binary","x-source-type":"blob"}`, `{"type":"string","format":"time"}`, `{"type":"string","format":"date"}`,
	`{"type":"string","format":"date-time"}`, `{"type":"string","format":"date-time","x-source-type":"datetime"}`,
	`{"type":"string","format":"singer.decimal"}`, `{"type":["string","integer"]}`, `{"type":"array"}`, `{"type":["object","string"],"x-source-type":"json"}`,
}

// A SCHEMA that comes again must alter nothing, or each run would rewrite the table.
func TestJoinSettlesAtOnce(t *testing.T) {
	for _, first := range schemas {
		for _, second := range schemas {
			a, b := Declare([]byte(first), false), Declare([]byte(second), false)
			joined := Join(a.Type, b)
			if Join(a.Type, a) != a.Type || Join(joined, b) != joined || Join(joined, a) != joined || Parse(joined.String()) != joined {
				t.Errorf("%s, then %s: %s goes on to %s and %s", first, second, joined, Join(joined, b), Join(joined, a))
			}
		}
	}
}

// FuzzEncoders looks for a value that crashes an encoder, or that Widen finds a type for which then refuses it.
func FuzzEncoders(f *testing.F) {
	for _, seed := range []string{
		`0`, `-0.0`, `1e19`, `9223372036854775808`, `1E-99999`, `1e99999999999`, `true`, `""`, `"-"`, `"."`, `"e5"`, `"1e"`, `"1_0"`, `"0x1p2"`, `"inf"`,
		`"2024-02-30"`, `"2024-01-01T"`, `"2024-01-01T1:00"`, `"2024-01-01T00:00:60Z"`, `"2024-01-01 00:00+1"`, `"1:"`, `"-00:00:00"`, `"24:00:00."`,
		`"0xCAF"`, `"{\"a\":\"\\u0000\"}"`, `[1,null,"a",[]]`, `{"a":"\ud800"}`,
	} {
		f.Add([]byte(seed))
	}
	var declarations []Declared
	types := []Type{{Kind: Text, Length: 2}, {Kind: Bigint, Array: true}, {Kind: Text, Array: true}}
	for _, schema := range schemas {
		d := Declare([]byte(schema), false)
		declarations, types = append(declarations, d), append(types, d.Type)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		c := jsonscan.New(value)
		if value = c.Value(); !c.Done() || value[0] == 'n' {
			return
		}
		for _, d := range declarations {
			for _, have := range types {
				have = Join(have, d)
				if _, err := NewEncoder(have, d, Options{})(nil, value); !errors.Is(err, ErrMisfit) {
					continue
				}
				wider := Widen(have, d, value)
				if _, err := NewEncoder(wider, d, Options{})(nil, value); wider != have && (errors.Is(err, ErrMisfit) || Join(wider, d) != wider) {
					t.Errorf("%s widens %s to %s, which does not last", value, have, wider)
				}
			}
		}
	})
}
