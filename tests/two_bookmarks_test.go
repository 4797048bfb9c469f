package tests

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// tablesInAPipeline is how many seeds share each run of the tap.
const tablesInAPipeline = 10

// TestTwoBookmarksLoseNoRow takes tables through random switches, spells of --follow, open transactions, and writes that
// are backdated, future or late. Nothing is purged, so after a last LOG_BASED run there is no excuse.
func TestTwoBookmarksLoseNoRow(t *testing.T) {
	t.Parallel()
	first, seeds := numberFromEnv(t, "TAP_BOOKMARK_SEED", 1), numberFromEnv(t, "TAP_BOOKMARK_SEEDS", 4*tablesInAPipeline)
	for seed := first; seed < first+seeds; seed += tablesInAPipeline {
		t.Run(fmt.Sprint("seeds from ", seed), func(t *testing.T) {
			t.Parallel()
			round := seed / tablesInAPipeline
			p := harness.New(t, testserver.Shared(t, bothProducts[round%2]))
			if round/2%2 == 0 {
				signInWithoutProcess(t, p)
			}
			playHistories(t, p, seed)
		})
	}
}

func playHistories(t *testing.T, p *harness.Pipeline, seed int) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	p.Config["chunk_rows"], p.Config["state_interval_seconds"], p.MergeStates = 4, 0, random.IntN(2) == 0
	p.SetMethod(logBased)
	var tables []*history
	for i := range tablesInAPipeline {
		tables = append(tables, newHistory(t, p, seed+i))
	}
	each := func(do func(*history)) {
		for _, h := range tables {
			do(h)
		}
	}
	p.Run()
	for range 9 {
		each((*history).write)
		each((*history).maybeSwitch)
		switch random.IntN(5) {
		case 0:
			followWhile(p, func() { each((*history).write) })
		case 1:
			crashAfter(p, random.IntN(60))
		default:
			p.Run()
		}
	}
	each(func(h *history) {
		h.commit()
		h.switchTo(logBased)
	})
	p.Run()
	each((*history).judge)
}

// followWhile makes writes under --follow, and stops the tap once it has printed a STATE after them.
func followWhile(p *harness.Pipeline, write func()) {
	p.Exec("CREATE TABLE IF NOT EXISTS beat (id INT AUTO_INCREMENT PRIMARY KEY)")
	tap := p.Start("--follow")
	tap.UntilState()
	write()
	p.Exec("INSERT INTO beat VALUES ()")
	tap.Until(isRecordOf(p, "beat"))
	tap.UntilState()
	stopFollowing(tap)
}

// crashAfter leaves the pipeline as if the tap had died after so many messages.
func crashAfter(p *harness.Pipeline, messages int) {
	tap := p.Start()
	for range messages {
		tap.Next()
	}
	state, destination := p.State.Clone(), p.Destination.Clone()
	tap.Kill()
	p.State, p.Destination = state, destination
}

// history is one table's part in the test.
type history struct {
	t      *testing.T
	p      *harness.Pipeline
	name   string
	random *rand.Rand
	key    keyKind
	// lastID also numbers the writes, for a key that counts them.
	lastID int
	// open holds a commit for each open transaction.
	open   []func()
	events []string
}

// keyKind is a replication key, with the SQL for a value that is current, some way back, and far ahead.
type keyKind struct{ column, now, back, ahead string }

var keyKinds = []keyKind{
	{"k TIMESTAMP(6) NULL ON UPDATE NOW(6), KEY (k)", "NOW(6)", "NOW(6) - INTERVAL POW(4, %d) * 1000 MICROSECOND", "NOW(6) + INTERVAL %d * 100000 MICROSECOND"},
	{"k DATETIME(6) NULL ON UPDATE NOW(6)", "NOW(6)", "NOW(6) - INTERVAL POW(4, %d) * 1000 MICROSECOND", "NOW(6) + INTERVAL %d DAY"},
	{"k TIMESTAMP NULL ON UPDATE NOW(), KEY (k)", "NOW()", "NOW() - INTERVAL %d SECOND", "NOW() + INTERVAL %d SECOND"},
	{"k BIGINT, KEY (k)", "@n", "@n - %d", "@n + %d"},
}

