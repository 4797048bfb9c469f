package replay

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/rows"
)

// Most rows events are plain: their images alone give their records. Those are gathered into jobs, which other cores encode,
// and the records are taken in the log's order. Anything else first waits for the backlog to be cleared. A job changes
// nothing, so if one of its rows turns out not to be plain, it is dropped and its events are taken one by one.

const (
	// jobBytes is how much of the log makes a job. A larger event than mostJobBytes is not worth its copy.
	jobBytes     = 96 << 10
	mostJobBytes = 1 << 20
	// mostJobs bounds the memory. Beyond it the reading of the log sets the pace.
	mostJobs = 8
	// pauseBytes is how much of a table's log is taken one by one after a job has been dropped for it.
	pauseBytes = 16 << 20
)

var errNotPlain = errors.New("the row needs more than its images")

// backlog is the events that have been read and whose records have not been taken.
type backlog struct {
	// jobs are in the log's order. The last may still be gathering.
	jobs, spare []*job
	made        int
	// failed is why some events were never taken. No bookmark may move after that.
	failed error
}

type job struct {
	// lane picks the job's own decoders.
	lane   int
	events []plainEvent
	images []byte
	// done is nil until the job has been started.
	done chan struct{}

	changes rows.ChangeReader
	draft   emit.Draft
	// keys holds the tokens of the replication keys, and keyEnds where each ends.
	keys    []byte
	keyEnds []int
	// culprit is the table of an event that was not plain, or nil.
	culprit *Table
}

type plainEvent struct {
	table  *Table
	event  binlog.Event
	lane   lane
	writer *emit.Writer
	// sent is true if it gave a row. keysEnd is how many of the job's keys it and the events before it gave.
	sent    bool
	keysEnd int
}

// lane reads a table's rows for one job at a time.
type lane struct {
	decoder *rows.Decoder
	keyCell *rows.Cell
}

// isPlain reports whether takeRows would send each change of the event as the log holds it, as far as that shows
// before its rows are read.
func (t *Table) isPlain(event *binlog.Event) bool {
	d := &t.decoding
	if t.pause > 0 {
		t.pause -= event.Rows.Size() + 1
		return false
	}
	return d.tableMap == event.Rows.Map && d.decoder != nil && d.hasDecoded && d.decoder.Unsteady == "" && d.isKeyUnique &&
		d.tableMap.Name == t.name && d.tableMap.Alike == nil && event.Rows.Size() <= mostJobBytes && !event.Rows.Doubtful &&
		t.sendsChanges() && t.mayShowWhole(filter.In) && !t.doubtsKey() && t.sweep == nil && t.overlap == nil && !t.isLate && !t.hasHad(event) &&
		!t.child.MustReread(event) && !t.empty.NeedsChanges()
}

func (t *Table) sendsChanges() bool { return t.isActive() && t.stage != deletesOnly }

// postpone adds the event to the backlog if it is plain.
func (d *Dispatcher) postpone(ctx context.Context, event *binlog.Event) (isPostponed bool, err error) {
	tables := d.named(event.Rows.Map.Name)
	if len(tables) != 1 || !tables[0].isPlain(event) || !tables[0].writer().MayDraft() {
		return false, nil
	}
	j, err := d.gatheringJob(ctx)
	t := tables[0]
	// Making room may have had events taken one by one, which can change anything.
	if err != nil || !t.isPlain(event) {
		return false, err
	}
	own, err := t.lane(j.lane)
	if err != nil {
		return false, nil //nolint:nilerr // The table's own decoder serves.
	}
	t.losses.hasLived = true
	j.events = append(j.events, plainEvent{table: t, event: *event, lane: own, writer: t.writer()})
	if j.images = j.events[len(j.events)-1].event.Rows.MoveTo(j.images); len(j.images)+bytesPerEntry*len(j.events) >= jobBytes {
		j.done = make(chan struct{})
		go func() {
			defer close(j.done)
			j.encode()
		}()
	}
	return true, nil
}

func (t *Table) lane(number int) (own lane, err error) {
	d := &t.decoding
	for len(d.lanes) <= number {
		d.lanes = append(d.lanes, lane{})
	}
	if d.lanes[number].decoder == nil {
		if own.decoder, err = t.work.Shape.DecoderOf(d.past, d.tableMap); err != nil {
			return own, err
		}
		if d.keyCell != nil {
			own.keyCell = own.decoder.Cell(t.work.Key.Column)
		}
		d.lanes[number] = own
	}
	return d.lanes[number], nil
}

