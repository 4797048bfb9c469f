package tests

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// Each case has a table of its own, with a write just before and just after its statements.
const (
	caseTable = `CREATE TABLE {t} (id INT PRIMARY KEY, name VARCHAR(20), qty INT, kind ENUM('a', 'b'), note VARCHAR(20),
			updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6));
		INSERT INTO {t} VALUES (1, 'thé 1', -1, 'a', '{note}1', '2024-01-01'), (2, 'thé 2', 2, 'b', '{note}2', '2024-01-02'),
			(3, 'thé 3', 3, 'a', '{note}3', '2024-01-03'), (4, 'thé 4', 4, 'b', '{note}4', '2024-01-04');`
	caseWriteBefore = "INSERT INTO {t} (id, name, qty, kind, note) VALUES (100, 'thé 100', 100, 'b', '{note}100')"
	caseWriteAfter  = "UPDATE {t} SET updated_at = NOW(6) WHERE id = 3"
	excludedValue   = "CONFIDENTIAL"
)

// schemaCase is one case of testdata/schema_changes.txt.
type schemaCase struct {
	table, statements string
	fields            map[string]string
}

func readSchemaCases(t *testing.T, flavor testserver.Flavor) []*schemaCase {
	text, err := os.ReadFile("testdata/schema_changes.txt")
	if err != nil {
		t.Fatal(err)
	}
	var cases []*schemaCase
	for line := range strings.Lines(string(text)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "", "#", "##":
		case "==":
			cases = append(cases, &schemaCase{table: value, fields: map[string]string{}})
		case "setup:", "recopy:", "stale:", "blind:", "exclude:", "withheld:", "advice:", "only:":
			cases[len(cases)-1].fields[strings.TrimSuffix(key, ":")] += value
		default:
			cases[len(cases)-1].statements += line
		}
	}
	return slices.DeleteFunc(cases, func(c *schemaCase) bool {
		return c.fields["only"] != "" && (c.fields["only"] == "mariadb") != (flavor == testserver.MariaDB)
	})
}

func (c *schemaCase) exec(p *harness.Pipeline, statements string) {
	note := "note "
	if c.fields["exclude"] != "" {
		note = excludedValue
	}
	p.Exec(strings.NewReplacer("{t}", c.table, "{db}", p.Database, "{note}", note).Replace(strings.TrimSpace(statements)))
}

// schemaPipeline is one way to sync the cases' tables.
type schemaPipeline struct {
	*harness.Pipeline
	method string
	// selection is "select", "refreshed" for a catalog that is discovered before each run, or "stale".
	selection string
	policy    string
	// listed holds each table's columns at the time of the catalog.
	listed map[string][]string
}

func (p *schemaPipeline) String() string { return p.method + "," + p.selection + "," + p.policy }

func (p *schemaPipeline) columns(t *testing.T, table string) (names []string) {
	for _, row := range p.Server.Rows(t, "SHOW COLUMNS FROM "+p.Database+"."+table) {
		names = append(names, row[0])
	}
	return names
}

func (p *schemaPipeline) selectCases(t *testing.T, cases []*schemaCase) {
	if p.selection == "select" {
		var patterns []string
		for _, c := range cases {
			if patterns = append(patterns, p.Stream(c.table)); c.fields["exclude"] != "" {
				patterns = append(patterns, "!"+p.Stream(c.table)+"."+c.fields["exclude"])
			}
		}
		p.Config["select"] = patterns
		return
	}
	p.Discover()
	p.listed = map[string][]string{}
	for _, c := range cases {
		p.Select(c.table, "", "")
		if p.listed[c.table] = p.columns(t, c.table); slices.Contains(p.listed[c.table], c.fields["exclude"]) {
			p.Metadata(c.table, c.fields["exclude"])["selected"] = false
		}
	}
}

// isAmong reads a case's list of pipelines.
func (p *schemaPipeline) isAmong(list string) bool {
	return list == "all" || list == "log" && p.method == logBased || list == "incremental" && p.method == incremental
}

func (p *schemaPipeline) goesStale(c *schemaCase) bool {
	if p.selection == "stale" && c.fields["stale"] != "" {
		return p.isAmong(c.fields["stale"])
	}
	return p.isAmong(c.fields["recopy"])
}

// sync runs the tap and judges each case. isAfterChange is false for a run that follows only writes.
func (p *schemaPipeline) sync(t *testing.T, cases []*schemaCase, isAfterChange bool) {
	if p.selection == "refreshed" {
		p.selectCases(t, cases)
	}
	before := p.State.Clone()
	run := p.TryRun()
	if bytes.Contains(run.Stdout, []byte(excludedValue)) {
		for _, c := range cases {
			if strings.Contains(fmt.Sprintf("%s", run.Records(c.table)), excludedValue) {
				t.Errorf("%s: %s: an excluded column was sent", p, c.table)
			}
		}
	}
	if (run.ExitCode != 0) != (p.policy == "fail") {
		t.Errorf("%s: exit code %d: %s", p, run.ExitCode, run.LastLine())
	}
	for _, c := range cases {
		log := linesAbout(run.Stderr, p.Stream(c.table))
		recopied := before.Bookmark(p.Stream(c.table)).Text("version") != p.Bookmark(c.table).Text("version")
		for _, fault := range p.judge(t, c, log, recopied, isAfterChange) {
			t.Errorf("%s: %s: %s\n%s", p, c.table, fault, log)
		}
	}
}

