package tests

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// TestNoMaskedValueGetsOut plants markers in masked columns, does seeded things to the table and the tap, and searches
// all that is printed or written. MASK_SEEDS=100 runs that many histories.
func TestNoMaskedValueGetsOut(t *testing.T) {
	t.Parallel()
	seeds := 4
	if given, err := strconv.Atoi(os.Getenv("MASK_SEEDS")); err == nil {
		seeds = given
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := newMaskedHistory(t, uint64(seed))
			events := []func(){
				h.rename, h.swap, h.swap, h.changeOnline, h.renameTable, h.addColumns, h.writeBadValue, h.writeLargeRow,
				h.interruptCopy, h.switchMethod, h.follow, h.inspect,
			}
			h.sync()
			for _, at := range h.random.Perm(len(events)) {
				h.write()
				events[at]()
				if h.write(); h.random.IntN(3) > 0 {
					h.sync()
				}
			}
			h.conclude()
		})
	}
}

// maskedHistory is one table, under whatever name it has now.
type maskedHistory struct {
	*harness.Pipeline
	t      *testing.T
	random *rand.Rand
	table  string
	// names holds the present names of the columns that may be renamed, in the table's order. All but the last two are masked.
	names []string
	// spare holds the names that have been given up.
	spare    []string
	rows     int
	folder   string
	messages []byte
}

// The places in names.
const emailAt, photoAt, noteAt = 0, 5, 6

func newMaskedHistory(t *testing.T, seed uint64) *maskedHistory {
	t.Helper()
	h := &maskedHistory{t: t, random: rand.New(rand.NewPCG(seed, 16)), table: "people", folder: t.TempDir()}
	h.Pipeline = harness.New(t, testserver.Shared(t, bothProducts[seed%2]))
	h.names = []string{"email", "card", "born", "faith", "phone", "photo", "note", "town"}
	h.Exec(`CREATE TABLE people (id INT, email VARCHAR(60) NOT NULL, card VARCHAR(60), born DATE, faith ENUM('%[1]sA', '%[1]sB') DEFAULT '%[1]sB',
		phone VARCHAR(60), photo VARBINARY(60), note VARCHAR(60), town VARCHAR(60), ssn BIGINT, body TEXT, secret_at TIMESTAMP NULL ON UPDATE NOW(),
		updated_at TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6), PRIMARY KEY (%s))`, marker, []string{"email", "ssn, id", "id"}[seed%3])
	for range 12 {
		h.insert()
	}
	setColumns(h.Pipeline, "people*", columnOptions{
		"email": "mask=hash", "card": "mask=last4", "born": "mask=year", "faith": "mask=hash", "phone": "mask=blank", "photo": "as=text mask=hash",
		"ssn": "mask=hash", "secret_*": "mask=blank",
	})
	h.SetOption("people*", "where", "ssn <> "+numberMarker+"0")
	h.SetMethod(logBased)
	h.Config["on_schema_change"] = []string{"recopy", "warn"}[seed/2%2]
	h.Config["mask_secret"] = []string{"", "key"}[h.random.IntN(2)]
	h.Config["max_record_bytes"], h.Config["on_oversized_record"] = 4096, "null"
	h.Config["batch_config"] = map[string]any{"encoding": map[string]any{"compression": "none"}, "storage": map[string]any{"root": h.folder}}
	h.Env = []string{"TAP_MYSQL_LOG_LEVEL=debug", "TMPDIR=" + h.folder}
	return h
}

func (h *maskedHistory) insert() {
	h.rows++
	h.Exec("INSERT INTO %s (id, %s, ssn) VALUES (%d, '%s%[3]d', '%[4]s-0000', '%s1', 1, '%[4]s', '%[4]s', 'note', 'town', %[6]s%[3]d)",
		h.table, strings.Join(h.names, ", "), h.rows, marker, dateMarker, numberMarker)
}

func (h *maskedHistory) write() {
	h.insert()
	h.Exec("UPDATE %s SET %s = CONCAT(%[2]s, 'x'), id = id + 1000 ORDER BY id LIMIT 1; DELETE FROM %[1]s ORDER BY id LIMIT 1", h.table, h.names[emailAt])
}

func (h *maskedHistory) check(result harness.Result) harness.Result {
	h.t.Helper()
	assertNoMarker(h.t, result)
	return result
}

func (h *maskedHistory) sync() {
	h.t.Helper()
	run := h.TryRun()
	h.check(run.Result).AssertSucceeded()
	h.messages = append(h.messages, run.Stdout...)
}

// renaming gives a column a new name, or one that another has had.
func (h *maskedHistory) renaming() string {
	at, name := h.random.IntN(len(h.names)), fmt.Sprint("c", h.rows)
	if len(h.spare) > 0 && at != emailAt && h.random.IntN(2) == 0 {
		name, h.spare = h.spare[0], h.spare[1:]
	}
	clause := fmt.Sprintf("RENAME COLUMN %s TO %s", h.names[at], name)
	h.spare, h.names[at] = append(h.spare, h.names[at]), name
	return clause
}

func (h *maskedHistory) rename() {
	for range 3 {
		h.Exec("ALTER TABLE %s %s", h.table, h.renaming())
		h.write()
	}
}

// swap leaves the key alone, which could not take every mask.
func (h *maskedHistory) swap() {
	a, b := 1+h.random.IntN(photoAt), noteAt+h.random.IntN(2)
	h.Exec("ALTER TABLE %s RENAME COLUMN %s TO %s, RENAME COLUMN %[3]s TO %[2]s", h.table, h.names[a], h.names[b])
	h.names[a], h.names[b] = h.names[b], h.names[a]
}

