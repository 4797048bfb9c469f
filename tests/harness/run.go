package harness

import (
	"tap-mysql/tests/oracle"
)

// Run is one sync: all of it once it has ended, and what has been read so far until then.
type Run struct {
	Result
	Messages []oracle.Message
	// States holds the value of each STATE, any of which a later run may start from.
	States []State

	pipeline *Pipeline
	counts   map[string]Counts
}

// Counts is what a run sent for one stream.
type Counts struct {
	// Records counts upserts, those in BATCH files included, and Deletes the rest.
	Records, Deletes              int
	Schemas, Activations, Batches int
}

// Counts returns what was sent for a table.
func (r *Run) Counts(table string) Counts { return r.counts[r.pipeline.Stream(table)] }

// Records returns a table's RECORD messages in order, deletes included.
func (r *Run) Records(table string) []oracle.Record {
	var records []oracle.Record
	for _, m := range r.Messages {
		if m.Type == oracle.TypeRecord && m.Stream == r.pipeline.Stream(table) {
			records = append(records, m.Record)
		}
	}
	return records
}

// AssertSent checks the exact number of upserts and deletes for a table.
func (r *Run) AssertSent(table string, records, deletes int) {
	r.t.Helper()
	if got := r.Counts(table); got.Records != records || got.Deletes != deletes {
		r.t.Errorf("%s: sent %d records and %d deletes, want %d and %d", table, got.Records, got.Deletes, records, deletes)
	}
}

// AssertNoReload checks that a table got no ACTIVATE_VERSION and at most so many upserts.
func (r *Run) AssertNoReload(table string, atMost int) {
	r.t.Helper()
	if got := r.Counts(table); got.Records > atMost || got.Activations > 0 {
		r.t.Errorf("%s: sent %+v, want at most %d records and no activation", table, got, atMost)
	}
}

func (r *Run) count(m oracle.Message, rowsLoaded int) {
	counts := r.counts[m.Stream]
	switch {
	case m.Type == oracle.TypeSchema:
		counts.Schemas++
	case m.Type == oracle.TypeActivateVersion:
		counts.Activations++
	case m.Type == oracle.TypeBatch:
		counts.Batches++
		counts.Records += rowsLoaded
	case m.Record.IsDelete():
		counts.Deletes++
	case m.Type == oracle.TypeRecord:
		counts.Records++
	}
	r.counts[m.Stream] = counts
}