const settledRows = 8

func newHistory(t *testing.T, p *harness.Pipeline, seed int) *history {
	h := &history{t: t, p: p, name: fmt.Sprint("seed_", seed), random: rand.New(rand.NewPCG(uint64(seed), 1)), lastID: 100}
	h.key = keyKinds[h.random.IntN(len(keyKinds))]
	p.Exec("CREATE TABLE %s (id INT PRIMARY KEY, v INT, %s); SET @n = 100; INSERT INTO %[1]s SELECT n, 0, %[3]s FROM %[4]s",
		h.name, h.key.column, fmt.Sprintf(h.key.back, 15), harness.Numbers(settledRows))
	p.SetOption(h.name, "replication_key", "k")
	return h
}

func (h *history) write() {
	for range h.random.IntN(4) {
		h.lastID++
		id, value := 1+h.random.IntN(settledRows), h.key.now
		switch h.random.IntN(12) {
		case 0, 1, 2:
			value = fmt.Sprintf(h.key.back, 1+h.random.IntN(12))
		case 3:
			value = fmt.Sprintf(h.key.ahead, 1+h.random.IntN(3))
		case 4:
			value = "NULL"
		}
		insert := fmt.Sprintf("SET @n = %d; INSERT INTO %s VALUES (%[1]d, 1, %[3]s)", h.lastID, h.name, value)
		switch h.random.IntN(10) {
		case 0, 1:
			h.events = append(h.events, "begin; "+insert)
			h.open = append(h.open, openBriefWrite(h.t, h.p, insert))
		case 2:
			h.commit()
		case 3, 4, 5:
			h.exec(insert)
		case 6, 7:
			h.exec(fmt.Sprintf("SET @n = %d; UPDATE %s SET v = @n, k = %s WHERE id = %d", h.lastID, h.name, value, id))
		case 8:
			h.exec(fmt.Sprintf("UPDATE %s SET v = %d, k = k WHERE id = %d", h.name, h.lastID, id))
		default:
			h.exec(fmt.Sprintf("DELETE FROM %s WHERE id = %d", h.name, id))
		}
	}
}

// openBriefWrite is openWrite with a connection that ends at the commit.
func openBriefWrite(t *testing.T, p *harness.Pipeline, statement string) (commit func()) {
	session := p.Server.Session(t)
	execIn(t, session, "USE "+p.Database+"; BEGIN; "+statement)
	return func() {
		execIn(t, session, "COMMIT")
		_ = session.Close()
	}
}

func (h *history) exec(statement string) {
	h.events = append(h.events, statement)
	h.p.Exec(statement)
}

func (h *history) commit() {
	for _, commit := range h.open {
		h.events = append(h.events, "commit")
		commit()
	}
	h.open = nil
}

// maybeSwitch favours long spells of INCREMENTAL, and seldom picks FULL_TABLE, whose copy would hide a loss.
func (h *history) maybeSwitch() {
	switch choice := h.random.IntN(40); {
	case choice < 16:
		h.switchTo(incremental)
	case choice < 24:
		h.switchTo(logBased)
	case choice == 24:
		h.switchTo(fullTable)
	}
	h.events = append(h.events, fmt.Sprint("run from ", h.p.Bookmark(h.name).Text("replication_key_value")))
}

func (h *history) switchTo(method string) {
	h.events = append(h.events, "switch to "+method)
	h.p.EditState(h.name, harness.Bookmark{"replication_method": method})
}

func (h *history) judge() {
	if differences := h.p.Differences(h.p.Source(h.name)); len(differences) > 0 {
		h.t.Errorf("%s (%s): %v after\n%q", h.name, h.key.column, differences, h.events)
	}
	// Only a counter whose top row went can be mistaken for one that started again.
	if h.key.now != "@n" {
		h.p.AssertNoWarnings(h.name)
	}
}
