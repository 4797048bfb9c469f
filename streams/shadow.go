package streams

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
)

// gh-ost and pt-online-schema-change alter an empty shadow of a table, fill it, and swap the two. The
// bookmark keeps only where the shadow was created. At the swap, that span of the log is read again.

func (f *follower) isShadow(name table.Name) bool {
	original, ok := ddl.ShadowOf(name)
	return ok && original == f.table
}

func (f *follower) noteShadow(step *ddl.Step) {
	switch {
	case !f.isShadow(step.Table):
	case step.Kind == ddl.Create || step.Kind == ddl.CreateLike:
		f.shadow = f.tail.reader.Position()
	case step.Kind == ddl.Drop:
		f.shadow = position.Position{}
	}
}

// takeArrival answers a table being renamed to the stream's.
func (f *follower) takeArrival(ctx context.Context, from table.Name, event *binlog.Event) error {
	if !f.isShadow(from) || f.definition == nil || f.shadow.IsZero() {
		return f.replace(nil, event)
	}
	created, err := f.tail.locate(ctx, f.shadow)
	if err != nil {
		return err
	}
	if created.standing != bookmarks.Usable {
		return f.replace(nil, event)
	}
	m := &migration{follower: f, name: from, isKeptInStep: strings.HasSuffix(from.Table, "_gho"), missing: map[string]keyset.Key{}}
	want := func(name table.Name) bool { return name == f.table || name == from }
	err = scanLog(ctx, f.tail.log, created.at, event.Start, want, func(e *binlog.Event) error { return m.take(ctx, e) })
	switch {
	case errors.Is(err, errNotAMigration), err == nil && (m.altered == nil || !m.isKeptInStep):
		return f.replace(nil, event)
	case err != nil:
		return err
	}
	m.warnOfLostRows()
	f.shadow = position.Position{}
	if err := f.takeChanges(f.definition, m.altered, m.changes, event); err != nil || !m.addsUniqueKey {
		return err
	}
	return f.report(f.schemaRule(), "an online schema change added a unique key, and so dropped any rows that broke it", event.Time)
}

var errNotAMigration = errors.New("the table that was swapped in is not a faithful shadow")

// migration is an online schema change, as the log tells it from the shadow's creation to the swap.
type migration struct {
	*follower
	name table.Name
	// altered is the shadow's definition, and changes lead to it from the table's.
	altered       *table.Definition
	changes       []ddl.Change
	addsUniqueKey bool
	// isKeptInStep is true once there is a sign that a tool copied the table's writes to the shadow.
	isKeptInStep bool

	decoders      map[*binlog.TableMap]*rows.Decoder
	before, after binlog.Image
	// missing holds the keys that were inserted into the table, and not yet into the shadow.
	missing map[string]keyset.Key
}

func (m *migration) take(ctx context.Context, event *binlog.Event) error {
	switch event.Kind {
	case binlog.StatementEvent:
		for _, step := range m.tail.parse(ctx, event) {
			if err := m.takeStep(&step); err != nil {
				return err
			}
		}
	case binlog.RowsEvent:
		return m.takeRows(ctx, event)
	case binlog.LostEvent:
		return errNotAMigration
	default:
	}
	return nil
}

func (m *migration) takeStep(step *ddl.Step) (err error) {
	var changes []ddl.Change
	switch {
	case step.Table == m.table && step.Kind == ddl.CreateTrigger:
		m.isKeptInStep = m.isKeptInStep || strings.HasPrefix(step.Name, "pt_osc_")
	case step.Table == m.table && step.Kind != ddl.Rename && step.Kind != ddl.Reindex && !step.IfNotExists:
		return errNotAMigration
	case step.Table != m.name:
	case step.Kind == ddl.CreateLike && step.Other == m.table:
		m.altered = m.definition
	case step.Kind == ddl.Create:
		if m.altered, _, err = step.Apply(nil); err == nil {
			changes = ddl.Compare(m.definition, m.altered)
		}
	case (step.Kind == ddl.Alter || step.Kind == ddl.Reindex) && m.altered != nil:
		m.altered, changes, err = step.Apply(m.altered)
		m.addsUniqueKey = m.addsUniqueKey || step.AddsUniqueKey
	case step.Kind != ddl.CreateTrigger:
		return errNotAMigration
	}
	if err != nil {
		return errNotAMigration
	}
	m.changes = append(m.changes, changes...)
	return nil
}

func (m *migration) takeRows(ctx context.Context, event *binlog.Event) error {
	if len(m.shape.Key) == 0 {
		return nil
	}
	definition, visit := m.definition, m.takeTableChange
	if event.Rows.Map.Name == m.name {
		definition, visit = m.altered, m.takeShadowChange
	}
	decoder := m.decoders[event.Rows.Map]
	if decoder == nil {
		var err error
		if definition == nil {
			return errNotAMigration
		}
		if decoder, err = m.shape.Decoder(definition, event.Rows.Map); err != nil {
			return errNotAMigration
		}
		if len(m.decoders) == 0 || len(m.decoders) > 16 {
			m.decoders = map[*binlog.TableMap]*rows.Decoder{}
		}
		m.decoders[event.Rows.Map] = decoder
	}
	if err := eachChange(event, decoder, &m.before, &m.after, visit); err != nil {
		return err
	}
	return m.limitRereads(ctx)
}

// takeTableChange reads the row again, since the write may never have reached the shadow. That happens
// when the tool runs on another primary, whose RENAME can overtake the write.
func (m *migration) takeTableChange(c *change) error {
	const mostTracked = 100_000
	if !c.isIdentified() {
		return errNotAMigration
	}
	if c.was != filter.Out {
		if err := m.rereadOrDelete(c, c.before, c.was); err != nil {
			return err
		}
		m.forget(c, c.before)
	}
	if c.is == filter.Out {
		return nil
	}
	if key, err := c.decoder.Key(c.after.Cells); err == nil && c.before == nil && len(m.missing) < mostTracked {
		m.missing[key.Identity()] = key
	}
	return m.rereadOrDelete(c, c.after, c.is)
}

func (m *migration) takeShadowChange(c *change) error {
	if len(m.missing) > 0 && c.after != nil && c.decoder.Identifies(c.after) {
		m.forget(c, c.after)
	}
	return nil
}

func (m *migration) forget(c *change, image *binlog.Image) {
	if key, err := c.decoder.Key(image.Cells); err == nil {
		delete(m.missing, key.Identity())
	}
}

func (m *migration) warnOfLostRows() {
	const mostNamed = 20
	if len(m.missing) == 0 {
		return
	}
	var named []string
	for _, identity := range slices.Sorted(maps.Keys(m.missing))[:min(len(m.missing), mostNamed)] {
		named = append(named, m.shape.Key.Describe(m.missing[identity]))
	}
	m.tell(fmt.Sprintf("the source lost %d rows of %s in an online schema change: they were inserted before the swap and never reached %s (%s); "+
		"the target follows this server, so compare it with the other primary", len(m.missing), m.Table, m.name.Table, strings.Join(named, "; ")))
}
