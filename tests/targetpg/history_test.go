package targetpg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/singer"
)

// This file models a source and a tap that keeps the rules for hints in docs/target-pg.md.

// modelColumn is a column of the source. serial is the model's own name for it, which the tap never sends.
type modelColumn struct {
	serial         int
	name, constant string
	wide           bool
}

// moment is the table after an event of the log.
type moment struct {
	columns []modelColumn
	rows    map[int]map[int]string
	// written is the id of the row that the event wrote or deleted, or 0 for an ALTER.
	written int
}

type history []moment

// grow logs one random write or ALTER. It draws from few names, so that they are often used again.
func (h *history) grow(random *rand.Rand) {
	last := (*h)[len(*h)-1]
	m := moment{columns: slices.Clone(last.columns), rows: maps.Clone(last.rows)}
	name, at := string(rune('a'+random.IntN(5))), random.IntN(len(m.columns))
	holder := slices.IndexFunc(m.columns, func(c modelColumn) bool { return c.name == name })
	switch choice := random.IntN(12); {
	case choice == 0 && holder < 0:
		m.columns = append(m.columns, modelColumn{serial: len(*h) + 100, name: name, constant: []string{"null", fmt.Sprint(random.IntN(100))}[random.IntN(2)]})
	case choice == 1 && len(m.columns) > 2:
		m.columns = slices.Delete(m.columns, at, at+1)
	case choice == 2:
		if holder >= 0 {
			m.columns[holder].name = m.columns[at].name
		}
		m.columns[at].name = name
	case choice == 3:
		m.columns[at].wide = true
	case choice == 4:
		m.written = 1 + random.IntN(30)
		delete(m.rows, m.written)
	default:
		m.written = 1 + random.IntN(30)
		m.rows[m.written] = map[int]string{}
		for _, c := range m.columns {
			m.rows[m.written][c.serial] = fmt.Sprint(random.IntN(1000), map[bool]string{true: ".5"}[c.wide])
		}
	}
	*h = append(*h, m)
}

// modelBookmark is the tap's state.
type modelBookmark struct {
	Position          int
	Version, Revision int64
	// IDs follows the columns at Position, and Used lists every id of the version.
	IDs, Used   []string
	Unconfirmed []string `json:"unconfirmed_hints"`
}

// modelRun writes the messages of one run.
type modelRun struct {
	history history
	clock   *int64
	lines   []string
	b       modelBookmark
	// start is the table in the state that the run began with, and live the one that the last SCHEMA described.
	start, live moment
	ids         map[int]string
	revisions   map[int]int64
}

func (r *modelRun) tick() int64 {
	*r.clock++
	return *r.clock
}

func (r *modelRun) saveState() {
	b := r.b
	b.IDs, b.Revision = nil, r.revisions[b.Position]
	for _, c := range r.history[b.Position].columns {
		b.IDs = append(b.IDs, r.ids[c.serial])
	}
	b.Used = slices.Clone(r.b.Used)
	for serial, id := range r.ids {
		if serial-100 <= b.Position && !slices.Contains(b.Used, id) {
			b.Used = append(b.Used, id)
		}
	}
	value, _ := json.Marshal(b)
	r.lines = append(r.lines, fmt.Sprintf(`{"type":"STATE","value":{"bookmarks":{"t":%s}}}`+"\n", value))
}

// learn reads the log's ALTERs up to a position, and declares the table as it is there.
func (r *modelRun) learn(until int) {
	for at := r.b.Position + 1; at <= until; at++ {
		if r.revisions[at] = r.revisions[at-1]; r.history[at].written == 0 {
			r.revisions[at] = r.tick()
		}
		for _, c := range r.history[at].columns {
			for n := 1; r.ids[c.serial] == ""; n++ {
				if id := strings.TrimSuffix(fmt.Sprint(c.name, "#", n), "#1"); !slices.Contains(r.b.Used, id) && !slices.Contains(slices.Collect(maps.Values(r.ids)), id) {
					r.ids[c.serial] = id
				}
			}
		}
	}
	r.live = r.history[until]
	hint := &singer.Columns{Stream: stream, Version: r.b.Version, Revision: r.revisions[until]}
	var properties []string
	for _, c := range r.live.columns {
		changed := singer.ChangedColumn{Name: c.name, ID: r.ids[c.serial]}
		if at := slices.IndexFunc(r.start.columns, func(old modelColumn) bool { return old.serial == c.serial }); at < 0 {
			changed.Default = json.RawMessage(c.constant)
		} else if was := r.start.columns[at].name; was != c.name {
			changed.Was = was
		}
		if changed.ID != c.name || changed.Default != nil || changed.Was != "" {
			hint.Changed = append(hint.Changed, changed)
		}
		properties = append(properties, c.name, map[bool]string{false: typed(int32s, "int"), true: typed(number, "decimal(12,1)")}[c.wide])
	}
	if hint.Revision != r.b.Revision {
		r.b.Unconfirmed = []string{hint.Receipt()}
	}
	r.lines = append(r.lines, string(hint.Line()), schema(properties...))
}

// send maps a row onto the live columns, and leaves out those that it predates.
func (r *modelRun) send(id int, row map[int]string) {
	fields := fmt.Sprint(`"id":`, id)
	for _, c := range r.live.columns {
		if value, has := row[c.serial]; has {
			fields += fmt.Sprintf(`,%q:%s`, c.name, value)
		}
	}
	if row == nil {
		fields += "," + deleted
	}
	r.lines = append(r.lines, recordOf(stream, r.b.Version, fields))
}

