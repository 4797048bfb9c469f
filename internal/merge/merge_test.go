package merge

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tap-mysql/internal/singer"
	"tap-mysql/internal/table"
)

const (
	small    = `{"type":["null","integer"],"minimum":-128,"maximum":127}`
	unsigned = `{"type":["null","integer"],"minimum":0,"maximum":18446744073709551615}`
	number   = `{"type":["null","number"]}`
	boolean  = `{"type":["null","boolean"]}`
	short    = `{"type":["null","string"],"maxLength":9,"x-source-type":"varchar(9)"}`
	long     = `{"type":["null","string"],"maxLength":10,"x-source-type":"varchar(10)"}`
	anyText  = `{"type":["null","string"]}`
	blob     = `{"type":["null","string"],"format":"binary"}`
	instant  = `{"type":["null","string"],"format":"date-time"}`
	money    = `{"type":["null","string"],"format":"x-singer.decimal","precision":12,"scale":2}`
	rate     = `{"type":["null","string"],"format":"x-singer.decimal","precision":7,"scale":6}`
	document = `{"type":["null","object","array","string","number","boolean"]}`
)

// offer takes pairs of a column's name and schema.
func offer(tenant string, claim Claim, columns ...string) Offer {
	schema := &singer.Schema{Stream: "orders"}
	for i := 0; i < len(columns); i += 2 {
		schema.Properties = append(schema.Properties, singer.Property{Name: columns[i], Schema: []byte(columns[i+1])})
	}
	return Offer{table.Name{Database: tenant, Table: "orders"}, schema, claim}
}

func TestColumnsAreWidenedOrRefused(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{small, unsigned, `{"maximum":18446744073709551615,"minimum":-128,"type":["null","integer"]}`},
		{small, number, `{"type":["null","number"]}`},
		{short, short, short},
		{short, long, `{"maxLength":10,"type":["null","string"]}`},
		{short, anyText, anyText},
		{money, rate, `{"format":"x-singer.decimal","precision":16,"scale":6,"type":["null","string"]}`},
		{small, boolean, ""}, {small, short, ""}, {short, blob, ""}, {instant, anyText, ""}, {money, number, ""}, {document, anyText, ""},
	} {
		for _, pair := range [][2]string{{c.a, c.b}, {c.b, c.a}} {
			united, refusals := Unite(nil, []Offer{offer("a", New, "c", pair[0]), offer("b", New, "c", pair[1])})
			got := string(united.Properties[0].Schema)
			if errors.Is(refusals[1], ErrConflict) && got == pair[0] {
				got = ""
			}
			if refusals[0] != nil || got != c.want {
				t.Errorf("%s gives %s and %v, want %s", pair, got, refusals, c.want)
			}
		}
	}
}

func TestWhoHasItsWay(t *testing.T) {
	for want, offers := range map[string][]Offer{
		// The majority has it, although no two of them are alike.
		"a b": {
			offer("a", New, "c", short), offer("b", New, "c", short),
			offer("c", New, "c", small, "x", small), offer("d", New, "c", number, "y", small), offer("e", New, "c", unsigned),
		},
		"b c": {offer("a", Altered, "c", short), offer("b", New, "c", small), offer("c", New, "c", small)},
		"a":   {offer("a", Unchanged, "c", short), offer("b", Running, "c", small)},
		// A member that is refused leaves nothing in another's way.
		"b": {offer("a", Running, "c", short), offer("b", Altered, "x", short, "c", small), offer("c", New, "x", small)},
	} {
		var refused []string
		_, refusals := Unite(nil, offers)
		for i, refusal := range refusals {
			if refusal != nil {
				refused = append(refused, offers[i].Table.Database)
			}
		}
		if strings.Join(refused, " ") != want {
			t.Errorf("refused %v, want %s", refused, want)
		}
	}
}

func TestUnitedSchemaCoversEveryMemberThatIsNotRefused(t *testing.T) {
	kinds := []string{small, unsigned, number, boolean, short, long, anyText, blob, money, rate}
	random, narrower := rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		offers := make([]Offer, 1+random.IntN(5))
		for i := range offers {
			var columns []string
			for _, at := range random.Perm(4)[:1+random.IntN(2)] {
				columns = append(columns, fmt.Sprint("c", at), kinds[random.IntN(len(kinds))])
			}
			offers[i] = offer(fmt.Sprint(i), Claim(random.IntN(3)), columns...)
		}
		united, refusals := Unite(nil, offers)
		var accepted []Offer
		for i, o := range offers {
			if Covers(united, o.Schema) != (refusals[i] == nil) {
				t.Fatalf("%s against %s: %v", united.Line(), o.Schema.Line(), refusals[i])
			} else if refusals[i] == nil {
				accepted = append(accepted, o)
			}
		}
		if !Covers(accepted[0].Schema, united) {
			narrower++
		}
		if again, _ := Unite(united, accepted[:1]); !Covers(again, united) || !Covers(united, again) {
			t.Fatalf("%s became %s", united.Line(), again.Line())
		}
	}
	if narrower < 100 {
		t.Errorf("only %d unions were wider than their first member", narrower)
	}
}
