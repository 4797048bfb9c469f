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
	"tap-mysql/internal/value"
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
	err = m.read(ctx, created.at, event)
	switch {
	case errors.Is(err, errNotAMigration):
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
	// overflowed is true if there were too many of them to hold.
	overflowed bool
}

// read goes through the migration's log, and queues the rows that are to be read again.
func (m *migration) read(ctx context.Context, created position.Position, swap *binlog.Event) error {
	if created.Time.IsZero() {
		created.Time = swap.Time
	}
	earlier, err := m.readPrelude(ctx, created, swap)
	if err != nil {
		return err
	}
	want := func(name table.Name) bool { return name == m.table || name == m.name }
	if err := scanLog(ctx, m.tail.log, created, swap.Start, want, func(e *binlog.Event) error { return m.take(ctx, e) }); err != nil {
		return err
	}
	if m.altered == nil || !m.isKeptInStep {
		return errNotAMigration
	}
	return earlier.reread(ctx)
}

// finish moves the follower to the shadow's definition.
func (m *migration) finish(event *binlog.Event) error {
	altered := m.altered.copiedFrom(m.definition)
	mayDropRows := m.mayDropRows || recollated(m.definition, altered.definition, m.isInUniqueKey) != "" ||
		altered.rewrites(m.isInUniqueKey)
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
	switch {
	case len(m.shape.Key) == 0:
		return nil
	case event.Rows.Map.Name == m.table:
		return m.eachTableChange(ctx, event, func(c *change) error {
			m.trackMissing(c)
			return m.rereadChange(c)
		})
	case m.altered == nil:
		return errNotAMigration
	case len(m.missing) == 0:
		return nil
	}
	return m.eachChangeAs(m.altered.definition, event, m.takeShadowChange)
}

func (m *migration) eachTableChange(ctx context.Context, event *binlog.Event, visit func(*change) error) error {
	err := m.eachChangeAs(m.definition, event, func(c *change) error {
		if err := m.settleVerdicts(ctx, c); err != nil {
			return err
		}
		if !c.isIdentified() {
			return errNotAMigration
		}
		return visit(c)
	})
	if err != nil {
		return err
	}
	return m.limitRereads(ctx)
}

func (m *migration) eachChangeAs(definition *table.Definition, event *binlog.Event, visit func(*change) error) error {
	const mostDecoders = 16
	decoder := m.decoders[event.Rows.Map]
	if decoder == nil {
		var err error
		if decoder, err = m.shape.Decoder(definition, event.Rows.Map); err != nil {
			return errNotAMigration
		}
		if m.decoders == nil || len(m.decoders) > mostDecoders {
			m.decoders = map[*binlog.TableMap]*rows.Decoder{}
		}
		m.decoders[event.Rows.Map] = decoder
	}
	err := eachChange(event, decoder, &m.before, &m.after, visit)
	if errors.Is(err, value.ErrMismatch) {
		return errNotAMigration
	}
	return err
}

// rereadChange reads the row again, since the write may never have reached the shadow. That happens
// when the tool runs on another primary, whose RENAME can overtake the write.
func (m *migration) rereadChange(c *change) error {
	if c.was != filter.Out {
		if err := m.rereadOrDelete(c, c.before, c.was); err != nil {
			return err
		}
	}
	if c.is == filter.Out {
		return nil
	}
	return m.rereadOrDelete(c, c.after, c.is)
}

// trackMissing notes an inserted row, and follows it through later changes.
func (m *migration) trackMissing(c *change) {
	const mostTracked = 100_000
	isMissing := c.before == nil || c.was != filter.Out && m.forget(c, c.before)
	if !isMissing || c.is == filter.Out {
		return
	}
	if len(m.missing) >= mostTracked {
		m.overflowed = true
	} else if key, err := c.decoder.Key(c.after.Cells); err == nil {
		m.missing[key.Identity()] = key
	}
}

func (m *migration) takeShadowChange(c *change) error {
	if c.after != nil && c.decoder.Identifies(c.after) {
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
