package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

func assertNotLogged(t *testing.T, result harness.Result, phrase string) {
	t.Helper()
	if strings.Contains(result.Stderr, phrase) {
		t.Errorf("stderr has %q:\n%s", phrase, result.Stderr)
	}
}

func linesNaming(log, name string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return !strings.Contains(line, name) }), "\n")
}

func withTwinTables(t *testing.T) *harness.Pipeline {
	t.Helper()
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(`CREATE TABLE events_a (id INT AUTO_INCREMENT PRIMARY KEY, note_a TEXT, note_b TEXT);
		INSERT INTO events_a VALUES (1, 'private', 'b'); CREATE TABLE events_b LIKE events_a;
		CREATE TABLE kept (id INT AUTO_INCREMENT PRIMARY KEY, note_b TEXT)`)
	return p
}

func TestDroppedTableIsNoTypo(t *testing.T) {
	t.Parallel()
	for name, configure := range map[string]func(*harness.Pipeline){
		"select":      func(p *harness.Pipeline) { p.Config["select"] = []string{p.Stream("events_a"), p.Stream("kept")} },
		"its columns": func(p *harness.Pipeline) { p.Config["select"] = []string{p.Stream("events_a.id"), p.Stream("kept")} },
		"streams":     func(p *harness.Pipeline) { p.SetOption("events_a", "where", "id > 0") },
		"by id, under another name": func(p *harness.Pipeline) {
			p.Config["stream_name_format"] = "{table}"
			p.SetOption("events_a", "where", "id > 0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := withTwinTables(t)
			configure(p)
			p.Run()
			p.Exec("DROP TABLE events_a; INSERT INTO kept VALUES (1, 'new')")
			for range 2 {
				run := p.Run()
				if about := linesNaming(run.Stderr, "events_a"); !strings.Contains(about, "WARNING") || !strings.Contains(about, "is gone") {
					t.Errorf("no warning says that the table is gone:\n%s", run.Stderr)
				}
				assertPrinted(t, run.Result, `"note_b":"new"`)
			}
			p.Command("check").AssertSucceeded()

			p.State = nil
			p.TryRun().AssertFailed(2, fmt.Sprintf("did you mean %q?", p.Stream("events_b")))
		})
	}
}

func TestDroppedTableUnderACatalog(t *testing.T) {
	p := withTwinTables(t)
	p.Select("events_a", fullTable, "")
	p.SetOption("events_a", "where", "id > 0")
	p.Run()
	p.Exec("DROP TABLE events_a")
	if report := string(p.Command("check").Stdout); !strings.Contains(report, "is gone") || strings.Contains(report, "did you mean") {
		t.Errorf("check printed:\n%s", report)
	}
	p.Catalog = nil
	p.Select("events_b", fullTable, "")
	p.Run().AssertLogged("under streams has no effect", "is gone")
}

func TestTypoIsRefusedWhateverTheStateHolds(t *testing.T) {
	p := withTwinTables(t)
	p.Config["stream_name_format"] = "{database}_{table}"
	p.Run()
	// The key is the stream's old name, and its table would run without the filter.
	p.Config["stream_name_format"], p.Config["streams"] = nil, map[string]any{p.Database + "_kept": map[string]any{"where": "id > 1"}}
	p.TryRun().AssertFailed(2, fmt.Sprintf("did you mean %q?", p.Stream("kept")))

	p.Config["streams"] = nil
	p.Run()
	p.EditState("evnets_a", harness.Bookmark{"replication_method": fullTable})
	for pattern, meant := range map[string]string{"evnets_a": p.Stream("events_a"), "kept.ntoe_b": "note_b"} {
		p.Config["select"] = []string{"!" + p.Stream(pattern)}
		p.TryRun().AssertFailed(2, fmt.Sprintf("did you mean %q?", meant))
	}
}

