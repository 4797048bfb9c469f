package pgtable

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"tap-mysql/internal/pgclient"
)

// migration is one transaction that fits a table to a SCHEMA.
type migration struct {
	*Table
	conn *Conn

	layout *layout
	// relation is nil until the table exists.
	relation  *relation
	takenOver bool
	standing  standing
	fields    []field
	// notes and warnings are logged once the transaction has committed.
	notes, warnings []string
}

// Declare makes or alters the table for the records that follow. It reports false if a COLUMNS message could
// not be carried out, so that the stream must be copied again.
func (t *Table) Declare(ctx context.Context, c *Conn, schema *Schema) (confirmed bool, err error) {
	t.schema = schema
	if t.plan == nil {
		t.split = schema.Split
		if err = t.checkFormerSchemas(ctx, c); err == nil {
			err = t.prepareSchema(ctx, c)
		}
	}
	if err == nil {
		err = t.claim(ctx, c, t.wholeClaim())
	}
	if err == nil {
		confirmed, err = t.migrate(ctx, c, nil)
	}
	return confirmed, c.explain(err)
}

// migrate fits the table to its SCHEMA, and to one value too if misfit is set.
func (t *Table) migrate(ctx context.Context, c *Conn, misfit *misfit) (confirmed bool, err error) {
	m := &migration{Table: t, conn: c}
	results, err := c.queryAll(ctx, sql("BEGIN"), t.fence(t.wholeClaim()), lockDefinition(t.name.quoted()))
	if err == nil && len(results[1].Rows) != len(t.wholeClaim()) {
		err = errClaimLost
	}
	if err == nil {
		err = m.run(ctx, misfit)
	}
	if err := c.finish(ctx, err); err != nil {
		return false, err
	}
	for _, note := range m.notes {
		slog.Info(t.stream + ": " + note)
	}
	for _, warning := range m.warnings {
		t.warnOnce(warning)
	}
	t.layout, t.relation = m.layout, m.relation
	t.plan = t.newPlan(m.fields)
	return m.standing != unplaced, nil
}

func (m *migration) run(ctx context.Context, misfit *misfit) error {
	stored, err := m.open(ctx)
	if err != nil {
		return err
	}
	if m.standing = m.layout.place(m.schema.Columns); m.standing == unplaced {
		m.warnings = append(m.warnings, fmt.Sprintf("the tap has gone back to version %d, but %s holds rows of version %d and the "+
			"source was altered since; columns are filled by name, and the state is not confirmed, so that the tap copies the stream again",
			m.schema.Columns.Version, m.name, m.layout.Version))
	}
	properties := m.schema.properties(m.db.settings.RecordMetadata)
	columns := m.layout.match(properties, m.standing)
	if err := m.renameColumns(ctx, properties, columns); err != nil {
		return err
	}
	if err := m.fitColumns(ctx, properties, columns, misfit); err != nil {
		return err
	}
	if err := m.fitKey(ctx); err != nil {
		return err
	}
	m.addPredatedFields()
	return m.writeLayout(ctx, m.conn, m.layout, stored)
}

// open reads the table and its layout, and gives the layout's stored text.
func (m *migration) open(ctx context.Context) (stored string, err error) {
	if m.layout, stored, err = m.readLayout(ctx, m.conn); err != nil {
		return "", err
	}
	if m.relation, err = m.describe(ctx, m.conn); err != nil {
		return "", err
	}
	_, asked := m.db.settings.Tables[m.stream]
	switch before := m.Table.relation; {
	case before != nil && (m.relation == nil || m.relation.oid != before.oid):
		return "", m.droppedError()
	case m.relation == nil:
		if m.layout != nil {
			m.warnings = append(m.warnings, fmt.Sprintf("%s had been dropped and starts empty; unless this run copies the stream, have the tap copy it again", m.name))
		}
		m.layout = &layout{Stream: m.stream}
		return stored, nil
	case m.layout == nil:
		m.layout, m.takenOver = &layout{}, true
	case m.layout.Stream != m.stream && !asked:
		return "", fmt.Errorf(`%s holds the stream %s; %s, or name %q there if this is the same stream under a new name`,
			m.name, m.layout.Stream, ownTableRemedy(m.stream), m.name.Table)
	}
	m.layout.Stream = m.stream
	m.layout.follow(m.relation)
	if m.takenOver {
		err = m.takeOver(ctx)
	}
	return stored, err
}

func (t *Table) droppedError() error {
	return fmt.Errorf("%s was dropped or replaced during the load; have the tap copy the stream again", t.name)
}

func (m *migration) renameColumns(ctx context.Context, properties []property, columns []*storedColumn) error {
	if m.standing != current {
		return nil
	}
	steps, notes := m.layout.rename(properties, columns)
	m.notes = append(m.notes, notes...)
	for _, step := range steps {
		if err := m.alter(ctx, "RENAME COLUMN "+pgclient.Quote(step.from)+" TO "+pgclient.Quote(step.to)); err != nil {
			return err
		}
	}
	return nil
}

// alter runs an ALTER TABLE, and reads the table again.
func (m *migration) alter(ctx context.Context, clauses ...string) (err error) {
	if len(clauses) > 0 {
		if err := m.conn.exec(ctx, "ALTER TABLE "+m.name.quoted()+" "+strings.Join(clauses, ", ")); err != nil {
			return err
		}
	}
	if len(clauses) > 0 || m.relation == nil {
		m.relation, err = m.describe(ctx, m.conn)
	}
	return err
}
