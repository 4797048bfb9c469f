package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// forum has users, their posts, and comments on those: ten, thirty and ninety.
var forum = `CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(20));
	CREATE TABLE posts (id INT PRIMARY KEY, user INT, CONSTRAINT author FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE comments (id INT PRIMARY KEY, post INT, ` + stampedColumns + `, KEY (u),
		CONSTRAINT topic FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE);
	INSERT INTO users (id) SELECT n FROM ` + harness.Numbers(10) + `;
	INSERT INTO posts SELECT n, 1 + n % 10 FROM ` + harness.Numbers(30) + `;
	INSERT INTO comments (id, post) SELECT n, 1 + n % 30 FROM ` + harness.Numbers(90)

// newForum selects the posts and the comments. It has not been synced.
func newForum(t *testing.T, flavor testserver.Flavor, isIndexed bool) *harness.Pipeline {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, flavor))
	p.Exec(forum)
	p.SetMethod(logBased)
	if p.Config["select"] = []string{p.Stream("posts"), p.Stream("comments")}; isIndexed {
		useIndex(t, p)
	}
	return p
}

// silentFlavors are those that do not log cascades.
func silentFlavors() []testserver.Flavor {
	return slices.DeleteFunc(cascadeFlavors(testserver.MariaDB), func(f testserver.Flavor) bool { return f == testserver.MySQL96 })
}

func useIndex(t *testing.T, p *harness.Pipeline) {
	p.Config["cascade_index"] = filepath.Join(t.TempDir(), "a new", "folder")
}

func indexFile(p *harness.Pipeline) string {
	return filepath.Join(p.Config["cascade_index"].(string), "cascades.db")
}

