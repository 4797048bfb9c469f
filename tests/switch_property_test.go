package tests

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

// switchStory is one random history of a pipeline.
type switchStory struct {
	*harness.Pipeline
	t      *testing.T
	random *rand.Rand
	lastID int
	// commit ends the open transaction, and is nil if there is none.
	commit func()
	// unseen holds the ids of writes that no key query can find, and purged those whose log has gone since.
	unseen, purged map[int]bool
	purges         int
}

func TestRandomSwitchesEndEqualOrWarned(t *testing.T) {
	t.Parallel()
	first, seeds := numberFromEnv(t, "TAP_SWITCH_SEED", 1), numberFromEnv(t, "TAP_SWITCH_SEEDS", 3)
	for i, flavor := range bothProducts {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := testserver.Start(t, flavor)
			for seed := first; seed < first+seeds; seed++ {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					s := &switchStory{
						Pipeline: harness.New(t, server), t: t, random: rand.New(rand.NewPCG(uint64(seed), uint64(i))),
						lastID: 40, unseen: map[int]bool{}, purged: map[int]bool{},
					}
					// A third of the stories have no purge, and so no excuse.
					s.tell(10, seed%3 != 0)
				})
			}
		})
	}
}

func (s *switchStory) tell(runs int, mayPurge bool) {
	createOrders(s.Pipeline, s.lastID)
	s.Config["chunk_rows"], s.Config["state_interval_seconds"] = 7, 0
	s.MergeStates = s.random.IntN(2) == 0
	s.Select("orders", s.anyMethod(), "")
	for range runs {
		s.sync(s.random.IntN(3) == 0)
		for range s.random.IntN(6) {
			s.write()
		}
		if s.random.IntN(3) == 0 {
			s.toggleTransaction()
		}
		if mayPurge && s.random.IntN(5) == 0 {
			s.purge()
		}
		s.edit()
	}
	if s.commit != nil {
		s.commit()
	}
	s.EditState("orders", harness.Bookmark{"replication_method": logBased, "catalog_replication_method": nil})
	s.sync(false)
	s.judge()
}

// anyMethod seldom gives FULL_TABLE, since a copy would hide what the other methods had lost.
func (s *switchStory) anyMethod() string {
	return []string{fullTable, incremental, incremental, incremental, logBased, logBased, logBased}[s.random.IntN(7)]
}

func (s *switchStory) write() {
	id, price := 1+s.random.IntN(40), s.random.IntN(1000)
	s.lastID++
	writes := []struct {
		statement string
		unseen    []int
	}{
		{fmt.Sprintf("INSERT INTO orders (id, item) VALUES (%d, 'new')", s.lastID), nil},
		{fmt.Sprintf("REPLACE INTO orders (id, item, price) VALUES (%d, 'again', %d)", id, price), nil},
		{fmt.Sprintf("UPDATE orders SET price = %d WHERE id = %d", price, id), nil},
		{fmt.Sprintf("DELETE FROM orders WHERE id = %d", id), []int{id}},
		{fmt.Sprintf("UPDATE orders SET id = %d WHERE id = %d", s.lastID, id), []int{id}},
		{fmt.Sprintf("UPDATE orders SET price = %d, updated_at = updated_at WHERE id = %d", price, id), []int{id}},
		{fmt.Sprintf("UPDATE orders SET updated_at = '2024-01-01' + INTERVAL %d HOUR WHERE id = %d", price, id), []int{id}},
		{fmt.Sprintf("INSERT INTO orders VALUES (%d, 'backdated', 1, NOW() - INTERVAL %d MINUTE)", s.lastID, price), []int{s.lastID}},
	}
	write := writes[s.random.IntN(len(writes))]
	s.t.Log(write.statement)
	s.Exec(write.statement)
	for _, id := range write.unseen {
		s.unseen[id] = true
	}
}

func (s *switchStory) toggleTransaction() {
	if s.commit != nil {
		s.t.Log("commit")
		s.commit()
		s.commit = nil
		return
	}
	s.lastID++
	s.t.Log("begin, and insert", s.lastID)
	s.commit = openWrite(s.t, s.Pipeline, fmt.Sprintf("INSERT INTO orders (id, item) VALUES (%d, 'late')", s.lastID))
}

func (s *switchStory) purge() {
	s.t.Log("purge")
	s.Server.PurgeLogs(s.t)
	s.purges++
	for id := range s.unseen {
		s.purged[id] = true
	}
}

func (s *switchStory) edit() {
	method := s.anyMethod()
	switch choice := s.random.IntN(12); {
	case choice < 4:
		s.t.Log("the state says", method)
		switchOrdersTo(s.Pipeline, method)
	case choice < 8:
		s.t.Log("the catalog says", method)
		s.Select("orders", method, "")
	case choice == 8:
		s.t.Log("resync")
		s.EditState("orders", harness.Bookmark{"resync": true})
	}
}

// sync runs the tap. After a crash the target has loaded some messages beyond the STATE that it saved.
func (s *switchStory) sync(crash bool) {
	tap, left := s.Start(), 1+s.random.IntN(30)
	for ; crash && left > 0; left-- {
		if _, more := tap.Next(); !more {
			crash = false
		}
	}
	if crash {
		state, destination := s.State.Clone(), s.Destination.Clone()
		s.t.Log("crash:", tap.Kill().Stderr)
		s.State, s.Destination = state, destination
		return
	}
	run := tap.Wait()
	s.t.Log(run.Stderr)
	if s.purges > 1 && strings.Contains(run.LastLine(), "second run in a row") {
		s.EditState("orders", harness.Bookmark{"log_file": nil, "log_pos": nil, "gtid": nil})
		run = s.Run()
	}
	run.AssertSucceeded()
}

// judge allows only a row that nothing could have told the tap about, and only under a standing warning.
func (s *switchStory) judge() {
	var excused []oracle.Difference
	for _, difference := range s.Differences(s.Source("orders")) {
		if id, _ := strconv.Atoi(difference.Key); !s.purged[id] {
			s.t.Errorf("%s, though its change could be known", difference)
			continue
		}
		excused = append(excused, difference)
	}
	if len(excused) > 0 {
		s.AssertWarning("orders", "deletes, and changes that did not move the replication key", "verify --repair")
	}
	if s.purges == 0 {
		s.AssertNoWarnings("orders")
	}
}
