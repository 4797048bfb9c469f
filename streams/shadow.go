package streams

import (
	"bytes"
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

func (f *follower) noteShadow(step *ddl.Step) {
	switch {
	case !ddl.IsShadowOf(step.Table, f.table):
	case step.Kind == ddl.Create || step.Kind == ddl.CreateLike:
		f.shadow = f.tail.reader.Position()
	case step.Kind == ddl.Drop:
		f.shadow = position.Position{}
	}
}

// takeArrival answers a table being renamed to the stream's.
func (f *follower) takeArrival(ctx context.Context, from table.Name, event *binlog.Event) error {
	if !ddl.IsShadowOf(from, f.table) {
		return f.replace(nil, replaced, event)
	}
	created, err := f.tail.locate(ctx, f.shadow)
	if err != nil {
		return err
	}
	if created.standing != bookmarks.Usable || f.definition == nil {
		return f.replace(nil, "the table was swapped for "+from.Table+", and the tap cannot read the log from where that was created", event)
	}
	m := &migration{follower: f, name: from, missing: map[string]keyset.Key{}}
	want := func(name table.Name) bool { return name == f.table || name == from }
	err = scanLog(ctx, f.tail.log, created.at, event.Start, want, func(e *binlog.Event) error { return m.take(ctx, e) })
	switch {
	case errors.Is(err, errNotAMigration), err == nil && (m.altered == nil || !m.isKeptInStep):
		return f.replace(nil, "the table was swapped for "+from.Table+", which is not known to hold the same rows", event)
	case err != nil:
		return err
	}
	return m.finish(event)
}

var errNotAMigration = errors.New("the table that was swapped in is not a faithful shadow")

// migration is an online schema change, as the log tells it from the shadow's creation to the swap.
type migration struct {
	*follower
	name table.Name
	// altered leads from the table's definition to the shadow's.
	altered *lineage
	// mayDropRows is true if the shadow has a key or a rule that the table's rows may break.
	mayDropRows bool
	// isKeptInStep is true once there is a sign that a tool copied the table's writes to the shadow.
	isKeptInStep bool

	decoders      map[*binlog.TableMap]*rows.Decoder
	before, after binlog.Image
	// missing holds the keys that were inserted into the table, and not yet into the shadow.
	missing map[string]keyset.Key
}

// finish moves the follower to the shadow's definition.
func (m *migration) finish(event *binlog.Event) error {
	altered := m.altered.copiedFrom(m.definition)
	mayDropRows := m.mayDropRows || recollated(m.definition, altered.definition, m.isInUniqueKey) != ""
	m.shadow, m.vacated = position.Position{}, false
	if err := m.takeChanges(altered.definition, slices.Concat(altered.changes...), event); err != nil {
		return err
	}
	if mayDropRows {
		return m.report(m.schemaRule(), "an online schema change added or changed a unique key or another constraint, and so dropped any rows that broke it", event.Time)
	}
	m.warnOfLostRows(event)
	return nil
}

func (m *migration) isInUniqueKey(column string) bool {
	return slices.ContainsFunc(m.shape.Table.Indexes, func(index table.Index) bool { return index.Unique && hasName(index.Columns, column) })
}

func (m *migration) take(ctx context.Context, event *binlog.Event) error {
	switch event.Kind {
	case binlog.StatementEvent:
		for _, step := range m.tail.parse(ctx, event) {
			if err := m.takeStep(&step, event.Statement.Text); err != nil {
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

// takeStep knows gh-ost by the comment in its statements, and pt-online-schema-change by its triggers.
func (m *migration) takeStep(step *ddl.Step, statement []byte) error {
	switch {
	case step.Table == m.table && step.Kind == ddl.CreateTrigger:
		m.isKeptInStep = m.isKeptInStep || strings.HasPrefix(step.Name, "pt_osc_")
		return nil
	case step.Table == m.table && (step.Kind == ddl.Rename || step.Kind == ddl.Drop || step.Kind == ddl.Reindex || step.IfNotExists),
		step.Table != m.table && step.Table != m.name, step.Kind == ddl.CreateTrigger:
		return nil
	case step.Table == m.table:
		return errNotAMigration
	case step.Kind == ddl.CreateLike && step.Other == m.table:
		m.altered = &lineage{definition: m.definition}
	case step.Kind == ddl.Create:
		m.altered = (&lineage{definition: m.definition}).then(step)
	default:
		m.altered = m.altered.then(step)
		m.mayDropRows = m.mayDropRows || step.AddsUniqueKey || step.AddsRule
	}
	if m.altered == nil {
		return errNotAMigration
	}
	m.isKeptInStep = m.isKeptInStep || bytes.Contains(statement, []byte("/* gh-ost */"))
	return nil
}

func (m *migration) takeRows(ctx context.Context, event *binlog.Event) error {
	if len(m.shape.Key) == 0 {
		return nil
	}
	definition, visit := m.definition, func(c *change) error { return m.takeTableChange(ctx, c) }
	if event.Rows.Map.Name == m.name {
		if m.altered == nil {
			return errNotAMigration
		}
		definition, visit = m.altered.definition, m.takeShadowChange
	}
	decoder := m.decoders[event.Rows.Map]
	if decoder == nil {
		var err error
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
func (m *migration) takeTableChange(ctx context.Context, c *change) error {
	const mostTracked = 100_000
	if err := m.settleVerdicts(ctx, c); err != nil {
		return err
	}
	if !c.isIdentified() {
		return errNotAMigration
	}
	isMissing := c.before == nil
	if c.was != filter.Out {
		if err := m.rereadOrDelete(c, c.before, c.was); err != nil {
			return err
		}
		isMissing = m.forget(c, c.before)
	}
	if c.is == filter.Out {
		return nil
	}
	if key, err := c.decoder.Key(c.after.Cells); err == nil && isMissing && len(m.missing) < mostTracked {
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

// forget takes the image's key off the missing ones, and reports whether it was among them.
func (m *migration) forget(c *change, image *binlog.Image) bool {
	key, err := c.decoder.Key(image.Cells)
	if err != nil {
		return false
	}
	_, wasMissing := m.missing[key.Identity()]
	delete(m.missing, key.Identity())
	return wasMissing
}

func (m *migration) warnOfLostRows(swap *binlog.Event) {
	const mostNamed = 20
	if len(m.missing) == 0 {
		return
	}
	var named []string
	for _, identity := range slices.Sorted(maps.Keys(m.missing))[:min(len(m.missing), mostNamed)] {
		named = append(named, m.shape.Key.Describe(m.missing[identity]))
	}
	warning := fmt.Sprintf("the source lost rows of %s in the online schema change at %s: %d were inserted before the swap and never reached %s (%s); "+
		"the target follows this server, so compare it with the other primary",
		m.Table, formatTime(swap.Time), len(m.missing), m.name.Table, strings.Join(named, "; "))
	// A recopy clears standing warnings, and may come in this very run.
	m.tell(warning)
	m.warn(warning, warning)
}
