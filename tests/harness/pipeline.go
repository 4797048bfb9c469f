package harness

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/oracle"
)

// Pipeline is the tap between one database and a model destination, with the state that Meltano
// would keep. Its methods name tables, not streams. Any field may be changed between runs.
type Pipeline struct {
	Server   *testserver.Server
	Database string
	// Config is laid over the server's address and login, and a filter_dbs of Database. A nil value
	// removes a setting.
	Config map[string]any
	// Catalog is nil to let the config select.
	Catalog Catalog
	// State goes into the next run, and follows each STATE that is read. Nil is a full refresh.
	State State
	// MergeStates lays each STATE over the last, as Meltano's merge strategy does.
	MergeStates bool
	// Destination receives every message. Nil only counts them.
	Destination *oracle.Destination
	// DiscardOutput keeps a big run's Stdout and Messages out of memory.
	DiscardOutput bool
	// Binary is empty for the ordinary build.
	Binary string
	// Env holds extra variables for the tap, as NAME=value.
	Env []string

	t       testing.TB
	lastLog string
}

// New returns a pipeline on a new, empty database.
func New(t testing.TB, server *testserver.Server) *Pipeline {
	t.Helper()
	return Attach(t, server, server.NewDatabase(t))
}

// Attach returns a pipeline with no state on an existing database.
func Attach(t testing.TB, server *testserver.Server, database string) *Pipeline {
	p := &Pipeline{Server: server, Database: database, Config: map[string]any{}, Destination: &oracle.Destination{}, t: t}
	t.Cleanup(func() {
		if t.Failed() && p.lastLog != "" {
			t.Logf("stderr of the last sync:\n%s\nstate: %.4000s", tail(p.lastLog), encode(t, p.State))
		}
	})
	return p
}

// Exec runs statements in the pipeline's database, in a session of their own. With args, statements
// is a format for fmt.Sprintf.
func (p *Pipeline) Exec(statements string, args ...any) {
	p.t.Helper()
	if len(args) > 0 {
		statements = fmt.Sprintf(statements, args...)
	}
	p.Server.Exec(p.t, "USE `"+strings.ReplaceAll(p.Database, "`", "``")+"`; "+statements)
}

// Stream returns a table's stream name.
func (p *Pipeline) Stream(table string) string { return p.Database + "-" + table }

// SetMethod sets the config's default replication method.
func (p *Pipeline) SetMethod(method string) { p.Config["default_replication_method"] = method }

// SetOption sets a per-stream option in the config.
func (p *Pipeline) SetOption(table, option string, value any) {
	child(child(p.Config, "streams"), p.Stream(table))[option] = value
}

// Bookmark returns a table's bookmark in the current state, or nil.
func (p *Pipeline) Bookmark(table string) Bookmark { return p.State.Bookmark(p.Stream(table)) }

// EditState changes keys of a table's bookmark as a person would, creating it if need be.
func (p *Pipeline) EditState(table string, changes Bookmark) {
	edited := State{}
	maps.Copy(edited, p.State.Clone())
	maps.Copy(child(child(edited, "bookmarks"), p.Stream(table)), changes)
	p.State = edited
}

// Run syncs once and stops the test unless the tap succeeds.
func (p *Pipeline) Run(args ...string) *Run {
	p.t.Helper()
	run := p.TryRun(args...)
	run.AssertSucceeded()
	return run
}

// TryRun syncs once, whatever the exit code.
func (p *Pipeline) TryRun(args ...string) *Run {
	p.t.Helper()
	return p.Start(args...).Wait()
}

// Command runs the tap with the pipeline's files and then args, for output that is not a sync's.
func (p *Pipeline) Command(args ...string) Result {
	p.t.Helper()
	result := Execute(p.t, p.command(args))
	p.assertClean(result)
	return result
}

// Settings returns the whole config that the tap is given.
func (p *Pipeline) Settings() map[string]any {
	settings := map[string]any{
		"host": p.Server.Host, "port": p.Server.Port, "user": p.Server.User, "password": p.Server.Password,
		"filter_dbs": []string{p.Database},
	}
	maps.Copy(settings, p.Config)
	maps.DeleteFunc(settings, func(_ string, value any) bool { return value == nil })
	return settings
}

// Source describes a table for AssertEquals and Differences. Set its Where or Omit as needed.
func (p *Pipeline) Source(table string) oracle.Source {
	return oracle.Source{DB: p.Server.DB, Database: p.Database, Table: table, Stream: p.Stream(table)}
}

// Differences compares the destination with a source.
func (p *Pipeline) Differences(source oracle.Source) []oracle.Difference {
	p.t.Helper()
	differences, err := p.Destination.Compare(p.t.Context(), source)
	check(p.t, err)
	return differences
}

// AssertEquals stops the test unless the destination equals a source.
func (p *Pipeline) AssertEquals(source oracle.Source) {
	p.t.Helper()
	differences := p.Differences(source)
	if len(differences) == 0 {
		return
	}
	var report strings.Builder
	for _, difference := range differences[:min(10, len(differences))] {
		fmt.Fprintf(&report, "\n  %s", difference)
	}
	p.t.Fatalf("%s differs from its source in %d rows:%s", source.Stream, len(differences), &report)
}

// AssertEqualsSource is AssertEquals for whole tables.
func (p *Pipeline) AssertEqualsSource(table string, more ...string) {
	p.t.Helper()
	for _, name := range append([]string{table}, more...) {
		p.AssertEquals(p.Source(name))
	}
}

// AssertNoWarnings checks that a table has a bookmark with no standing warning.
func (p *Pipeline) AssertNoWarnings(table string) {
	p.t.Helper()
	if bookmark := p.Bookmark(table); bookmark == nil || len(bookmark.Warnings()) > 0 {
		p.t.Errorf("%s: want a bookmark without warnings, got %v", table, bookmark)
	}
}

// AssertWarning checks that one of a table's standing warnings holds all the phrases.
func (p *Pipeline) AssertWarning(table string, phrases ...string) {
	p.t.Helper()
	warnings := p.Bookmark(table).AllWarnings()
	for _, warning := range warnings {
		if !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(warning, phrase) }) {
			return
		}
	}
	p.t.Errorf("%s: no standing warning with %q among %q", table, phrases, warnings)
}

func (p *Pipeline) command(args []string) *exec.Cmd {
	p.t.Helper()
	files := []string{"--config", WriteFile(p.t, "config.json", p.Settings())}
	if p.Catalog != nil {
		files = append(files, "--catalog", WriteFile(p.t, "catalog.json", p.Catalog))
	}
	if p.State != nil {
		files = append(files, "--state", WriteFile(p.t, "state.json", p.State))
	}
	cmd := exec.Command(p.binary(), append(files, args...)...)
	cmd.Env = append(os.Environ(), p.Env...)
	return cmd
}

func (p *Pipeline) binary() string {
	p.t.Helper()
	if p.Binary != "" {
		return p.Binary
	}
	return Binary(p.t)
}

// assertClean holds for every run: no crash, and no password in what it printed.
func (p *Pipeline) assertClean(result Result) {
	p.t.Helper()
	result.assertNoCrash()
	const shortest = 8 // A shorter password could appear by chance.
	password, _ := p.Settings()["password"].(string)
	if len(password) >= shortest && strings.Contains(result.Stderr+string(result.Stdout), password) {
		p.t.Errorf("the tap printed the password; stderr:\n%s", tail(result.Stderr))
	}
}

func child(object map[string]any, key string) map[string]any {
	nested, ok := object[key].(map[string]any)
	if !ok {
		nested = map[string]any{}
		object[key] = nested
	}
	return nested
}