func TestDroppedColumnIsNoTypoInAnyLaterRun(t *testing.T) {
	t.Parallel()
	for _, method := range allMethods {
		for _, selection := range []string{"DB-events_a !DB-events_a.NOTE_A", "DB-events_a.note_a"} {
			t.Run(method+" "+selection, func(t *testing.T) {
				p := withTwinTables(t)
				p.Config["select"], p.MergeStates = strings.Fields(strings.ReplaceAll(selection, "DB", p.Database)), true
				p.SetMethod(method)
				p.SetOption("events_a", "replication_key", "id")
				p.Run()
				p.Exec("ALTER TABLE events_a DROP note_a")
				for id := 2; id <= 4; id++ {
					p.Exec("INSERT INTO events_a (id) VALUES (%d)", id)
					run := p.Run()
					run.AssertLogged("in select matches no column", "is gone")
					assertPrinted(t, run.Result, fmt.Sprintf(`"id":%d`, id))
					p.EditState("events_a", harness.Bookmark{"resync": id == 3})
				}
			})
		}
	}
}

func TestColumnDroppedWhileFollowingIsNoTypo(t *testing.T) {
	p := withTwinTables(t)
	p.Config["select"] = []string{p.Stream("events_a"), "!*.note_a"}
	p.Config["state_interval_seconds"] = 0
	p.SetMethod(logBased)
	tap := p.Start("--follow")
	tap.Until(func(m oracle.Message) bool { return m.Type == oracle.TypeActivateVersion })
	p.Exec("ALTER TABLE events_a DROP note_a; INSERT INTO events_a VALUES (2, 'b')")
	tap.Until(func(oracle.Message) bool {
		definition := p.Bookmark("events_a").Text("definition")
		return definition != "" && !strings.Contains(definition, "note_a")
	})
	stopFollowing(tap)
	p.Run().AssertLogged("in select matches no column", "is gone")
}

func TestColumnOfADroppedTableIsNoTypo(t *testing.T) {
	p := withTwinTables(t)
	p.Config["select"] = []string{"!*.note_a"}
	p.Run()
	p.Exec("DROP TABLE events_a, events_b")
	p.Run().AssertLogged("in select matches no column", "is gone")
}

func TestExcludedColumnRenamedToANearNameStaysOut(t *testing.T) {
	t.Parallel()
	for _, method := range allMethods {
		t.Run(method, func(t *testing.T) {
			p := withTwinTables(t)
			p.Config["select"] = []string{p.Stream("events_a"), "!*.note_a"}
			p.SetMethod(method)
			p.SetOption("events_a", "replication_key", "id")
			p.Run()
			p.Exec("ALTER TABLE events_a RENAME COLUMN note_a TO notes_a")
			for range 2 {
				p.Exec("INSERT INTO events_a (notes_a) VALUES ('private')")
				run := p.Run()
				if run.Counts("events_a").Records == 0 || strings.Contains(string(run.Stdout), "private") {
					t.Fatalf("want the row without the excluded value, got:\n%s", run.Stdout)
				}
			}
		})
	}
}

func TestNewTenantIsNotOfferedADepartedOnesBookmark(t *testing.T) {
	const advice = "the state has one of a similar name"
	p := withTwinTables(t)
	p.Run()
	p.Exec("DROP TABLE events_a; CREATE TABLE events_c LIKE events_b; CREATE TABLE kept_2 LIKE kept")
	p.EditState("kept_1", harness.Bookmark{"version": 1700000000000, "log_file": "binlog.000001", "log_pos": 4}) // A Python tap's.
	assertNotLogged(t, p.Run().Result, advice)

	for _, mistyped := range []map[string]any{p.Bookmark("kept"), {"replication_key": "id", "replication_key_value": 5}} {
		p.State = harness.State{"bookmarks": map[string]any{p.Stream("ketp"): mistyped}}
		p.Run().AssertLogged(advice + "; rename it if it was meant for this stream stream=" + p.Stream("kept") + " ")
	}
}

func TestDroppedDatabaseIsNoTypo(t *testing.T) {
	p := withTwinTables(t)
	p.Exec("CREATE DATABASE %[1]s_a; CREATE DATABASE %[1]s_b; CREATE TABLE %[1]s_a.t (id INT PRIMARY KEY)", p.Database)
	p.Config["filter_dbs"] = []string{p.Database, p.Database + "_a"}
	p.Run()
	p.Exec("DROP DATABASE %s_a", p.Database)
	run := p.Run()
	run.AssertLogged("it was synced before")
	assertNotLogged(t, run.Result, "did you mean")
}