func (h *maskedHistory) changeOnline() {
	h.Exec("CREATE TABLE _%s_gho LIKE %[1]s; ALTER TABLE _%[1]s_gho %s", h.table, h.renaming())
	if h.random.IntN(2) == 0 {
		h.sync()
	}
	h.Exec("INSERT INTO _%s_gho SELECT * FROM %[1]s; RENAME TABLE %[1]s TO _%[1]s_del, _%[1]s_gho TO %[1]s; DROP TABLE _%[1]s_del", h.table)
}

func (h *maskedHistory) renameTable() {
	h.Exec("RENAME TABLE people TO clients")
	h.table = "clients"
}

func (h *maskedHistory) addColumns() {
	h.Exec("ALTER TABLE %s ADD secret_word VARCHAR(20) DEFAULT '%s' COMMENT '%[2]s', ADD derived VARCHAR(60) AS (CONCAT(ssn))", h.table, marker)
	h.write()
	h.sync()
	h.Exec("ALTER TABLE %s DROP derived", h.table)
}

// writeBadValue fails the stream, unless swaps have left the column blank.
func (h *maskedHistory) writeBadValue() {
	h.Exec("UPDATE %s SET %s = CONCAT(_binary'%s', X'FF') ORDER BY id DESC LIMIT 1", h.table, h.names[photoAt], marker)
	run := h.TryRun()
	if h.check(run.Result); run.ExitCode != 0 {
		run.AssertFailed(1, "not UTF-8")
	}
	h.messages = append(h.messages, run.Stdout...)
	h.Exec("UPDATE %s SET %s = '%s'", h.table, h.names[photoAt], marker)
}

func (h *maskedHistory) writeLargeRow() {
	h.Exec("UPDATE %s SET body = REPEAT('x', 5000) ORDER BY id DESC LIMIT 1", h.table)
	h.sync()
	h.Exec("UPDATE %s SET body = NULL", h.table)
}

func (h *maskedHistory) interruptCopy() {
	h.EditState(h.table, harness.Bookmark{"resync": true})
	h.Config["chunk_rows"], h.Config["state_interval_seconds"] = 2, 0
	tap := h.Start()
	for tap.UntilState(); h.Bookmark(h.table)["copy_ranges"] == nil; {
		tap.UntilState()
	}
	state := tap.UntilState().Clone()
	run := tap.Kill()
	h.check(run.Result)
	h.State, h.Config["chunk_rows"], h.Config["state_interval_seconds"] = state, nil, nil
	h.check(h.Command("state", "show")).AssertSucceeded()
}

func (h *maskedHistory) switchMethod() {
	h.SetMethod([]string{incremental, fullTable}[h.random.IntN(2)])
	h.sync()
	h.write()
	h.rename()
	h.sync()
	h.SetMethod(logBased)
}

func (h *maskedHistory) follow() {
	h.sync()
	h.Config["state_interval_seconds"] = 0
	tap := h.Start("--follow")
	tap.AwaitLog("stream=" + h.Stream(h.table))
	h.swap()
	h.write()
	// Either the last write arrives, or the target cannot take another SCHEMA in this run.
	for m, more := tap.Next(); more && m.Record.Field("id") != fmt.Sprint(h.rows); {
		m, more = tap.Next()
	}
	tap.Signal(syscall.SIGTERM)
	h.check(tap.Wait().Result)
	h.Config["state_interval_seconds"] = nil
}

// inspect compares with a destination that lacks some runs, and so differs.
func (h *maskedHistory) inspect() {
	h.sync()
	h.Exec(withoutLog+"DELETE FROM %s ORDER BY id LIMIT 1; UPDATE %[1]s SET body = 'unseen' ORDER BY id LIMIT 2", h.table)
	against := harness.WriteFile(h.t, "messages.jsonl", h.messages)
	h.check(h.Command("check")).AssertSucceeded()
	h.check(h.Command("--discover")).AssertSucceeded()
	h.check(h.Command("verify", "--against", against, "--format", "json")).AssertFailed(3)
	if repair := h.check(h.Command("verify", "--against", against, "--repair")); !bytes.Contains(repair.Stdout, []byte(`"RECORD"`)) {
		h.t.Errorf("nothing was repaired:\n%s", repair.Stderr)
	}
}

var hashPattern = regexp.MustCompile(`^"[0-9a-f]{64}"$`)

// conclude searches the files, and checks that the rows were sent, so that a tap which sends nothing cannot pass.
func (h *maskedHistory) conclude() {
	h.EditState(h.table, harness.Bookmark{"resync": true})
	h.sync()
	source := h.Source(h.table)
	var ids []string
	for _, row := range h.Destination.Rows(source.Stream) {
		if ids = append(ids, row.Field("id")); !hashPattern.Match(row["ssn"]) || !hashPattern.Match(row[h.names[emailAt]]) {
			h.t.Fatalf("a row lacks its hashes: %s", row)
		}
	}
	want := slices.Concat(h.Server.Rows(h.t, "SELECT id FROM "+h.Database+"."+h.table)...)
	if slices.Sort(ids); !slices.Equal(ids, slices.Sorted(slices.Values(want))) {
		h.t.Errorf("the destination has the rows %v, want %v", ids, want)
	}
	files, _ := filepath.Glob(filepath.Join(h.folder, "*"))
	for _, path := range files {
		if data, err := os.ReadFile(path); err != nil || findMarker(data) != "" {
			h.t.Errorf("%s holds %q, %v", path, findMarker(data), err)
		}
	}
	if len(files) == 0 {
		h.t.Error("no batch file was written")
	}
}
