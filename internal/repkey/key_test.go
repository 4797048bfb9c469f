package repkey

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"tap-mysql/internal/ddl/ddltest"
)

func keyOf(t *testing.T, columnType string) *Key {
	t.Helper()
	return New(&ddltest.Table(t, "k "+columnType).Columns[0])
}

func TestValuesComeBackFromTheState(t *testing.T) {
	for _, c := range []struct{ columnType, token, saved string }{
		{"BIGINT UNSIGNED", "18446744073709551615", `18446744073709551615`},
		{"DECIMAL(30, 4)", "-12.5000", `"-12.5000"`},
		{"DATE", "2024-02-29", `"2024-02-29T00:00:00+00:00"`},
		{"DATETIME", "2024-02-29 23:59:59.000000", `"2024-02-29T23:59:59+00:00"`},
		{"TIMESTAMP(3)", "2024-02-29 23:59:59.120000", `"2024-02-29T23:59:59.120000+00:00"`},
		{"VARBINARY(4)", "0x00FF", `"00FF"`},
	} {
		key := keyOf(t, c.columnType)
		if saved := key.StateValue([]byte(c.token)); string(saved) != c.saved || string(key.Token(saved)) != c.token {
			t.Errorf("%s: %s is saved as %s, and read as %s", c.columnType, c.token, saved, key.Token(saved))
		}
	}
}

func TestKeyRisesOnlyToAHigherValidValue(t *testing.T) {
	for _, c := range []struct {
		columnType, saved, token string
		want                     bool
	}{
		{"INT", "9", "10", true},
		{"INT", "-9", "-10", false},
		{"INT", "10", "10", false},
		{"INT", "null", "0", true},
		{"DATETIME", `"2024-01-01T02:00:00+02:00"`, "2024-01-01 00:00:01.000000", true},
		{"DATETIME", "null", "0000-00-00 00:00:00.000000", false},
		{"DATETIME", `"2024-01-01T00:00:00Z"`, "2024-02-31 00:00:00.000000", false},
	} {
		if got := keyOf(t, c.columnType).Raises([]byte(c.saved), []byte(c.token)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

var noon = time.Date(2024, time.March, 1, 12, 0, 0, 987654321, time.UTC)

func TestTimesFollowTheColumnAndTheZone(t *testing.T) {
	const east, west = 13 * time.Hour, -5 * time.Hour
	for want, got := range map[string][]byte{
		"2024-03-01 12:00:00.987000": keyOf(t, "TIMESTAMP(3)").At(noon, east),
		"2024-03-02 01:00:00.000000": keyOf(t, "DATETIME").At(noon, east),
		"2024-03-02":                 keyOf(t, "DATE").At(noon, east),
		"2024-03-01 12:00:00.000000": keyOf(t, "DATETIME").EarliestAt(noon, east),
		"2024-03-01 07:00:00.000000": keyOf(t, "DATETIME").EarliestAt(noon, west),
		"2024-02-29":                 keyOf(t, "DATE").Earlier([]byte("2024-03-01"), time.Second),
		"0001-01-01":                 keyOf(t, "DATE").Earlier([]byte("0001-01-01"), time.Hour),
		"7":                          keyOf(t, "INT").Earlier([]byte("7"), time.Hour),
	} {
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSetbacks(t *testing.T) {
	for name, c := range map[string]struct {
		columnType       string
		elapsed          time.Duration
		zoneThen, zoneIs time.Duration
		want             Setback
		lower            string
	}{
		"time goes on":                {"DATETIME", time.Minute, 2 * time.Hour, 2 * time.Hour, NoSetback, ""},
		"summer time begins":          {"DATETIME", time.Minute, time.Hour, 2 * time.Hour, NoSetback, ""},
		"summer time ends":            {"DATETIME", time.Minute, 2 * time.Hour, time.Hour, ZoneSetback, "2024-03-01 13:00:00.000000"},
		"it ended long ago":           {"DATETIME", 48 * time.Hour, 2 * time.Hour, time.Hour, ZoneSetback, "2024-03-01 13:00:00.000000"},
		"a TIMESTAMP has no zone":     {"TIMESTAMP", time.Minute, 2 * time.Hour, time.Hour, NoSetback, ""},
		"the clock is set back":       {"TIMESTAMP", -time.Hour, 0, 0, ClockSetback, "2024-03-01 10:50:00.000000"},
		"the clock is a little shaky": {"TIMESTAMP", -time.Second, 0, 0, NoSetback, ""},
	} {
		key := keyOf(t, c.columnType)
		got, lower := key.FindSetback(key.At(noon, c.zoneThen), noon, noon.Add(c.elapsed), c.zoneIs, 10*time.Minute)
		if got != c.want || string(lower) != c.lower {
			t.Errorf("%s: setback %v to %s", name, got, lower)
		}
	}
}

func TestHighestPassesOverTheFuture(t *testing.T) {
	highest := keyOf(t, "DATETIME").Highest()
	highest.IgnoreAfter(noon, 0)
	for _, token := range []string{"2024-03-01 11:00:00.000000", "2030-01-01 00:00:00.000000", "2020-01-01 00:00:00.000000"} {
		if isTaken := highest.Note([]byte(token)); isTaken != (token < "2025") {
			t.Errorf("Note(%s) gives %v", token, isTaken)
		}
	}
	if got := string(highest.Token()); got != "2024-03-01 11:00:00.000000" {
		t.Errorf("the highest is %s", got)
	}
}

func TestRowsWithNoPlaceInTimeAreAlwaysQueried(t *testing.T) {
	conditions, err := keyOf(t, "DATE").From([]byte("2024-03-01"), nil)
	if want := "(`k` >= '2024-03-01' OR `k` IS NULL OR `k` = '0000-00-00 00:00:00')"; err != nil || !slices.Equal(conditions, []string{want}) {
		t.Errorf("the conditions are %q (%v)", conditions, err)
	}
}

// The model commits rows with keys that mostly rise, and runs queries that each start at a key which the one before saw.
func TestProofCoversOnlyWhatAQuerySent(t *testing.T) {
	key, token := keyOf(t, "INT"), func(n int) []byte { return []byte(strconv.Itoa(n)) }
	var covered, missed int
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		from, highest := 100, 100
		proof := key.NewProof(token(from))
		for range 6 {
			for range random.IntN(4) {
				proof.NextTransaction()
				for range 1 + random.IntN(3) {
					written := highest + random.IntN(20) - 8
					highest = max(highest, written)
					proof.Raise(token(written))
					isCovered, isSent := proof.Covers(token(written)), written >= from
					switch {
					case isCovered && !isSent:
						t.Fatalf("seed %d: %d passes as sent, but the next query starts at %d", seed, written, from)
					case isCovered:
						covered++
					case !isSent:
						missed++
					}
				}
			}
			if !proof.IsPastFirstQuery() {
				proof.PassFirstQuery(token(highest))
			}
			from = max(from, highest-random.IntN(3))
		}
	}
	if covered < 1000 || missed < 1000 {
		t.Errorf("the model proves little: %d changes were covered, and queries missed %d", covered, missed)
	}
}
