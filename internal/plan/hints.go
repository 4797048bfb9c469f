package plan

import (
	"context"
	"slices"
	"strings"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/hint"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// sendsColumns reports whether the stream gets COLUMNS messages. The members of a merged stream migrate one by one.
func (p *planner) sendsColumns() bool {
	return p.request.Run.Target.TakesHints && !p.work.Stream.Member.IsSet()
}

// followRenamedKey keeps the replication key's value under its column's new name. A name that has meant two columns is not
// followed, since the bookmark may be planned from again before its definition has passed the rename.
func (p *planner) followRenamedKey(live *table.Table) {
	b := &p.work.Bookmark
	if !p.sendsColumns() || p.lineage == nil || p.lineage.HasHoles || b.Edits.KeyColumn || live.Column(b.Key.Column) != nil {
		return
	}
	if name := hint.NameAfter(b.Key.Column, p.lineage); name != "" && b.Definition.Column(name) == nil {
		b.Key.Column = name
	}
}

// addHints works out what the loader is told of the table's columns. Their ids are kept through runs that tell it nothing.
func (p *planner) addHints(ctx context.Context) error {
	w, b := p.work, &p.work.Bookmark
	if p.request.Run.Target.TakesHints {
		hint.AddSourceTypes(w.Schema, w.Shape)
	}
	w.Shape.ChecksNames = p.sendsColumns()
	if !p.sendsColumns() && b.Memo.Revision == 0 {
		return nil
	}
	if w.Columns = hint.Trace(w.Shape, b, p.lineage, p.sendsColumns()); !p.sendsColumns() || b.Version == 0 {
		return nil
	}
	if err := w.Columns.FindDefaults(ctx, p.source.Rows()); err != nil {
		return err
	}
	b.Delivered.Key = slices.Clone(b.Delivered.Key)
	for i, name := range b.Delivered.Key {
		b.Delivered.Key[i] = w.Columns.NameToday(name)
	}
	w.Schema.Columns = w.Columns.Message(w.Stream.Name, b.Version)
	step.NoteRevision(w.Columns.Revision).Apply(b)
	if w.Columns.IsRelied() {
		step.AwaitHint(w.Schema.Columns.Receipt()).Apply(b)
	}
	return nil
}

// answerUnconfirmedColumns serves a target that passed over a COLUMNS message.
func (p *planner) answerUnconfirmedColumns() error {
	b := &p.work.Bookmark
	if len(b.Memo.Unconfirmed) == 0 || p.work.Stream.Member.IsSet() {
		return nil
	}
	err := p.answer(drift.SchemaChange, "the target did not confirm that it renamed or added a column, as only target-pg does")
	if err == nil {
		step.ForgetUnconfirmedHints().Apply(b)
	}
	return err
}

// excuseJSONAsText spares a copy when target-pg takes over, since it stores a document the same way however that is
// sent. Only a document that is null was delivered as SQL's NULL.
func (p *planner) excuseJSONAsText(ctx context.Context) error {
	shape, delivered := p.work.Shape, &p.work.Bookmark.Delivered
	if !p.request.Run.Target.TakesHints || !shape.Values.JSONAsString || delivered.Values.JSONAsString || !delivered.Known {
		return nil
	}
	var isNull []string
	for _, column := range shape.Columns {
		if column.Type == "json" {
			isNull = append(isNull, "JSON_TYPE("+table.Quote(column.Name)+") = 'NULL'")
		}
	}
	if isNull == nil {
		return nil
	}
	hasNull, err := shape.Any(ctx, p.source.Rows(), "("+strings.Join(isNull, " OR ")+")")
	delivered.Values.JSONAsString = err == nil && !hasNull
	return err
}

// changesSinceBookmark gives those that the loader does not make up for, for a stream that does not read the log in between.
func (p *planner) changesSinceBookmark() (all []ddl.Change) {
	w, b := p.work, &p.work.Bookmark
	if p.lineage == nil {
		return ddl.Compare(b.Definition, &w.Shape.Table.Definition)
	}
	ids := b.Memo.ColumnIDs
	for _, changes := range p.lineage.Changes {
		ids, changes = w.Columns.Follow(ids, changes)
		all = append(all, changes...)
	}
	return all
}

// NoteLiveColumns goes with a step that moves the bookmark's definition to the live one.
func (w *Work) NoteLiveColumns() step.Step { return step.NoteColumnIDs(w.Columns.LiveIDs()) }

// SchemaOfCopy gives the SCHEMA for a new version, in which each column's id is its name again. It is nil if the
// stream has no use for one.
func (w *Work) SchemaOfCopy(version int64) *singer.Schema {
	if !w.Columns.IsSent() {
		return nil
	}
	schema := *w.Schema
	schema.Columns = &singer.Columns{Stream: w.Stream.Name, Version: version, Revision: hint.NextRevision(w.Columns.Revision)}
	return &schema
}