func readIndex(t *testing.T, p *harness.Pipeline) []byte {
	t.Helper()
	content, err := os.ReadFile(indexFile(p))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func writeIndex(t *testing.T, p *harness.Pipeline, content []byte) {
	t.Helper()
	if err := os.WriteFile(indexFile(p), content, 0o600); err != nil {
		t.Fatal(err)
	}
}

// syncExactly runs once, and checks that the tables are right with no copy and no warning.
func syncExactly(t *testing.T, p *harness.Pipeline, tables ...string) *harness.Run {
	t.Helper()
	run := p.Run()
	for _, table := range tables {
		p.AssertEqualsSource(table)
		p.AssertNoWarnings(table)
		run.AssertNoReload(table, 100)
	}
	return run
}

func TestWithoutAnIndexOnlyAPossibleCascadeIsAnswered(t *testing.T) {
	t.Parallel()
	for _, flavor := range silentFlavors() {
		t.Run(string(flavor), func(t *testing.T) {
			p := newForum(t, flavor, false)
			check := p.Command("check")
			for _, phrase := range []string{"foreign key topic cascades from " + p.Database + ".posts", "foreign key author", "set cascade_index"} {
				if !strings.Contains(string(check.Stdout), phrase) {
					t.Errorf("check does not say %q:\n%s", phrase, check.Stdout)
				}
			}
			p.Run().AssertLogged("set cascade_index")

			p.Exec(`INSERT INTO users VALUES (11, 'new'); UPDATE users SET name = 'a'; ALTER TABLE users ADD age INT FIRST; UPDATE users SET age = 1;
				ALTER TABLE users DROP age, ADD city INT AFTER id; UPDATE users SET city = 2, id = id; UPDATE posts SET user = 3 WHERE id = 1;
				SET foreign_key_checks = 0; DELETE FROM users WHERE id = 11; UPDATE users SET id = 12 WHERE id = 10`)
			assertNotLogged(t, syncExactly(t, p, "posts", "comments").Result, "cascade")

			p.Exec("UPDATE users SET id = 20 WHERE id = 1")
			p.Run()
			p.AssertWarning("posts", "a change of key in "+p.Database+".users may have cascaded to "+p.Database+".posts", "up to 20", "cascade_index")
			p.AssertNoWarnings("comments")

			// The key is gone by the time of the run.
			p.Exec("DELETE FROM users WHERE id = 2; ALTER TABLE posts DROP FOREIGN KEY author")
			p.Run()
			p.AssertWarning("comments", "a delete in "+p.Database+".users", p.Database+".posts, and on to "+p.Database+".comments")

			p.EditState("posts", harness.Bookmark{"resync": true})
			p.EditState("comments", harness.Bookmark{"resync": true})
			p.Run()
			p.Exec("DELETE FROM users WHERE id = 3; DELETE FROM comments WHERE id = 7; SET foreign_key_checks = 0; " +
				"ALTER TABLE posts ADD CONSTRAINT later FOREIGN KEY (user) REFERENCES users (id) ON DELETE SET NULL")
			syncExactly(t, p, "posts", "comments")

			// This one comes and goes between two runs.
			p.Exec(`CREATE TABLE moods (id INT PRIMARY KEY); INSERT INTO moods VALUES (1); UPDATE comments SET v = 1;
				ALTER TABLE comments ADD CONSTRAINT brief FOREIGN KEY (v) REFERENCES moods (id) ON DELETE SET NULL;
				DELETE FROM moods; ALTER TABLE comments DROP FOREIGN KEY brief`)
			p.Config["on_cascade"] = "recopy"
			p.Run().AssertLogged("a delete in " + p.Database + ".moods")
			syncExactly(t, p, "posts", "comments")
		})
	}
}

func TestOnCascadeCanFailTheStream(t *testing.T) {
	p := newForum(t, testserver.MariaDB, false)
	p.SetOption("comments", "on_cascade", "fail")
	p.Run()
	p.Exec("DELETE FROM posts WHERE id = 1")
	for range 2 {
		p.TryRun().AssertFailed(1, "on_cascade is fail")
	}
	p.EditState("comments", harness.Bookmark{"resync": true})
	p.Run()
	syncExactly(t, p, "posts", "comments")
}

// The log's own marks count, since a server may have been set otherwise when it wrote them.
func TestCascadesThatTheServerLogsNeedNothing(t *testing.T) {
	if len(cascadeFlavors()) == 0 {
		t.Skip("it restarts a server of its own; set TAP_ALL_FLAVORS")
	}
	t.Parallel()
	server := testserver.Start(t, testserver.MySQL96, "--innodb-native-foreign-keys=ON")
	p, indexed := harness.New(t, server), harness.New(t, server)
	useIndex(t, indexed)
	for _, p := range []*harness.Pipeline{p, indexed} {
		p.Exec(forum)
		p.SetMethod(logBased)
		p.Run()
		p.Exec("DELETE FROM users WHERE id = 1")
	}
	server.Restart(t, "--innodb-native-foreign-keys=OFF")
	p.Run()
	p.AssertWarning("comments", "may have cascaded")
	syncExactly(t, indexed, "posts", "comments")
	if indexed.Bookmark("comments")["cascade_index"] != nil {
		t.Error("an index is kept that the server makes needless")
	}

	p.State = nil
	assertNotLogged(t, p.Run().Result, "cascade")
	p.Exec("DELETE FROM users WHERE id = 2; UPDATE users SET id = 30 WHERE id = 3")
	assertNotLogged(t, syncExactly(t, p, "posts", "comments").Result, "cascade")
}

func TestTheIndexSendsJustTheRowsThatACascadeReached(t *testing.T) {
	p := newForum(t, testserver.MySQL84, true)
	p.Run()
	for _, step := range []struct {
		statements            string
		posts, gone, comments int
	}{
		{"DELETE FROM users WHERE id = 1", 0, 3, 9},
		{"UPDATE users SET id = 20 WHERE id = 2", 3, 0, 0},
		{"REPLACE INTO users VALUES (20, 'again')", 0, 3, 9},
		{"REPLACE INTO users VALUES (20, 'and again')", 0, 0, 0},
		{"DELETE FROM comments WHERE post IN (2, 12, 22); DELETE FROM posts WHERE user = 3; DELETE FROM users WHERE id = 3", 0, 3, 9},
		{"SET foreign_key_checks = 0; DELETE FROM users WHERE id = 4", 0, 0, 0},
		{"BEGIN; DELETE FROM users WHERE id = 5; ROLLBACK", 0, 0, 0},
		{"SET binlog_row_image = MINIMAL; UPDATE posts SET user = 6 WHERE user = 5; DELETE FROM users WHERE id = 6", 3, 6, 18},
		{"DELETE FROM users WHERE id = 7; ALTER TABLE posts DROP FOREIGN KEY author; ALTER TABLE users MODIFY id BIGINT; ALTER TABLE posts MODIFY user BIGINT; " +
			"SET foreign_key_checks = 0; ALTER TABLE posts ADD FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE; " +
			"SET foreign_key_checks = 1; DELETE FROM users WHERE id = 8", 0, 6, 18},
		{"DELETE FROM users WHERE id = 9; RENAME TABLE users TO people; DELETE FROM people WHERE id = 10", 0, 6, 18},
	} {
		p.Exec(step.statements)
		run := syncExactly(t, p, "posts", "comments")
		if got := run.Counts("posts"); got.Records != step.posts || got.Deletes != step.gone || run.Counts("comments") != (harness.Counts{Deletes: step.comments, Schemas: 1}) {
			t.Errorf("%s: sent %+v and %+v", step.statements, got, run.Counts("comments"))
		}
	}
}

func TestCascadesThroughKeysOfEveryKind(t *testing.T) {
	t.Parallel()
	kinds := map[string][3]string{
		"BIGINT UNSIGNED":                    {"18446744073709551615", "0", "7"},
		"DECIMAL(6,2)":                       {"-1.5", "0", "7"},
		"BINARY(4)":                          {"'a'", "X'00'", "'0x'"},
		"DATETIME(3)":                        {"'2024-01-02 03:04:05.678'", "'2024-01-02'", "'1999-01-01'"},
		"ENUM('a','b','c')":                  {"'a'", "'b'", "'c'"},
		"CHAR(5) COLLATE latin1_german2_ci":  {"'ä\"'", "''", "'0x\\n'"},
		"VARCHAR(5) COLLATE utf8mb4_bin":     {"'a'", "'A'", "'😀'"},
		"VARCHAR(5) COLLATE utf8_general_ci": {"'é'", "' '", "'\\\\'"},
	}
	harness.OnEach(t, silentFlavors(), func(t *testing.T, p *harness.Pipeline) {
		onEach := func(statements string) (tables []string) {
			for kind, values := range kinds {
				name := strings.ToLower(strings.NewReplacer(" ", "", "(", "", ")", "", ",", "", "'", "").Replace(kind))
				p.Exec(strings.NewReplacer("{t}", name, "{kind}", kind, "{a}", values[0], "{b}", values[1], "{c}", values[2]).Replace(statements))
				tables = append(tables, name, name+"_low")
			}
			return tables
		}
		onEach(`CREATE TABLE {t}_top (k {kind} PRIMARY KEY);
			CREATE TABLE {t} (k {kind}, n INT, PRIMARY KEY (k, n), FOREIGN KEY (k) REFERENCES {t}_top (k) ON DELETE CASCADE ON UPDATE CASCADE);
			CREATE TABLE {t}_low (id INT PRIMARY KEY, k {kind}, n INT, FOREIGN KEY (k, n) REFERENCES {t} (k, n) ON DELETE SET NULL ON UPDATE CASCADE);
			INSERT INTO {t}_top VALUES ({a}), ({b}); INSERT INTO {t} VALUES ({a}, 1), ({b}, 1); INSERT INTO {t}_low VALUES (1, {a}, 1), (2, {b}, 1)`)
		p.SetMethod(logBased)
		useIndex(t, p)
		p.Run()
		syncExactly(t, p, onEach("INSERT INTO {t} VALUES ({a}, 2); INSERT INTO {t}_low VALUES (3, {a}, 2); UPDATE {t}_top SET k = {c} WHERE k = {a}")...)
		syncExactly(t, p, onEach("UPDATE {t}_top SET k = {a} WHERE k = {b}; DELETE FROM {t}_top")...)
	})
}

func TestCascadesAmongSystemVersionedTables(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	tables, rows, _ := strings.Cut(forum, "INSERT")
	p.Exec(strings.ReplaceAll(tables, ");\n", ") WITH SYSTEM VERSIONING;\n") + "INSERT" + rows)
	p.SetMethod(logBased)
	plain := harness.Attach(t, p.Server, p.Database)
	plain.SetMethod(logBased)
	useIndex(t, p)
	p.Run()
	plain.Run()
	p.Exec("UPDATE users SET name = 'a'; UPDATE posts SET user = 2 WHERE id = 10")
	syncExactly(t, plain, "users", "posts", "comments")
	p.Exec("DELETE FROM users WHERE id = 2; UPDATE users SET id = 20 WHERE id = 3")
	syncExactly(t, p, "users", "posts", "comments")
	plain.Run()
	plain.AssertWarning("comments", "a delete in")
}

func TestRowsThatTheIndexDidNotSeeCopiedAreScanned(t *testing.T) {
	p := newForum(t, testserver.MariaDB, false)
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 10, 0
	whole := p.Run()
	useIndex(t, p)
	syncExactly(t, p, "posts", "comments").AssertSent("comments", 0, 0)
	p.Exec("DELETE FROM users WHERE id = 1")
	syncExactly(t, p, "posts", "comments")

	// A copy is begun with the index, and finished elsewhere.
	p.State, p.Destination = nil, &oracle.Destination{}
	var begun harness.State
	for _, state := range append(p.Run().States, whole.States...) {
		if b := state.Bookmark(p.Stream("comments")); begun == nil && strings.Contains(b.Text("copy_ranges"), "[[[") {
			begun = state
		}
	}
	p.State = begun
	p.EditState("comments", harness.Bookmark{"copy_ranges": nil, "copy_key": nil})
	p.Run().AssertLogged("the bookmark was edited, or moved by a run without it")
	p.Exec("DELETE FROM users WHERE id = 2")
	syncExactly(t, p, "posts", "comments")

	p.State, p.Config["initial_copy"] = nil, false
	useIndex(t, p)
	p.Run().AssertSent("comments", 0, 0)
	p.Exec("DELETE FROM users WHERE id = 3")
	syncExactly(t, p, "posts", "comments")
}

func TestASweepFindsTheCascadesOfAnIncrementalSpell(t *testing.T) {
	p := newForum(t, testserver.MariaDB, true)
	plain := harness.Attach(t, p.Server, p.Database)
	for _, p := range []*harness.Pipeline{p, plain} {
		p.Config["select"] = []string{p.Stream("comments")}
		p.SetMethod(incremental)
		p.Run()
	}
	p.Exec("INSERT INTO posts VALUES (31, 1); INSERT INTO comments (id, post) VALUES (91, 31); ALTER TABLE posts ADD x INT FIRST")
	p.Run()
	p.Exec("DELETE FROM users WHERE id = 1")
	for _, p := range []*harness.Pipeline{p, plain} {
		p.Run()
		p.AssertNoWarnings("comments")
		p.SetMethod(logBased)
	}
	syncExactly(t, p, "comments")
	plain.Run()
	plain.AssertWarning("comments", "may have cascaded")
}

func TestCascadesReachOneMemberOfAMergedStream(t *testing.T) {
	t.Parallel()
	f := sharedFleet(t, "a", "b")
	useIndex(t, f.Pipeline)
	for _, tenant := range []string{"a", "b"} {
		f.of(tenant).Exec("CREATE TABLE items (name VARCHAR(20) PRIMARY KEY) SELECT item AS name FROM orders; " +
			"ALTER TABLE orders ADD FOREIGN KEY (item) REFERENCES items (name) ON DELETE CASCADE ON UPDATE CASCADE")
	}
	f.sync()
	f.of("a").Exec("DELETE FROM items WHERE name = 'two'")
	f.of("b").Exec("UPDATE items SET name = 'Three' WHERE name = 'three'")
	f.sync()
	f.assertEqual("a", "b")
}

func TestTheIndexFollowsTheLog(t *testing.T) {
	p := newForum(t, testserver.MySQL84, true)
	p.Config["state_interval_seconds"] = 0.05
	process := p.Start("--follow")
	await := func() {
		t.Helper()
		process.Until(func(m oracle.Message) bool {
			return m.Type == oracle.TypeState && len(p.Bookmark("comments")) > 0 && len(p.Bookmark("posts")) > 0 &&
				len(p.Differences(p.Source("posts")))+len(p.Differences(p.Source("comments"))) == 0
		})
	}
	await()
	other := harness.Attach(t, p.Server, p.Database)
	other.Config = p.Config
	other.TryRun().AssertFailed(1, "another run is using the cascade index")

	p.Exec("DELETE FROM users WHERE id = 1; ALTER TABLE users ADD x INT FIRST; DELETE FROM users WHERE id = 2")
	await()
	before := p.Bookmark("comments").Text("cascade_keys")
	p.Exec("UPDATE comments SET v = 3 WHERE id < 20; ALTER TABLE comments ADD FOREIGN KEY (v) REFERENCES users (id) ON DELETE SET NULL")
	process.Until(func(oracle.Message) bool {
		b := p.Bookmark("comments")
		return b.Text("cascade_keys") != before && len(strings.Fields(b["cascade_index"].([]any)[4].(string))) > 2 && b["cascade_index_position"] == nil
	})
	p.Exec("DELETE FROM users WHERE id = 3")
	await()
	process.Kill()
	syncExactly(t, p, "posts", "comments")
}

func TestAParentThatTheUserMayNotReadIsReported(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p.Exec(forum)
		useAccount(p, "SELECT ON comments")
		useIndex(t, p)
		p.SetMethod(logBased)
		grant := "GRANT SELECT ON `" + p.Database + "`.`posts`"
		if check := p.Command("check"); !strings.Contains(string(check.Stdout), grant) {
			t.Errorf("check does not ask for the grant:\n%s", check.Stdout)
		}
		p.Run().AssertLogged(grant)
		p.Exec("DELETE FROM posts WHERE id = 1")
		p.Run()
		p.AssertWarning("comments", "grant the user SELECT on `"+p.Database+"`.`posts`")

		p.Exec("%s TO %s; GRANT SELECT (id) ON users TO %[2]s", grant, p.Database)
		p.EditState("comments", harness.Bookmark{"resync": true})
		p.Run()
		p.Exec("DELETE FROM users WHERE id = 5")
		syncExactly(t, p, "comments")
	})
}

