package plan

import (
	"fmt"
	"slices"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/repkey"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
	"tap-mysql/internal/textfile"
	"tap-mysql/internal/value"
)

// chooseKey takes the configured replication key, else the state's, else a column that the server stamps.
func (p *planner) chooseKey(live *table.Table) error {
	b, name := &p.work.Bookmark, p.work.Stream.ReplicationKey
	if b.Edits.KeyColumn && name != "" && !table.SameName(b.Key.Column, name) && b.Key.Column != "" {
		return fault.Input("replication_key was changed to %q in the state, but the catalog or config names %q; change it there instead",
			b.Key.Column, name)
	}
	if err := p.passOverMaskedKey(); err != nil {
		return err
	}
	if name == "" && (b.Edits.KeyColumn || !b.Delivered.Known || live.Column(b.Key.Column) != nil) {
		name = b.Key.Column
	}
	column := live.Column(name)
	if name != "" && column == nil {
		return fault.Input("the replication key %q is not a column of %s; %s", name, live.Name,
			textfile.Suggest(name, live.Names(), "name one of its columns"))
	}
	if at := slices.IndexFunc(live.Columns, func(c table.Column) bool { return c.OnUpdateNow && !p.columns.IsPrivate(c.Name) }); column == nil && at >= 0 {
		column = &live.Columns[at]
	}
	if column == nil && b.Key.Value != nil && isKeyTyped(b) {
		return fault.Input("replication_key_value is set in the state, but %s has no replication key; "+
			"name its column in replication_key, or set the value to null", live.Name)
	}
	if column == nil {
		step.ForgetKey("").Apply(b)
		return nil
	}
	p.work.Key = repkey.New(column)
	return checkSavedValue(column, b)
}

// passOverMaskedKey keeps a masked column's values out of the bookmark. Only a key that a person named is refused.
func (p *planner) passOverMaskedKey() error {
	b, named := &p.work.Bookmark, p.work.Stream.ReplicationKey
	if named == "" && (b.Edits.KeyColumn || !b.Delivered.Known && b.Peer == nil) {
		named = b.Key.Column
	}
	if named != "" && p.columns.IsPrivate(named) {
		return fault.Input("the replication key %s is masked, or comes from a masked column, and the state would hold its values; "+
			"name another replication key or none, or take the mask off", named)
	}
	if was := b.Key.Column; was != "" && p.columns.IsPrivate(was) {
		step.ForgetKey("").Apply(b)
		b.Key.Lost = "the replication key " + was + " is now masked"
	}
	return nil
}

// isKeyTyped reports whether the key's value comes from a person or another tap.
func isKeyTyped(b *bookmarks.Bookmark) bool { return b.Edits.KeyValue || !b.Delivered.Known }

func checkSavedValue(column *table.Column, b *bookmarks.Bookmark) error {
	lose := func(why string) {
		step.ForgetKey(column.Name).Apply(b)
		b.Key.Lost = why
	}
	if b.Key.Column != "" && !table.SameName(b.Key.Column, column.Name) {
		if b.Edits.KeyValue && b.Key.Value != nil {
			return fault.Input("replication_key_value was edited for %s, but the replication key is now %s; "+
				"set replication_key to %[2]q too, or set the value to null", b.Key.Column, column.Name)
		}
		lose("the replication key changed from " + b.Key.Column + " to " + column.Name)
	}
	b.Key.Column = column.Name
	if b.Key.Value == nil {
		return nil
	}
	_, err := value.TokenOf(column, b.Key.Value)
	switch {
	case err == nil:
	case isKeyTyped(b):
		return fault.Input("replication_key_value does not fit the column %s: %w; correct it, or set it to null", column.Name, err)
	default:
		lose("the saved value no longer fits the type of " + column.Name)
	}
	return nil
}

// chooseMethod settles the method. A stream that cannot use a default that it inherits is copied whole.
func (p *planner) chooseMethod(live *table.Table) error {
	w, b := p.work, &p.work.Bookmark
	asked, isInherited := w.Stream.Method, w.Stream.MethodInherited
	if isInherited && (asked == spec.LogBased && live.IsView || asked == spec.Incremental && w.Key == nil) {
		p.methodReason = "the default " + string(asked) + " does not fit a view or a table with no replication key"
		asked = spec.FullTable
	} else if isInherited && asked == spec.LogBased && baseline.EvadesLog(live) {
		p.methodReason = "the default LOG_BASED does not fit the " + live.Engine + " engine"
		asked = spec.FullTable
	}
	if reason := b.ChooseMethod(asked); reason != "" {
		p.methodReason = reason
	}
	if at := slices.IndexFunc(live.Columns, func(c table.Column) bool { return c.OnUpdateNow }); b.Method == spec.Incremental && w.Key == nil && at >= 0 {
		return fault.Input("INCREMENTAL needs a replication key, and %s cannot serve because it is masked; "+
			"name another column with replication_key, or use LOG_BASED", live.Columns[at].Name)
	}
	if b.Method == spec.Incremental && w.Key == nil {
		return fault.Input("INCREMENTAL needs a replication key, and no column of %s has ON UPDATE CURRENT_TIMESTAMP; "+
			"name one with replication-key in the catalog, or replication_key in the config or the bookmark", live.Name)
	}
	return nil
}

func (p *planner) adviseOnKey() {
	w, b := p.work, &p.work.Bookmark
	if w.Stream.Lookback > 0 && b.Method == spec.Incremental && !w.Key.IsTime() {
		p.advise("lookback_seconds has no effect, because the replication key %s does not hold times", w.Key.Column.Name)
	}
	if w.Key.IsTime() && isKeyTyped(b) && w.Key.Compare(w.Key.Token(b.Key.Value), w.Key.At(w.Clock.Now.Add(time.Second), w.Clock.Zone())) > 0 {
		p.advise("replication_key_value %s is ahead of the source's clock, so key queries skip what is written until then; "+
			"set it back unless that is meant", b.Key.Value)
	}
}

// noteTypedKey remembers that no row need have reached the key's value, and that queries may have started there.
func (p *planner) noteTypedKey() {
	key, b := p.work.Key, &p.work.Bookmark
	if key == nil || !isKeyTyped(b) {
		return
	}
	// Another tap saves the key of the last row that it read, but does not hold a time to the clock.
	b.Memo.IsKeyTyped = b.Key.Value != nil && (b.Peer == nil || key.IsTime())
	step.RaiseFloor(key).Apply(b)
	if b.Edits.KeyColumn {
		b.Memo.Floor = nil
	}
}

// answerSetback lowers a time-valued key that new rows would be stamped below.
func (p *planner) answerSetback() {
	w, b := p.work, &p.work.Bookmark
	if b.Memo.IsKeyTyped {
		return
	}
	was, savedAt := b.Key.Text(), b.SyncedAt
	if b.Memo.QueryBegan.After(savedAt) {
		savedAt = b.Memo.QueryBegan
	}
	setback, lower := w.Key.FindSetback(w.Key.Token(b.Key.Value), savedAt, w.Clock.Now, w.Clock.Zone(), w.Stream.BridgeMargin)
	if setback == repkey.NoSetback {
		return
	}
	step.LowerKey(w.Key, lower).Apply(b)
	if setback == repkey.ZoneSetback {
		p.advise("the server's time zone has moved back since the last sync, so the replication key goes back from %s to %s", was, b.Key.Text())
		return
	}
	b.Warn(fmt.Sprintf("the source's clock went back before %s, so the replication key was set back from %s to %s; "+
		"rows that were stamped earlier still may be missing; %s", drift.FormatTime(w.Clock.Now), was, b.Key.Text(), drift.Remedy))
}
