package tests

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// Each masked value holds one of these.
const marker, numberMarker, dateMarker = "Qz7xMarked", "735560812", "1913-11-2"

// markerForms holds each marker in clear, in hex, and in base64 at each of the three places where it may start.
var markerForms = func() (forms [][]byte) {
	for _, plain := range []string{marker, numberMarker, dateMarker} {
		digits := hex.EncodeToString([]byte(plain))
		forms = append(forms, []byte(plain), []byte(digits), []byte(strings.ToUpper(digits)))
		for skipped := range 3 {
			forms = append(forms, base64.StdEncoding.AppendEncode(nil, []byte(plain[skipped:][:(len(plain)-skipped)/3*3])))
		}
	}
	return forms
}()

// findMarker gives the text around the first marker, or "".
func findMarker(data []byte) string {
	for _, form := range markerForms {
		if at := bytes.Index(data, form); at >= 0 {
			return string(data[max(at-300, 0):min(at+100, len(data))])
		}
	}
	return ""
}

func assertNoMarker(t *testing.T, results ...harness.Result) {
	t.Helper()
	for _, result := range results {
		if found := findMarker(append([]byte(result.Stderr), result.Stdout...)); found != "" {
			t.Fatalf("a masked value was printed: %s\nstderr:\n%s", found, result.Stderr)
		}
	}
}

// runMasked syncs, and fails if that does or if a marker shows.
func runMasked(t *testing.T, p *harness.Pipeline) *harness.Run {
	t.Helper()
	run := p.Run()
	assertNoMarker(t, run.Result)
	return run
}

func usersPipeline(t *testing.T, flavor testserver.Flavor) *harness.Pipeline {
	t.Helper()
	p := harness.New(t, testserver.Shared(t, flavor))
	p.Exec(`CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(60), name VARCHAR(60));
		INSERT INTO users SELECT n, CONCAT('%s', n), CONCAT('name ', n) FROM %s`, marker, harness.Numbers(9))
	setColumns(p, "users", columnOptions{"email": "mask=hash"})
	p.SetMethod(logBased)
	p.Env = []string{"TAP_MYSQL_LOG_LEVEL=debug"}
	return p
}

// touchUsers puts an update and a delete into the log.
const touchUsers = "UPDATE users SET id = id + 100 ORDER BY id LIMIT 1; DELETE FROM users ORDER BY id LIMIT 1;"

func renameColumns(fromAndTo ...string) string {
	var clauses []string
	for i := 0; i < len(fromAndTo); i += 2 {
		clauses = append(clauses, fmt.Sprintf("CHANGE %s %s VARCHAR(60)", fromAndTo[i], fromAndTo[i+1]))
	}
	return "ALTER TABLE users " + strings.Join(clauses, ", ") + ";"
}

const withoutLog = "SET sql_log_bin = 0;"