// gatheringJob gives a job that has room, and if need be waits for the oldest.
func (d *Dispatcher) gatheringJob(ctx context.Context) (*job, error) {
	b := &d.backlog
	if last := len(b.jobs) - 1; last >= 0 && b.jobs[last].done == nil {
		return b.jobs[last], nil
	}
	if len(b.jobs) >= min(4*runtime.GOMAXPROCS(0), mostJobs) {
		if err := d.takeJob(ctx); err != nil {
			return nil, err
		}
	}
	if len(b.spare) == 0 {
		b.spare, b.made = append(b.spare, &job{lane: b.made}), b.made+1
	}
	last := len(b.spare) - 1
	b.jobs, b.spare = append(b.jobs, b.spare[last]), b.spare[:last]
	return b.jobs[len(b.jobs)-1], nil
}

// clearBacklog takes the records of all the events that have been read.
func (d *Dispatcher) clearBacklog(ctx context.Context) error {
	for len(d.backlog.jobs) > 0 && d.backlog.failed == nil {
		_ = d.takeJob(ctx) // It is kept in failed.
	}
	return d.backlog.failed
}

func (d *Dispatcher) takeJob(ctx context.Context) error {
	b := &d.backlog
	j := b.jobs[0]
	if j.done == nil {
		j.encode()
	}
	j.wait()
	switch {
	case b.failed != nil:
	case j.culprit == nil && !slices.ContainsFunc(j.events, func(e plainEvent) bool { return !e.table.sendsChanges() }):
		j.noteKeys()
		b.failed = d.buffer.Take(&j.draft)
		b.retire(1)
	default:
		if j.culprit != nil {
			j.culprit.pause = pauseBytes
		}
		b.failed = d.takeOneByOne(ctx)
	}
	return b.failed
}

// takeOneByOne drops every job, since what an event does to its table bears on the later ones.
func (d *Dispatcher) takeOneByOne(ctx context.Context) error {
	b := &d.backlog
	defer b.drop()
	for _, j := range b.jobs {
		j.wait()
		for i := range j.events {
			if err := d.takeRows(ctx, &j.events[i].event); err != nil {
				return err
			}
		}
	}
	return nil
}

// drop forgets the events.
func (b *backlog) drop() { b.retire(len(b.jobs)) }

// retire makes the oldest jobs spare.
func (b *backlog) retire(count int) {
	for _, j := range b.jobs[:count] {
		j.wait()
		j.draft.Clear()
		clear(j.events)
		j.events, j.images, j.keys, j.keyEnds, j.done, j.culprit = j.events[:0], j.images[:0], j.keys[:0], j.keyEnds[:0], nil, nil
	}
	b.spare = append(b.spare, b.jobs[:count]...)
	b.jobs = slices.Delete(b.jobs, 0, count)
}

func (j *job) wait() {
	if j.done != nil {
		<-j.done
	}
}

// encode touches nothing but the job and its lanes.
func (j *job) encode() {
	// Each event is read from a copy, since it may have to be read again.
	var unread binlog.Event
	var e *plainEvent
	write := func(to *emit.Writer) error {
		return j.changes.Each(&unread, e.lane.decoder, func(c *rows.Change) error { return j.encodeChange(e, to, c) })
	}
	for i := range j.events {
		e, unread = &j.events[i], j.events[i].event
		if j.draft.Write(e.writer, write) != nil {
			j.culprit = e.table
			return
		}
		e.keysEnd = len(j.keyEnds)
	}
}

// encodeChange is sendChange where that needs neither the server nor a policy.
func (j *job) encodeChange(e *plainEvent, to *emit.Writer, c *rows.Change) error {
	if c.Was == filter.AskServer || c.Is == filter.AskServer || !c.IsIdentified() || c.Is == filter.In && !c.Decoder.Complete(c.After) {
		return errNotPlain
	}
	if c.Removes() {
		if err := to.Delete(&c.Decoder.Encoder, c.Before.Cells, c.Event.Time); err != nil {
			return err
		}
	}
	if c.Is == filter.Out {
		return nil
	}
	if e.sent = true; e.lane.keyCell != nil {
		if keys, err := e.lane.keyCell.Token(j.keys, c.After.Cells); err == nil && keys != nil {
			j.keys, j.keyEnds = keys, append(j.keyEnds, len(keys))
		}
	}
	return to.Row(&c.Decoder.Encoder, c.After.Cells, operationOf(c))
}

func (j *job) noteKeys() {
	noted, from := 0, 0
	for i := range j.events {
		e := &j.events[i]
		e.table.keys.mayMove = e.table.keys.mayMove || e.sent
		for _, end := range j.keyEnds[noted:e.keysEnd] {
			e.table.noteToken(j.keys[from:end])
			from = end
		}
		noted = e.keysEnd
	}
}