func TestMaskedKeysAreNotInTheIndex(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
	p.Exec(`CREATE TABLE people (mail VARCHAR(40) PRIMARY KEY); INSERT INTO people VALUES ('ada@example.com'), ('bob@example.com');
		CREATE TABLE logins (mail VARCHAR(40), n INT, PRIMARY KEY (mail, n), FOREIGN KEY (mail) REFERENCES people (mail) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE t (id INT PRIMARY KEY, mail VARCHAR(40), n INT, FOREIGN KEY (mail, n) REFERENCES logins (mail, n) ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT INTO logins SELECT mail, 1 FROM people; INSERT INTO t VALUES (1, 'ada@example.com', 1), (2, 'bob@example.com', 1)`)
	p.SetMethod(logBased)
	p.SetOption("*", "columns", map[string]any{"mail": map[string]any{"mask": "hash"}})
	useIndex(t, p)
	assertHidden := func(run *harness.Run) {
		t.Helper()
		if all := string(readIndex(t, p)) + string(run.Stdout) + run.Stderr; strings.Contains(all, "@example") {
			t.Errorf("a masked value is in the index or the output: %.40q", all[strings.Index(all, "@example")-4:])
		}
	}
	run := p.Run()
	run.AssertLogged("set mask_secret")
	assertHidden(run)

	p.State, p.Destination, p.Config["mask_secret"] = nil, &oracle.Destination{}, "a secret of some length"
	first := p.Run()
	p.Exec("DELETE FROM people WHERE mail LIKE 'a%'; UPDATE people SET mail = 'cy@example.com'")
	run = p.Run()
	assertHidden(run)
	run.AssertSent("logins", 1, 2)
	run.AssertSent("t", 1, 1)
	p.AssertNoWarnings("logins")
	sent := map[any]bool{}
	for _, record := range first.Records("logins") {
		sent[string(record["mail"])] = true
	}
	for _, record := range run.Records("logins") {
		if sent[string(record["mail"])] != record.IsDelete() {
			t.Errorf("the wrong key is in %s", record)
		}
	}
}

func TestAKeylessChildFallsUnderThePolicy(t *testing.T) {
	p := newForum(t, testserver.MariaDB, true)
	p.Exec("CREATE TABLE likes (user INT, FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE); INSERT INTO likes VALUES (1), (1), (2)")
	p.Config["select"], p.Config["on_cascade"] = []string{p.Stream("likes")}, "recopy"
	p.Run().AssertLogged("the stream has no key to read its rows by")
	p.Exec("DELETE FROM users WHERE id = 1")
	p.Run()
	p.AssertEqualsSource("likes")
}