func TestMaskFollowsItsColumn(t *testing.T) {
	t.Parallel()
	const bothHashed = "id, SHA2(email, 256) email, SHA2(name, 256) name"
	for name, c := range map[string]struct {
		statements string
		// config, if it is set, replaces the options at the same time.
		config columnOptions
		sent   string
	}{
		"rename":        {renameColumns("email", "mail"), nil, "id, SHA2(mail, 256) mail, name"},
		"two renames":   {renameColumns("email", "x") + touchUsers + renameColumns("x", "mail"), nil, "id, SHA2(mail, 256) mail, name"},
		"swap":          {renameColumns("email", "name", "name", "email"), nil, bothHashed},
		"unlogged swap": {withoutLog + renameColumns("email", "name", "name", "email"), nil, bothHashed},
		"a name that is used again": {renameColumns("email", "x") + touchUsers + renameColumns("x", "mail", "name", "x"), nil,
			"id, SHA2(mail, 256) mail, SHA2(x, 256) x"},
		"config ahead of a rename":           {renameColumns("email", "mail"), columnOptions{"mail": "mask=hash"}, "id, SHA2(mail, 256) mail, name"},
		"config ahead of an unlogged rename": {withoutLog + renameColumns("email", "mail"), columnOptions{"mail": "mask=hash"}, "id, SHA2(mail, 256) mail, name"},
		"config ahead of a swap":             {renameColumns("email", "name", "name", "email"), columnOptions{"name": "mask=hash"}, bothHashed},
		"dropped with its entry":             {"ALTER TABLE users DROP email;", columnOptions{}, "id, name"},
		"two masks in one column": {renameColumns("email", "mail"), columnOptions{"email": "mask=hash", "mail": "mask=last4"},
			"id, NULLIF(mail, mail) mail, name"},
		"unlogged rename under a glob": {withoutLog + renameColumns("email", "old") + "ALTER TABLE users ADD e2 INT", columnOptions{"e*": "mask=hash"},
			"id, name, SHA2(e2, 256) e2"},
		"online schema change": {`CREATE TABLE _users_gho LIKE users; ALTER TABLE _users_gho CHANGE email mail VARCHAR(60);
			INSERT INTO _users_gho SELECT * FROM users; RENAME TABLE users TO _users_del, _users_gho TO users`, nil, "id, SHA2(mail, 256) mail, name"},
		"generated columns": {"ALTER TABLE users ADD g VARCHAR(60) AS (UPPER(email)) STORED, ADD h INT AS (LENGTH(g)), ADD n INT AS (id + 1);" +
			touchUsers, nil, "id, SHA2(email, 256) email, name, n"},
	} {
		for _, policy := range []string{"recopy", "warn"} {
			t.Run(name+"/"+policy, func(t *testing.T) {
				t.Parallel()
				p := usersPipeline(t, testserver.MySQL84)
				p.Config["on_schema_change"], p.Config["on_truncate"] = policy, policy
				runMasked(t, p)
				p.Exec(touchUsers + c.statements)
				p.Exec(touchUsers)
				if c.config != nil {
					setColumns(p, "users", c.config)
				}
				runMasked(t, p)
				p.EditState("users", harness.Bookmark{"resync": true})
				runMasked(t, p)
				p.Exec(touchUsers)
				runMasked(t, p).AssertSent("users", 1, 2)
				assertSends(p, "users", c.sent)
			})
		}
	}
}

func TestGeneratedColumnIsWithheldUntilItIsNamed(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MySQL84)
	p.Exec("ALTER TABLE users ADD copy VARCHAR(60) AS (email) STORED, ADD size INT AS (LENGTH(email))")
	p.Discover()
	p.Select("users", logBased, "")
	runMasked(t, p).AssertLogged("column size is left out because it is computed from the masked column email", `"mask": "none"`)

	p.Catalog = nil
	p.Exec("ALTER TABLE users MODIFY copy VARCHAR(60);" + renameColumns("copy", "plain"))
	setColumns(p, "users", columnOptions{"email": "mask=hash", "size": "mask=none"})
	runMasked(t, p)
	runMasked(t, p).AssertLogged("column plain is left out")
	assertSends(p, "users", "id, SHA2(email, 256) email, name, size")
}

func TestFollowedMaskCanBeLifted(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MariaDB)
	runMasked(t, p)
	p.Exec(renameColumns("email", "name", "name", "email"))
	runMasked(t, p).AssertLogged("column name is sent with mask hash", "followed_columns")
	setColumns(p, "users", columnOptions{"name": "mask=hash"})
	runMasked(t, p)
	assertSends(p, "users", "id, SHA2(name, 256) name, email")
}

// A chunk is selected by names, and the log is not read under FULL_TABLE.
func TestColumnsThatSwapDuringACopyStayMasked(t *testing.T) {
	t.Parallel()
	for _, flavor := range []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			p := usersPipeline(t, flavor)
			p.Exec("INSERT INTO users SELECT n + 9, '%s', 'name' FROM %s", marker, harness.Numbers(3000))
			p.SetMethod(fullTable)
			p.Config["chunk_rows"], p.Config["parallelism"] = 100, 1
			tap := p.Start()
			tap.UntilRecords("users", 1)
			p.Exec(renameColumns("email", "name", "name", "email"))
			run := tap.Wait()
			assertNoMarker(t, run.Result)
			run.AssertLogged("planning the stream again")
			p.Config["chunk_rows"] = nil
			runMasked(t, p)
			assertSends(p, "users", "id, SHA2(email, 256) email, SHA2(name, 256) name")
		})
	}
}

