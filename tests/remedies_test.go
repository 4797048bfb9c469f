package tests

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// trouble is an error or a standing warning of the stream of table t, and the ways out that its text offers.
type trouble struct {
	// says is a phrase of the message. That of a standing warning must stand in the code as it does here.
	says string
	// exitCode is that of the run that says it. A standing warning has 0.
	exitCode int
	flavor   testserver.Flavor
	// provoke leaves the pipeline so that its next run says it.
	provoke func(*patient)
	// remedies holds each way out, by the message's own words for it. Each starts from a provocation of its own.
	remedies remedies
	// mends is true if the message, or one that a remedy leads to, ends in the choice of `verify --repair` or `state resync`.
	mends bool
}

type remedies map[string]func(*patient)

// patient is a pipeline that keeps what its target has loaded.
type patient struct {
	*harness.Pipeline
	t      *testing.T
	loaded []byte
	// message is the one whose advice is being followed.
	message string
	// omit names the columns that a remedy has deselected, and isDeselected is true if it did that to the stream.
	omit         []string
	isDeselected bool
	// primary is set while the pipeline reads a replica.
	primary *testserver.Server
}

const (
	stampedColumns = "v INT, u TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6)"
	firstThree     = "INSERT INTO t (id, v) VALUES (1, 1), (2, 2), (3, 3)"
	keyedTable     = "CREATE TABLE t (id INT PRIMARY KEY, " + stampedColumns + "); " + firstThree
	keylessTable   = "CREATE TABLE t (id INT, " + stampedColumns + "); " + firstThree
)

func newPatient(t *testing.T, server *testserver.Server) *patient {
	p := &patient{Pipeline: harness.New(t, server), t: t}
	signInWithoutProcess(t, p.Pipeline)
	p.Config["select"] = []string{p.Stream("t")}
	p.SetMethod(logBased)
	return p
}

func (p *patient) try() *harness.Run {
	run := p.TryRun()
	p.loaded = slices.Concat(p.loaded, run.Stdout)
	return run
}

func (p *patient) sync() *harness.Run {
	p.t.Helper()
	run := p.try()
	run.AssertSucceeded()
	return run
}

// synced makes the table and syncs it under a method.
func (p *patient) synced(method, table string) {
	p.t.Helper()
	p.Exec(table)
	p.SetMethod(method)
	p.sync()
}

func (p *patient) edit(changes harness.Bookmark) { p.EditState("t", changes) }

func (p *patient) grant(privileges string) { p.Exec("GRANT %s TO '%s'@'%%'", privileges, p.Database) }

func (p *patient) deselect(column string) {
	p.Config["select"], p.omit = []string{p.Stream("t"), "!" + p.Stream("t") + "." + column}, []string{column}
}

func (p *patient) nameKeyProperties(columns ...string) {
	p.Select("t", "", "")
	p.Metadata("t")["table-key-properties"] = columns
}

func (p *patient) resync() {
	p.t.Helper()
	result := harness.Tap(p.t, nil, "state", "resync", "--state", harness.WriteFile(p.t, "state.json", p.State), p.Stream("t"))
	result.AssertSucceeded()
	p.State = harness.ParseState(p.t, result.Stdout)
}

func (p *patient) verify(flags ...string) harness.Result {
	return p.Command(append([]string{"verify", "--against", harness.WriteFile(p.t, "loaded.jsonl", p.loaded)}, flags...)...)
}

func (p *patient) repair() {
	p.t.Helper()
	messages := p.verify("--repair").Stdout
	for line := range strings.Lines(string(messages)) {
		m, err := oracle.ParseMessage([]byte(line))
		if err == nil {
			_, err = p.Destination.Apply(m)
		}
		if err != nil {
			p.t.Fatal(err)
		}
	}
	p.loaded = slices.Concat(p.loaded, messages)
	p.verify().AssertSucceeded()
	p.emptyWarnings()
}

func (p *patient) emptyWarnings() {
	p.t.Helper()
	p.AssertWarning("t", "empty warnings in the bookmark")
	p.edit(harness.Bookmark{"warnings": []string{}})
}

func (p *patient) removeBookmark() {
	bookmarks, _ := p.State["bookmarks"].(map[string]any)
	delete(bookmarks, p.Stream("t"))
}

