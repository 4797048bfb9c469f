package replay

import (
	"context"
	"errors"
	"fmt"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

// decoding is how the rows of the last table map are read.
type decoding struct {
	tableMap *binlog.TableMap
	// decoder is nil if they cannot be read.
	decoder *rows.Decoder
	// keyCell finds the replication key in them. It is nil if that cannot be had, or cannot be ordered here.
	keyCell *rows.Cell
	// hasDecoded is true once any row has been read with the tracked definition.
	hasDecoded bool

	// past is what the decoder was made from, and lanes are more like it for the backlog.
	past  rows.Past
	lanes []lane
	// isKeyUnique is true if the stream has a key, and an index keeps it unique.
	isKeyUnique bool
}

func (t *Table) setDefinition(definition *table.Definition) {
	t.history.definition, t.decoding = definition, decoding{hasDecoded: t.decoding.hasDecoded}
}

func (t *Table) liveDefinition() *table.Definition { return &t.work.Shape.Table.Definition }

// findDecoder prepares for an event's table map. It leaves no decoder if the rows cannot be read.
func (t *Table) findDecoder(ctx context.Context, event *binlog.Event) error {
	tableMap := event.Rows.Map
	if t.decoding.tableMap == tableMap {
		return nil
	}
	t.setDefinition(t.history.definition)
	if t.history.definition == nil {
		if err := t.recoverDefinition(ctx, event); err != nil || t.history.definition == nil {
			return err
		}
	}
	shape, past := t.work.Shape, t.past(event)
	decoder, err := shape.DecoderOf(past, tableMap)
	if err != nil {
		if mayFit, err := t.answerMisfit(ctx, err, event); err != nil {
			return err
		} else if mayFit {
			return t.findDecoder(ctx, event)
		}
	}
	t.decoding.past, t.decoding.isKeyUnique = past, len(shape.Key) > 0 && shape.Key.IsUniqueIn(shape.Table)
	if t.decoding.tableMap, t.decoding.decoder = tableMap, decoder; decoder != nil && t.work.Key.IsOrdered() {
		t.decoding.keyCell = decoder.Cell(t.work.Key.Column)
	}
	return nil
}

// answerMisfit gives up a definition that a table map contradicts. It reports whether another is worth trying.
func (t *Table) answerMisfit(ctx context.Context, cause error, event *binlog.Event) (mayFit bool, err error) {
	if t.stage == live || t.work.IsGone || t.history.definition == t.liveDefinition() {
		return false, t.reportMisfit(cause, event)
	}
	isSettled, err := t.isSettled(ctx, event)
	if err != nil {
		return false, err
	}
	if isSettled {
		// Only an ALTER that was not logged lies between the two definitions.
		t.decoding.hasDecoded = true
		return true, t.adoptLiveDefinition(ctx)
	}
	t.setDefinition(nil)
	return true, t.reportMisfit(cause, event)
}

func (t *Table) reportMisfit(cause error, event *binlog.Event) error {
	if t.stage == live {
		return errors.Join(fault.ErrTableChanged, cause)
	}
	return t.answer(drift.SchemaChange, fmt.Sprintf("the log holds rows that do not fit the table's columns of that time (%v), "+
		"as after an ALTER that was not logged", cause), event.Time)
}

const unknownColumns = "the table was altered after the position that the log is read from, and its columns at that position are not known"

// recoverDefinition takes the live definition if no statement on the table follows the event.
func (t *Table) recoverDefinition(ctx context.Context, event *binlog.Event) error {
	isSettled, err := t.isSettled(ctx, event)
	switch {
	case err != nil:
		return err
	case isSettled:
		t.setDefinition(t.liveDefinition())
	case t.sweep == nil || !t.sweep.isByTime:
		return t.answer(drift.SchemaChange, unknownColumns, event.Time)
	case !t.sweep.predates(event) && t.stage != deletesOnly:
		t.warnOfUnswept(event.Time, "the table was altered, and the log's older rows cannot be read")
	}
	return nil
}

// isSettled reports whether the event comes with or after the table's last change of columns.
func (t *Table) isSettled(ctx context.Context, event *binlog.Event) (bool, error) {
	last, hasChanged, err := t.lastChange(ctx)
	return !hasChanged || event.Start.Compare(last) >= 0, err
}

// lastChange gives the last statement before the baseline that may have changed the table's columns.
func (t *Table) lastChange(ctx context.Context) (at position.Offset, hasChanged bool, err error) {
	entries, err := t.base.Entries(ctx, t.work.Stream.Table, t.from)
	at, hasChanged = baseline.Journal{t.name: entries}.LastChange(t.name)
	return at, hasChanged, err
}

// reachStart ends the catching up.
func (t *Table) reachStart(ctx context.Context) error {
	if t.work.IsGone {
		t.stage = ended
		return nil
	}
	err := t.adoptLiveDefinition(ctx)
	if err == nil {
		err = t.adoptLiveColumnIDs(t.work.Clock.Now)
	}
	if err == nil && t.stage == catchingUp {
		t.stage = live
	}
	return err
}

// adoptLiveDefinition checks, once no statement on the table is left, that the log's statements led to the table that the server describes.
func (t *Table) adoptLiveDefinition(ctx context.Context) error {
	const unlogged = "the table changed in a way that the log does not show: "
	tracked, today, now := t.history.definition, t.liveDefinition(), t.work.Clock.Now
	t.setDefinition(today)
	switch {
	case t.absence.isAway:
		return t.replace(today, replaced, now)
	case tracked == nil || t.stage == deletesOnly:
		return nil
	}
	// Rows with another number of columns would not have fitted their table map.
	if len(tracked.Columns) == len(today.Columns) || t.decoding.hasDecoded {
		if column := t.work.Judge().Misread(tracked, today); column != "" {
			return t.answer(drift.SchemaChange, unlogged+"its rows may have been misread from column "+column+" on", now)
		}
	}
	changes := t.followColumns(nil, ddl.Compare(tracked, today))
	if err := t.work.ProbeAdded(ctx, t.base.Rows(), changes); err != nil {
		return err
	}
	return t.judgeChanges(changes, unlogged, now)
}