func TestMaskFollowsItsTable(t *testing.T) {
	t.Parallel()
	const hashed, moved = "id, SHA2(email, 256) email, name", "id, SHA2(mail, 256) mail, name"
	const renameBoth = "RENAME TABLE users TO x; ALTER TABLE x CHANGE email mail VARCHAR(60); RENAME TABLE x TO people;"
	for name, c := range map[string]struct {
		pattern, statements string
		// isLate has the new name selected only in the run after next.
		isLate      bool
		table, sent string
	}{
		"rename":          {"users", "RENAME TABLE users TO people", false, "people", hashed},
		"with its column": {"users", renameBoth, false, "people", moved},
		"then changed online": {"users*", `CREATE TABLE users2 LIKE users; RENAME TABLE users TO people; CREATE TABLE _people_gho LIKE people;
			ALTER TABLE _people_gho CHANGE email mail VARCHAR(60); INSERT INTO _people_gho SELECT * FROM people;
			RENAME TABLE people TO _people_del, _people_gho TO people; DROP TABLE _people_del`, false, "people", moved},
		"copied and dropped":      {"users", "CREATE TABLE people LIKE users; INSERT INTO people SELECT * FROM users; DROP TABLE users", false, "people", hashed},
		"out of a glob":           {"users*", "CREATE TABLE users2 LIKE users;" + renameBoth, false, "people", moved},
		"unlogged":                {"users", withoutLog + "RENAME TABLE users TO people; ALTER TABLE people FORCE", false, "people", hashed},
		"unlogged, with a column": {"users*", withoutLog + "CREATE TABLE users2 LIKE users;" + renameBoth, false, "people", "id, name"},
		"swap with a twin":        {"users", "RENAME TABLE users TO x, staff TO users, x TO staff", false, "staff", hashed},
		"put aside":               {"users", "CREATE TABLE x LIKE users; RENAME TABLE users TO people, x TO users", true, "people", hashed},
		"a new tenant":            {"users*", renameColumns("email", "mail") + "CREATE TABLE users2 LIKE users; INSERT INTO users2 SELECT * FROM users", true, "users2", moved},
		"another table":           {"users", "RENAME TABLE users TO people; CREATE TABLE other LIKE staff; INSERT INTO other SELECT * FROM staff", false, "other", "*"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := usersPipeline(t, testserver.MySQL84)
			p.Exec("CREATE TABLE staff LIKE users; INSERT INTO staff VALUES (1, 'open', 'Ann')")
			p.Config["streams"] = nil
			setColumns(p, c.pattern, columnOptions{"email": "mask=hash"})
			runMasked(t, p)
			p.Exec(touchUsers + c.statements)
			if c.isLate {
				p.Config["select"] = []string{p.Stream("users") + ".*"}
				runMasked(t, p)
				p.Config["select"] = nil
			}
			runMasked(t, p)
			p.Exec("DELETE FROM %s ORDER BY id LIMIT 1", strings.Replace(c.table, "other", "people", 1))
			runMasked(t, p)
			assertSends(p, c.table, c.sent)
		})
	}
}