var printedSQL = regexp.MustCompile(`run ((?:GRANT|SET GLOBAL|RESET) .*?)(?:, [a-z]| and GRANT|$)`)

func (p *patient) runPrintedSQL() {
	p.t.Helper()
	found := printedSQL.FindStringSubmatch(p.message)
	if found == nil {
		p.t.Fatalf("no SQL in %q", p.message)
	}
	p.Exec(found[1])
}

// hear runs once, and notes the message.
func (p *patient) hear(c *trouble) {
	p.t.Helper()
	run := p.try()
	if c.exitCode != 0 {
		run.AssertFailed(c.exitCode, c.says)
		p.message = run.LastLine()
		return
	}
	run.AssertSucceeded()
	warnings := p.Bookmark("t").Warnings()
	at := slices.IndexFunc(warnings, func(warning string) bool { return strings.Contains(warning, c.says) })
	if at < 0 {
		p.t.Fatalf("no standing warning says %q among %q", c.says, warnings)
	}
	p.message = warnings[at]
}

func (p *patient) assertRight() {
	p.t.Helper()
	if run := p.sync(); p.isDeselected {
		assertNotLogged(p.t, run.Result, "standing warning")
		run.AssertSent("t", 0, 0)
		return
	}
	source := p.Source("t")
	source.Omit = p.omit
	p.AssertEquals(source)
	p.AssertNoWarnings("t")
}

// follow takes one way out, and sees that the stream is right and goes on.
func (c *trouble) follow(t *testing.T, server *testserver.Server, words string) {
	p := newPatient(t, server)
	c.provoke(p)
	if p.hear(c); !strings.Contains(p.message, words) {
		t.Fatalf("the message does not offer %q: %s", words, p.message)
	}
	if remedy := c.remedies[words]; remedy != nil {
		remedy(p)
	}
	if c.mends && !strings.Contains(words, "resync") {
		p.mendBothWays()
	}
	p.assertRight()
	if !p.isDeselected && p.Server.Value(t, "SELECT COUNT(*) FROM information_schema.VIEWS WHERE TABLE_SCHEMA = '"+p.Database+"' AND TABLE_NAME = 't'") == "0" {
		p.Exec("INSERT INTO t (id, v) VALUES (77, 77)")
		p.assertRight()
	}
}

func (p *patient) mendBothWays() {
	p.t.Helper()
	if p.sync(); len(p.Bookmark("t").Warnings()) == 0 && len(p.Differences(p.Source("t"))) == 0 {
		return // The remedy itself had the table copied.
	}
	p.AssertWarning("t", "`tap-mysql verify --repair`", "`tap-mysql state resync`")
	state, destination, loaded := p.State.Clone(), p.Destination.Clone(), p.loaded
	p.resync()
	p.assertRight()
	p.State, p.Destination, p.loaded = state, destination, loaded
	p.repair()
}

func (c *trouble) eachRemedy(t *testing.T, test func(t *testing.T, words string)) {
	offers := slices.Sorted(maps.Keys(c.remedies))
	if len(offers) == 0 {
		offers = []string{"verify --repair"}
	}
	for _, words := range offers {
		t.Run(c.says+"/"+words, func(t *testing.T) { test(t, words) })
	}
}

func TestEveryRemedyWorks(t *testing.T) {
	t.Parallel()
	for _, c := range slices.Concat(streamErrors, standingWarnings) {
		c.eachRemedy(t, func(t *testing.T, words string) {
			t.Parallel()
			flavor := c.flavor
			if flavor == "" {
				flavor = testserver.MySQL84
			}
			c.follow(t, testserver.Shared(t, flavor), words)
		})
	}
}

// These troubles concern every stream of a server, and so take turns on one of their own.
func TestEveryRemedyForAServerWorks(t *testing.T) {
	t.Parallel()
	for _, flavor := range []testserver.Flavor{testserver.MariaDB, testserver.MySQL57} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor)
			for _, c := range serverTroubles {
				if c.flavor == flavor {
					c.eachRemedy(t, func(t *testing.T, words string) { c.follow(t, server, words) })
				}
			}
		})
	}
}
