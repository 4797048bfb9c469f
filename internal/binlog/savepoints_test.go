package binlog

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
)

// Servers compare the names of savepoints in utf8mb3_general_ci.
func TestSavepointNamesJoinAllThatTheServerJoins(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		const digits = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION " +
			"SELECT 8 UNION SELECT 9 UNION SELECT 10 UNION SELECT 11 UNION SELECT 12 UNION SELECT 13 UNION SELECT 14 UNION SELECT 15)"
		rows := f.server.Rows(f, fmt.Sprintf("SELECT n, HEX(WEIGHT_STRING(CONVERT(CHAR(n USING utf32) USING utf8) COLLATE utf8_general_ci)) FROM "+
			"(SELECT a.d * 4096 + b.d * 256 + c.d * 16 + e.d n FROM %[1]s a, %[1]s b, %[1]s c, %[1]s e) every WHERE n NOT BETWEEN 55296 AND 57343", digits))
		f.equal("the characters", len(rows), 63488)
		first := map[string]string{}
		for _, row := range rows {
			character := string(rune(number(row[0])))
			if other, seen := first[row[1]]; !seen {
				first[row[1]] = character
			} else if savepointName(other) != savepointName(character) {
				f.Errorf("the server takes %+q for %+q", character, other)
			}
		}
	})
}

// savepointScript writes random statements that insert rising ids, and set and roll back to savepoints.
type savepointScript struct {
	*rand.Rand
	// id is SQL for a new id.
	id string
}

func (s savepointScript) statements(count int, calls ...string) string {
	spellings := [][]string{{"a", "A", "`á`"}, {"`a `"}, {"`b``s`", "`B``S`"}}
	var script []string
	var live []int
	for range count {
		name := s.IntN(len(spellings))
		spell := func() string { return spellings[name][s.IntN(len(spellings[name]))] }
		switch choice := s.IntN(10); {
		case choice < 3:
			live = append(without(live, name), name)
			script = append(script, "SAVEPOINT "+spell())
		case choice < 5 && len(live) > 0:
			live = live[:1+s.IntN(len(live))]
			name = live[len(live)-1]
			script = append(script, "ROLLBACK TO "+spell())
		case choice < 7 && len(calls) > 0:
			script = append(script, calls[s.IntN(len(calls))])
		default:
			script = append(script, "INSERT INTO t VALUES ("+s.id+", '')")
		}
	}
	return strings.Join(script, "; ") + ";"
}

func without(names []int, name int) (rest []int) {
	for _, other := range names {
		if other != name {
			rest = append(rest, other)
		}
	}
	return rest
}

// In ROW format, only MariaDB logs rows that were rolled back.
func TestRowsAreRightOrDoubtfulWhateverTheSavepoints(t *testing.T) {
	f := newFixture(t, testserver.Shared(t, testserver.MariaDB))
	const routines, transactions = 4, 150
	script := savepointScript{rand.New(rand.NewPCG(12, 1)), "@id := @id + 1"}
	f.exec("CREATE TABLE plain (id INT) ENGINE=MyISAM")
	calls := []string{"INSERT INTO plain VALUES (1)"}
	for i := range routines {
		f.exec("CREATE TABLE u%d (id INT); CREATE TRIGGER u%[1]d %s INSERT ON u%[1]d FOR EACH ROW BEGIN %[3]s END",
			i, []string{"BEFORE", "AFTER"}[i%2], script.statements(5, calls...))
		f.exec("CREATE FUNCTION f%d() RETURNS INT DETERMINISTIC BEGIN %s RETURN 1; END", i, script.statements(5, calls...))
		calls = append(calls, fmt.Sprintf("INSERT INTO u%d VALUES (1), (2)", i), fmt.Sprintf("DO f%d()", i))
	}
	start := f.observe()
	_, run := f.session()
	run("SET @id = 0")
	for i := range transactions {
		irreversible := []string{"", calls[0] + ";", fmt.Sprintf("CREATE TEMPORARY TABLE scratch%d (id INT);", i)}[i%3]
		run(fmt.Sprintf("SET sql_quote_show_create = %d; BEGIN; %s %s COMMIT", i%2, irreversible, script.statements(12, calls...)))
	}

	kept := map[string]bool{}
	for _, row := range f.server.Rows(f, "SELECT id FROM "+f.database+".t") {
		kept["+"+row[0]] = true
	}
	var sure, doubtful int
	for word := range strings.FieldsSeq(f.storyFrom(start)) {
		insert, isDoubtful := strings.CutSuffix(word, "?")
		switch _, err := strconv.Atoi(insert); {
		case word == "lost":
			f.Error("a transaction could not be read")
		case err != nil:
		case isDoubtful:
			doubtful++
		case !kept[insert]:
			f.Errorf("%s was rolled back", insert)
		default:
			sure++
		}
		delete(kept, insert)
	}
	if len(kept) > 0 || sure == 0 || doubtful == 0 {
		f.Errorf("%d rows are sure and %d doubtful, and these were not given: %v", sure, doubtful, kept)
	}
}