func TestMaskThatCannotHoldIsRefused(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MySQL84)
	p.Exec(`ALTER TABLE users ADD at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP, ADD faith ENUM('%s'), ADD g VARCHAR(60) AS (email) STORED;
		CREATE TABLE spare (ssn INT)`, marker)
	p.Config["select"] = []string{p.Stream("users") + ".*"}
	for want, c := range map[string]struct {
		table   string
		columns columnOptions
		more    map[string]any
	}{
		`matches no table; did you mean "` + p.Stream("users"): {"user", columnOptions{"email": "mask=hash"}, nil},
		`matches no column; did you mean "email"`:              {"users", columnOptions{"emial": "mask=hash"}, nil},
		"has a mask, but matches no column":                    {"*", columnOptions{"*phone*": "mask=blank"}, nil},
		"could give two rows the same key":                     {"users", columnOptions{"id": "mask=last4"}, nil},
		"mask year needs a date":                               {"users", columnOptions{"e*": "mask=year"}, nil},
		"time_zone needs a DATETIME":                           {"users", columnOptions{"at": "time_zone=UTC"}, nil},
		"not an IANA zone":                                     {"users", columnOptions{"at": "time_zone=Berlin"}, nil},
		"the replication key at is masked":                     {"users", columnOptions{"at": "mask=year"}, map[string]any{"replication_key": "at"}},
		"the replication key g is masked, or comes from":       {"users", nil, map[string]any{"replication_key": "g"}},
		"at cannot serve because it is masked":                 {"users", columnOptions{"at": "mask=year"}, map[string]any{"replication_method": incremental}},
		"row filter cannot be read":                            {"users", nil, map[string]any{"where": "email LIKE '" + marker + "'"}},
		"cannot compare the enum column":                       {"users", columnOptions{"faith": "mask=hash"}, map[string]any{"where": "faith = '" + marker + "s'"}},
	} {
		p.Config["streams"] = nil
		if c.columns == nil {
			c.columns = columnOptions{"email": "mask=hash"}
		}
		setColumns(p, c.table, c.columns)
		for option, value := range c.more {
			p.SetOption(c.table, option, value)
		}
		run := p.TryRun()
		run.AssertFailed(2, want)
		run.AssertSent("users", 0, 0)
		assertNoMarker(t, run.Result)
	}

	// A table that is not selected is a match, and a key that no one named is passed over.
	p.Config["streams"] = nil
	p.Exec("UPDATE users SET at = '2001-02-03'")
	setColumns(p, "*", columnOptions{"email": "mask=hash", "faith": "mask=blank", "ssn": "mask=hash"})
	runMasked(t, p)
	setColumns(p, "users", columnOptions{"at": "mask=year"})
	if run := runMasked(t, p); bytes.Contains(run.Stdout, []byte("2001-02-03")) || p.Bookmark("users").Text("replication_key") != "" {
		t.Errorf("the masked replication key shows in:\n%s", run.Stdout)
	}
}

func TestChangedMaskIsAChangeOfSchema(t *testing.T) {
	t.Parallel()
	const remain = "the old values are still in the destination"
	p := usersPipeline(t, testserver.MySQL84)
	p.Config["streams"] = nil
	where := "email <> '" + marker + "1'"
	p.SetOption("users", "where", where)
	p.Run()

	setColumns(p, "users", columnOptions{"email": "mask=hash"})
	p.Config["on_schema_change"] = "fail"
	p.TryRun().AssertFailed(1, "the mask of column email", remain, "state resync")
	p.EditState("users", harness.Bookmark{"resync": true})
	runMasked(t, p).AssertSent("users", 8, 0)
	p.AssertWarning("users", remain)
	p.EditState("users", harness.Bookmark{"warnings": []string{}})
	p.Config["date_as_datetime"], p.Config["tinyint1_as_boolean"] = false, false
	runMasked(t, p).AssertSent("users", 0, 0)
	p.AssertNoWarnings("users")

	p.Config["mask_secret"], p.Config["on_schema_change"] = marker, "warn"
	runMasked(t, p).AssertSent("users", 0, 0)
	p.AssertWarning("users", "mask_secret", remain)
	p.SetOption("users", "where", where+" AND id > 2")
	runMasked(t, p).AssertSent("users", 7, 0)

	p.Config["mask_secret"] = ""
	p.TryRun().AssertFailed(2, "mask_secret is not set", "state resync")
	p.EditState("users", harness.Bookmark{"resync": true})
	runMasked(t, p).AssertSent("users", 7, 0)

	p.Binary = harness.ReleaseBinary(t)
	release := p.TryRun()
	release.AssertFailed(2, "upgrade tap-mysql")
	assertNoMarker(t, release.Result)
}

func hashedKeyPipeline(t *testing.T) *harness.Pipeline {
	t.Helper()
	p := usersPipeline(t, testserver.MySQL84)
	p.Exec("ALTER TABLE users DROP PRIMARY KEY, ADD PRIMARY KEY (email)")
	return p
}

func TestCopyByAMaskedKeyResumesOnlyWithASecret(t *testing.T) {
	t.Parallel()
	for secret, wantSent := range map[string]int{"": 9, "a secret": 6} {
		p := hashedKeyPipeline(t)
		p.Config["mask_secret"], p.Config["chunk_rows"], p.Config["state_interval_seconds"] = secret, 1, 0
		tap := p.Start()
		tap.UntilRecords("users", 3)
		state := tap.UntilState().Clone()
		assertNoMarker(t, tap.Kill().Result)
		p.State = state
		assertNoMarker(t, p.Command("state", "show"))
		runMasked(t, p).AssertSent("users", wantSent, 0)
		if got := len(p.Destination.Rows(p.Stream("users"))); got != 9 {
			t.Errorf("the destination has %d rows, want 9", got)
		}
	}
}

