package emit

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/step"
)

// Most loaders hold records back, and some act on a later message first. This file keeps the messages in order for them.

// ErrMustWait says that a stream has a message which the target would take out of order, so that it needs another run.
var ErrMustWait = errors.New("nothing is lost: run the tap again to go on, or use `tap-mysql run`, which need not stop here")

// The two such messages.
var (
	errSchemaMustWait = fmt.Errorf("the table's columns changed during the run, and some targets let older rows "+
		"overwrite newer ones after a second SCHEMA; %w", ErrMustWait)
	errActivationMustWait = fmt.Errorf("the table was copied again, and the target cannot retire the older rows that it still holds; %w", ErrMustWait)
)

// adapted gives the SCHEMA in the form that makes the loader choose the right columns.
func (s *Stream) adapted(schema *singer.Schema) *singer.Schema {
	adapted := *schema
	adapted.Properties, adapted.Split = slices.Clone(schema.Properties), s.output.run.Part.Split
	for i, property := range adapted.Properties {
		adapted.Properties[i].Schema = s.output.run.Target.Columns.Adapt(property.Schema)
	}
	return &adapted
}

// makeRoomForSchema readies the target for a second SCHEMA. It needs the lock.
func (s *Stream) makeRoomForSchema() error {
	if err := s.output.shelf.seal(func(t *tray) bool { return t.feed.Stream == s }); err != nil {
		return err
	}
	run := &s.output.run
	switch handling := run.Target.SecondSchema; {
	case run.HasRunner, handling == profile.InOrder:
		return nil
	case handling == profile.Ignored:
		return errSchemaMustWait
	case !s.hasRecords.Load():
		return nil
	case handling == profile.Overtakes, !run.Follow:
		return errSchemaMustWait
	}
	version, ok := s.harmlessVersion()
	if !ok {
		return errSchemaMustWait
	}
	s.isOrderInDoubt.Store(!run.Target.IsKnown())
	return s.output.writer.ActivateVersion(s.name, version)
}

// harmlessVersion gives a version whose activation retires nothing, as that of a whole copy does. It needs the lock.
func (s *Stream) harmlessVersion() (version int64, ok bool) {
	b := s.feeds[0].Bookmark()
	return b.Version, s.output.run.ActivateVersion && !s.isMerged() && b.Copy == nil && !b.Unversioned
}

// Doubts gives the step that leaves a standing warning if the last SCHEMA relied on the habit of a loader that was not named.
func (s *Stream) Doubts() step.Step {
	if !s.isOrderInDoubt.Swap(false) {
		return step.None()
	}
	return step.WarnUntil(fmt.Sprintf("%sa second SCHEMA was sent at %s, and not every loader takes that in order; "+
		"set target, and if this warning stays, run `tap-mysql state resync`", drift.OrderInDoubt, drift.FormatTime(time.Now())))
}

// checkActivation follows an ACTIVATE_VERSION. If the target may load records of an older version after it, the copy has to
// stay unfinished, so that the next run activates again.
func (f *Feed) checkActivation() error {
	switch run := &f.Stream.output.run; {
	case !f.hasOlderRows.Load():
	case run.ActivationOvertakes():
		return errActivationMustWait
	case !run.Target.IsKnown() && !run.HasRunner:
		f.Tell("rows were sent before this copy, and a loader on the Singer SDK's stock SQL sink, such as target-snowflake, loads them after its " +
			"ACTIVATE_VERSION, so that removed ones stay alive; set target, and if it is such a loader, run `tap-mysql state resync`")
	}
	return nil
}

// Nudge does what the loader's profile knows to make it load the records that it holds. It follows a STATE.
func (o *Output) Nudge() error {
	var announced *Stream
	for _, f := range o.Feeds() {
		if !f.IsAnnounced() {
			continue
		}
		announced = f.Stream
		if err := f.Stream.nudge(); err != nil {
			return err
		}
	}
	if announced != nil && o.run.Target.FlushesBy(profile.ByEmptyBatch) {
		if err := o.writer.EmptyBatch(announced.name); err != nil {
			return err
		}
	}
	return o.Flush()
}

func (s *Stream) nudge() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	target := &s.output.run.Target
	if target.FlushesBy(profile.BySchema) && s.isUnflushed.Swap(false) {
		return s.output.writer.Schema(s.adapted(s.schema))
	}
	if version, ok := s.harmlessVersion(); ok && target.FlushesBy(profile.ByActivation) && s.isUnflushed.Swap(false) {
		return s.output.writer.ActivateVersion(s.name, version)
	}
	return nil
}

// Sibling gives the bookmark of another member that has sent rows to the stream, or nil.
func (f *Feed) Sibling() *bookmarks.Bookmark {
	if !f.Spec.Member.IsSet() || f.Bookmark().Delivered.Known {
		return nil
	}
	f.Stream.mu.Lock()
	defer f.Stream.mu.Unlock()
	f.Stream.output.mu.Lock()
	defer f.Stream.output.mu.Unlock()
	for _, other := range f.Stream.feeds {
		if other.bookmark.Delivered.Known && other.bookmark.Memo.Member.Stream == f.Stream.name {
			return new(other.bookmark)
		}
	}
	return nil
}

// BeginCopy takes the steps that begin a copy, and those that the loader's way with versions calls for.
func (f *Feed) BeginCopy(asBatch bool, steps ...step.Step) {
	run, before := &f.Stream.output.run, f.Bookmark()
	records, deletes := f.Sent()
	f.hasOlderRows.Store(records > deletes && !f.Stream.output.filesTakeAll()) // No loader holds the rows of a file back.
	f.hasBegunCopy.Store(true)
	if asBatch && f.Stream.output.versionsFirstCopies() && !f.Spec.Member.IsSet() {
		steps = append(steps, step.BatchCopy())
	}
	if before.Unversioned && run.ActivateVersion && !f.Spec.Member.IsSet() {
		const sql = "UPDATE %s SET _sdc_deleted_at = CURRENT_TIMESTAMP WHERE _sdc_table_version IS NULL AND _sdc_deleted_at IS NULL;"
		switch names := run.Target.Tables; {
		case run.Target.Activation == profile.Overtakes:
			steps = append(steps, step.Warn(fmt.Sprintf("%ssome came in BATCH files or from elsewhere; once the copy has been loaded, run there: "+sql+
				" Then run `tap-mysql state altered`", drift.RowsUnversioned, names.Quoted(names.Table(f.Stream.name)))))
		case !run.Target.IsKnown() && run.Batch != nil:
			f.Tell(fmt.Sprintf("rows that came in BATCH files have no version, and a loader on the Singer SDK's stock SQL sink never retires them; "+
				"set target, and for such a loader, once this copy has been loaded, run in the destination: "+sql, profile.Presumed().Tables.Table(f.Stream.name)))
		}
	}
	if lake := f.Stream.output.lake; lake != nil {
		// The state may be older than the lake, and the clock may have gone back.
		f.Apply(append(steps, step.RaiseVersion(lake.HighestVersion()+1))...)
		lake.NoteVersion(f.Bookmark().Version)
		return
	}
	f.Apply(steps...)
	if b := f.Bookmark(); asBatch && b.Unversioned && f.CanRetire() && !f.Spec.Member.IsSet() && len(b.Delivered.Key) == 0 {
		f.Tell("the table has no key and its BATCH files have no version, so if this run is killed, the next leaves their rows " +
			"in the target twice; set target, or after a kill empty the destination's table")
	}
}

// HasBegunCopy reports whether a copy has begun in this run.
func (f *Feed) HasBegunCopy() bool { return f.hasBegunCopy.Load() }