func (r *modelRun) copyTable() {
	end := len(r.history) - 1
	r.b = modelBookmark{Position: end, Version: r.tick(), Revision: r.tick()}
	r.start, r.ids, r.revisions = r.history[end], map[int]string{}, map[int]int64{end: r.b.Revision}
	for _, c := range r.start.columns {
		r.ids[c.serial] = c.name
	}
	r.learn(end)
	for _, id := range slices.Sorted(maps.Keys(r.start.rows)) {
		row := map[int]string{}
		for _, c := range r.start.columns {
			row[c.serial] = cmp.Or(r.start.rows[id][c.serial], c.constant)
		}
		r.send(id, row)
	}
	r.lines = append(r.lines, activate(r.b.Version))
	r.saveState()
}

// readLog goes to the end of the log. Under follow it declares the table again after each ALTER.
func (r *modelRun) readLog(follow bool) {
	r.start, r.ids, r.revisions = r.history[r.b.Position], map[int]string{}, map[int]int64{r.b.Position: r.b.Revision}
	for i, c := range r.start.columns {
		r.ids[c.serial] = r.b.IDs[i]
	}
	r.learn(map[bool]int{false: len(r.history) - 1, true: r.b.Position}[follow])
	for r.saveState(); r.b.Position < len(r.history)-1; r.saveState() {
		next := r.history[r.b.Position+1]
		if next.written != 0 {
			r.send(next.written, next.rows[next.written])
		} else if follow {
			r.learn(r.b.Position + 1)
		}
		r.b.Position++
		r.revisions[r.b.Position] = cmp.Or(r.revisions[r.b.Position], r.revisions[r.b.Position-1])
	}
}

// modelPipeline is the model's tap into the real loader.
type modelPipeline struct {
	*warehouse
	random  *rand.Rand
	history history
	clock   int64
	// states leads to the present one, oldest first.
	states []modelBookmark
	copies int
}

// sync runs the tap once. tamper, if it is set, changes its output on the way.
func (p *modelPipeline) sync(resync bool, tamper func(lines []string) []string) {
	r := &modelRun{history: p.history, clock: &p.clock}
	if len(p.states) > 0 {
		r.b = p.states[len(p.states)-1]
	}
	if resync || r.b.Version == 0 || len(r.b.Unconfirmed) > 0 {
		p.copies++
		r.copyTable()
	} else {
		r.readLog(p.random.IntN(2) == 0)
	}
	if tamper != nil {
		r.lines = tamper(r.lines)
	}
	for line := range strings.Lines(string(p.load(r.lines...).Stdout)) {
		var state struct{ Bookmarks map[string]modelBookmark }
		must(p.t, json.Unmarshal([]byte(line), &state))
		p.states = append(p.states, state.Bookmarks["t"])
	}
}

func (p *modelPipeline) cut(lines []string) []string { return lines[:p.random.IntN(len(lines)+1)] }

func (p *modelPipeline) assertEqual() {
	p.t.Helper()
	live, selected := p.history[len(p.history)-1], "id"
	var want []string
	for _, id := range slices.Sorted(maps.Keys(live.rows)) {
		row := strconv.Itoa(id)
		for _, c := range live.columns {
			row += "|" + strings.TrimPrefix(cmp.Or(live.rows[id][c.serial], c.constant), "null")
		}
		want = append(want, row)
	}
	for _, c := range live.columns {
		selected += ", trim_scale(" + c.name + "::numeric)"
	}
	if p.assertLive(selected, want...); p.t.Failed() {
		p.t.FailNow()
	}
}

// TestHistoriesEndEqual cuts runs short, repeats their messages and goes back to earlier states. In the calm
// histories that must cost no copy. The rough ones also have copies between, and a mapper that skips hints.
// TAP_SOAK_HISTORIES sets the number of each.
func TestHistoriesEndEqual(t *testing.T) {
	t.Parallel()
	count, err := strconv.Atoi(cmp.Or(os.Getenv("TAP_SOAK_HISTORIES"), "2"))
	must(t, err)
	for seed := range 2 * count {
		rough := seed%2 == 1
		t.Run(fmt.Sprint(map[bool]string{false: "calm ", true: "rough "}[rough], seed), func(t *testing.T) {
			t.Parallel()
			p := &modelPipeline{warehouse: newWarehouse(t), random: rand.New(rand.NewPCG(uint64(seed), 0))}
			p.Config["hard_delete"] = seed%4 >= 2
			p.history = history{{columns: []modelColumn{{serial: 1, name: "a"}, {serial: 2, name: "b"}}, rows: map[int]map[int]string{}}}
			p.sync(true, nil)
			for range 6 {
				for range 3 {
					p.disturb(rough)
				}
				if p.sync(false, nil); len(p.states[len(p.states)-1].Unconfirmed) > 0 {
					p.sync(false, nil)
				}
				p.assertEqual()
			}
			if !rough && p.copies != 1 {
				t.Errorf("%d copies, want only the first", p.copies)
			}
		})
	}
}

func (p *modelPipeline) disturb(rough bool) {
	for range p.random.IntN(20) {
		p.history.grow(p.random)
	}
	switch choice := p.random.IntN(7); {
	case choice == 0 && rough:
		p.sync(true, []func([]string) []string{nil, p.cut}[p.random.IntN(2)])
	case choice == 1 && rough:
		p.sync(false, func(lines []string) []string {
			return p.cut(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"type":"COLUMNS"`) }))
		})
	case choice == 2:
		p.sync(false, func(lines []string) []string { return slices.Concat(lines, p.cut(lines)) })
	default:
		p.sync(false, p.cut)
	}
	if p.random.IntN(3) == 0 {
		p.states = p.states[:1+p.random.IntN(len(p.states))]
	}
}