func TestVerifyRepairsByAHashedKey(t *testing.T) {
	t.Parallel()
	pg := testserver.SharedPostgres(t)
	p := hashedKeyPipeline(t)
	p.Exec("RENAME TABLE users TO members")
	p.Config["streams"] = nil
	setColumns(p, "members", columnOptions{"email": "mask=hash"})
	target := harness.TargetPG(t, pg)
	p.RunInto(target)
	p.Exec("DELETE FROM members WHERE id = 1; UPDATE members SET email = UPPER(email) WHERE id = 2")
	p.RunInto(target)
	assertVerdict(t, p, pg.URL(), "members")

	key := func(n int) string {
		return `{"email":"` + p.Server.Value(t, fmt.Sprintf("SELECT SHA2('%s%d', 256)", marker, n)) + `"}`
	}
	p.Exec(withoutLog+"DELETE FROM members WHERE id = 3; UPDATE members SET name = '' WHERE id = 4; INSERT INTO members VALUES (10, '%s10', '')", marker)
	p.Exec("DELETE FROM members WHERE id = 5; UPDATE members SET name = '' WHERE id = 6")
	if found := assertVerdict(t, p, pg.URL(), "members", "missing "+key(10), "extra "+key(3), "different "+key(4)+" name"); found.Pending != 2 {
		t.Errorf("%d rows are pending, want 2", found.Pending)
	}
	messages := repairMessages(t, p, pg.URL(), 2, 1)
	assertNoMarker(t, harness.Result{Stdout: messages})
	target.Load(messages)
	p.RunInto(target)
	assertVerdict(t, p, pg.URL(), "members")
}

func TestVerifyDoesNotRepeatWhatWasLoadedBeforeTheMask(t *testing.T) {
	t.Parallel()
	p := hashedKeyPipeline(t)
	p.Exec("CREATE TABLE users_log SELECT * FROM users")
	p.Config["streams"] = nil
	loaded := harness.WriteFile(t, "messages.jsonl", p.Run().Stdout)
	p.State = nil
	setColumns(p, "users*", columnOptions{"email": "mask=hash"})
	repair := p.Command("verify", "--against", loaded, "--repair")
	repair.AssertFailed(3)
	repair.AssertLogged("9 rows of the destination have a key from before its mask")
	assertNoMarker(t, repair, p.Command("verify", "--against", loaded, "--format", "json"))
}

func TestRepairDoesNotUndoAMapper(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MySQL84)
	hashed := harness.WriteFile(t, "hashed.jsonl", p.Run().Stdout)
	setColumns(p, "users", columnOptions{"email": "mask=blank"})
	blanked := harness.WriteFile(t, "blanked.jsonl", p.Run().Stdout)
	p.State, p.Config["streams"] = nil, nil

	refused := p.Command("verify", "--against", hashed, "--repair")
	refused.AssertFailed(2, "holds hashes in email", "columns setting", "--overwrite-hashes")
	assertNoMarker(t, refused)
	for _, args := range [][]string{{hashed, "--overwrite-hashes"}, {blanked}} {
		forced := p.Command(append([]string{"verify", "--repair", "--against"}, args...)...)
		if forced.AssertFailed(3, "9 rows"); strings.Count(forced.Stderr, "Every row differs in email") != 2 || bytes.Count(forced.Stdout, []byte(marker)) != 9 {
			t.Errorf("want a warning, a note and nine records; got:\n%s\n%s", forced.Stderr, forced.Stdout)
		}
	}
	setColumns(p, "users", columnOptions{"email": "mask=hash"})
	assertVerdict(t, p, hashed, "users")
}

func TestServerErrorsDoNotQuoteMaskedValues(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MySQL84)
	p.Exec("CREATE VIEW parsed AS SELECT id, email, BIN_TO_UUID(UUID_TO_BIN(email)) uuid FROM users")
	p.Config["select"] = []string{p.Stream("parsed") + ".*"}
	p.Config["streams"] = nil
	if plain := p.TryRun(); findMarker([]byte(plain.Stderr)) == "" {
		t.Fatalf("the server's error was expected to quote the value:\n%s", plain.Stderr)
	}
	setColumns(p, "parsed", columnOptions{"email": "mask=hash"})
	run := p.TryRun()
	run.AssertFailed(1, "Incorrect string value", "error 1411")
	assertNoMarker(t, run.Result)
}

