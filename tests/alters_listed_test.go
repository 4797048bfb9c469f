package tests

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// listedAlter is one line of testdata/alters.txt.
type listedAlter struct {
	table, line                 string
	columns, values, statements string
	// want holds the words after the arrow.
	want []string
}

func readListedAlters(t *testing.T, flavor testserver.Flavor) (cases []listedAlter) {
	text, err := os.ReadFile("testdata/alters.txt")
	if err != nil {
		t.Fatal(err)
	}
	applies := true
	for i, line := range strings.Split(string(text), "\n") {
		if servers, isHeading := strings.CutPrefix(line, "@ "); isHeading {
			applies = slices.ContainsFunc(strings.Fields(servers), func(s string) bool { return s == "all" || strings.HasPrefix(string(flavor), s) })
		} else if applies && line != "" && line[0] != '#' {
			input, want, _ := strings.Cut(line, " => ")
			parts := strings.Split(input, " | ")
			cases = append(cases, listedAlter{fmt.Sprint("line", i+1), line, parts[0], parts[1], parts[2], strings.Fields(want)})
		}
	}
	return cases
}

func (c *listedAlter) exec(p *harness.Pipeline, statements string) {
	p.Exec(strings.NewReplacer(
		"{shadow}", "CREATE /* gh-ost */ TABLE _"+c.table+"_gho LIKE "+c.table,
		"{swap}", fmt.Sprintf("RENAME TABLE %s TO _%[1]s_del, _%[1]s_gho TO %[1]s; DROP TABLE _%[1]s_del", c.table),
		"{t}", c.table,
	).Replace(statements))
}

func (c *listedAlter) create(p *harness.Pipeline) {
	definition, session := "id INT NOT NULL PRIMARY KEY, seq INT, "+c.columns, ""
	if columns, hasOwnKey := strings.CutPrefix(c.columns, "! "); hasOwnKey {
		definition = columns + ", seq INT"
		session = "/*!80030 , sql_generate_invisible_primary_key = ON */"
	}
	c.exec(p, "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO', time_zone = '+09:00', explicit_defaults_for_timestamp = ON "+session+
		"; CREATE TABLE {t} ("+definition+"); INSERT INTO {t} SET id = 0, seq = 1, "+c.values+"; INSERT INTO {t} SET id = 5, seq = 2, "+c.values)
}

func tryListedAlters(t *testing.T, server *testserver.Server) {
	p := harness.New(t, server)
	cases := readListedAlters(t, server.Flavor)
	for _, c := range cases {
		c.create(p)
	}
	judges := newJudges(t, server, p.Database)
	for _, j := range judges {
		j.Run()
	}
	for _, c := range cases {
		const write = "SET sql_mode = '', time_zone = '+09:00'; UPDATE {t} SET seq = seq + 1 WHERE id = 5"
		c.exec(p, write)
		c.exec(p, c.statements)
		c.exec(p, write)
	}
	for _, j := range judges {
		outcome := j.sync()
		for _, c := range cases {
			if j.way == byComparison && slices.Contains(c.want, "logged") || j.way != byLog && slices.Contains(c.want, "rows") {
				continue
			}
			recopied, log := outcome(c.table)
			if faults := j.faults(c.table, log); len(faults) > 0 || recopied != (c.want[0] == "recopy") {
				t.Errorf("%s: %s\nby %s, recopied is %v; %s\n%s", c.table, c.line, j.way, recopied, strings.Join(faults, "; "), log)
			}
		}
	}
}