func (p *schemaPipeline) judge(t *testing.T, c *schemaCase, log string, recopied, isAfterChange bool) (faults []string) {
	expect := func(what string, got, want bool) {
		if got != want {
			faults = append(faults, fmt.Sprintf("%s is %v", what, got))
		}
	}
	stale := p.goesStale(c)
	warnings := slices.DeleteFunc(p.Bookmark(c.table).Warnings(), func(w string) bool { return strings.Contains(w, "the table has no key") })
	expect("recopied", recopied, p.method == fullTable || stale && p.policy == "recopy" && isAfterChange)
	expect("warned", len(warnings) > 0, stale && p.policy == "warn")
	expect("failed", strings.Contains(log, "the stream failed"), stale && p.policy == "fail")
	if isAfterChange && p.method == logBased {
		expect("advised", strings.Contains(log, c.fields["advice"]), true)
	}
	if stale && p.policy != "recopy" || p.method != fullTable && p.isAmong(c.fields["blind"]) {
		return faults
	}
	source := p.Source(c.table)
	source.Omit = strings.Fields(c.fields["exclude"] + " " + c.fields["withheld"])
	if p.selection == "stale" {
		source.Omit = append(source.Omit, slices.DeleteFunc(p.columns(t, c.table), func(name string) bool {
			return slices.Contains(p.listed[c.table], name)
		})...)
	}
	for _, difference := range p.Differences(source) {
		faults = append(faults, difference.String())
	}
	return faults
}

func linesAbout(log, stream string) string {
	var about strings.Builder
	for line := range strings.Lines(log) {
		if slices.ContainsFunc(strings.Fields(line), func(word string) bool { return strings.HasSuffix(strings.Trim(word, `":]`), stream) }) {
			about.WriteString(line)
		}
	}
	return about.String()
}

func runSchemaCases(t *testing.T, server *testserver.Server, pipelines []*schemaPipeline) {
	source := harness.New(t, server)
	cases := readSchemaCases(t, server.Flavor)
	for _, c := range cases {
		c.exec(source, caseTable+c.fields["setup"])
	}
	for _, p := range pipelines {
		p.Pipeline = harness.Attach(t, server, source.Database)
		p.SetMethod(p.method)
		p.Config["on_schema_change"], p.Config["on_truncate"] = p.policy, p.policy
		p.selectCases(t, cases)
		p.Run()
	}
	for _, c := range cases {
		c.exec(source, caseWriteBefore)
		c.exec(source, c.statements)
	}
	// The second round shows that the change is answered once, and that the saved definition fits.
	for _, isAfterChange := range []bool{true, false} {
		for _, c := range cases {
			c.exec(source, caseWriteAfter)
		}
		for _, p := range pipelines {
			p.sync(t, cases, isAfterChange)
		}
	}
	for _, p := range pipelines {
		if p.method == incremental && p.selection == "select" && p.policy == "recopy" {
			p.switchToLog(t, cases)
		}
	}
}

// switchToLog checks that the sweep answers what INCREMENTAL could not see, and nothing that it has answered.
func (p *schemaPipeline) switchToLog(t *testing.T, cases []*schemaCase) {
	p.method = logBased
	p.SetMethod(logBased)
	var swept []*schemaCase
	for _, c := range cases {
		fields := maps.Clone(c.fields)
		if delete(fields, "advice"); fields["recopy"] == "all" {
			delete(fields, "recopy")
		}
		swept = append(swept, &schemaCase{table: c.table, fields: fields})
	}
	p.sync(t, swept, true)
}

func TestSchemaChanges(t *testing.T) {
	t.Parallel()
	for _, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			pipelines := []*schemaPipeline{{method: fullTable, selection: "select", policy: "recopy"}}
			for _, method := range []string{logBased, incremental} {
				for _, selection := range []string{"select", "refreshed", "stale"} {
					pipelines = append(pipelines, &schemaPipeline{method: method, selection: selection, policy: "recopy"})
				}
				for _, policy := range []string{"warn", "fail"} {
					pipelines = append(pipelines, &schemaPipeline{method: method, selection: "select", policy: policy})
				}
			}
			runSchemaCases(t, testserver.Shared(t, flavor), pipelines)
		})
		t.Run(string(flavor)+" with full row metadata", func(t *testing.T) {
			t.Parallel()
			runSchemaCases(t, testserver.Start(t, flavor, "--binlog-row-metadata=FULL"),
				[]*schemaPipeline{{method: logBased, selection: "select", policy: "recopy"}})
		})
	}
}