func TestMaskFollowsAMemberThatIsRenamedWhileTheLogIsFollowed(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MySQL84)
	p.Exec("CREATE TABLE users2 LIKE users; INSERT INTO users2 SELECT * FROM users")
	p.Config["streams"], p.Config["select"], p.Config["include_new_tables"] = nil, []string{p.Stream("*") + ".*"}, true
	p.SetOption("*", "merge_into", p.Stream("all"))
	setColumns(p, "users*", columnOptions{"email": "mask=hash"})
	tap := p.Start("--follow")
	tap.UntilRecords("all", 18)
	p.Exec("RENAME TABLE users2 TO people")
	tap.UntilRecords("all", 27)
	p.Exec("DELETE FROM people WHERE id = 1")
	tap.UntilRecords("all", 28)
	tap.Signal(syscall.SIGTERM)
	assertNoMarker(t, tap.Wait().Result)
	runMasked(t, p).AssertSent("all", 0, 0)
}

// The check that the columns are in their places must count those that the user cannot see.
func TestMaskUnderColumnGrants(t *testing.T) {
	t.Parallel()
	harness.OnEach(t, bothProducts, func(t *testing.T, p *harness.Pipeline) {
		p.Exec(`CREATE TABLE users (id INT PRIMARY KEY, hidden INT, email VARCHAR(60)); INSERT INTO users VALUES (1, 2, '%s');
			CREATE USER %s IDENTIFIED BY 'pw'; GRANT SELECT (id, email) ON users TO %[2]s`, marker, p.Database)
		p.Config["user"], p.Config["password"] = p.Database, "pw"
		setColumns(p, "users", columnOptions{"email": "mask=hash"})
		runMasked(t, p)
		assertSends(p, "users", "id, SHA2(email, 256) email")
	})
}

// The log still holds the old table's rows under the name that the config no longer masks.
func TestConfigThatIsAheadOfATableSwapLeaksNothing(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MySQL84)
	runMasked(t, p)
	p.Exec(touchUsers + "CREATE TABLE x LIKE users; RENAME TABLE users TO people, x TO users; INSERT INTO users VALUES (1, 'open', 'Ann')")
	p.Config["streams"] = nil
	setColumns(p, "people", columnOptions{"email": "mask=hash"})
	runMasked(t, p).AssertLogged("column email is left out")
	setColumns(p, "users", columnOptions{"email": "mask=none"})
	runMasked(t, p)
	p.AssertEqualsSource("users")
}

func TestLabelsOfAMaskedColumnAreFollowedWithoutBeingStored(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, testserver.MySQL84, "--binlog-row-metadata=FULL")
	p := harness.New(t, server)
	relabel := func(letters string) {
		labels := "'" + marker + strings.Join(strings.Split(letters, ""), "', '"+marker) + "'"
		p.Exec("UPDATE users SET id = id + 10; ALTER TABLE users MODIFY faith ENUM(%s); UPDATE users SET id = id + 10", labels)
	}
	p.Exec("CREATE TABLE users (id INT PRIMARY KEY, faith ENUM('%sA', '%[1]sB')); INSERT INTO users VALUES (1, 1)", marker)
	setColumns(p, "users", columnOptions{"faith": "mask=hash"})
	p.SetMethod(logBased)
	runMasked(t, p)
	relabel("CAB")
	runMasked(t, p).AssertNoReload("users", 2)
	assertSends(p, "users", "id, SHA2(faith, 256) faith")
	relabel("AD")
	runMasked(t, p)
	assertSends(p, "users", "id, SHA2(faith, 256) faith")
}

func TestMaskFollowsItsTableForAUserWhoMayOnlySelect(t *testing.T) {
	t.Parallel()
	p := usersPipeline(t, testserver.MariaDB)
	p.Exec("CREATE USER %s IDENTIFIED BY 'pw'; GRANT SELECT ON %[1]s.* TO %[1]s", p.Database)
	p.Config["user"], p.Config["password"] = p.Database, "pw"
	p.SetMethod(fullTable)
	runMasked(t, p)
	p.Exec("RENAME TABLE users TO people; ALTER TABLE people ADD age INT")
	runMasked(t, p)
	assertSends(p, "people", "id, SHA2(email, 256) email, name, age")
}
