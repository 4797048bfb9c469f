package pgtable

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"tap-mysql/internal/loader/column"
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

// fitColumns widens and adds columns in one statement, so that the table is rewritten once at most.
func (m *migration) fitColumns(ctx context.Context, properties []property, columns []*storedColumn, misfit *misfit) error {
	var changes, definitions, defaults []string
	for i := range properties {
		f := m.newField(&properties[i], columns[i])
		switch have := f.column.pgType(); {
		case columns[i] == nil:
			definition, err := m.define(ctx, &f)
			if err != nil {
				return err
			}
			definitions, changes = append(definitions, definition), append(changes, "ADD COLUMN "+definition)
			if f.constant != nil {
				// Rows that exist keep the default without being rewritten, and new ones get none.
				defaults = append(defaults, "ALTER COLUMN "+pgclient.Quote(f.column.Name)+" DROP DEFAULT")
			}
		case have.Kind == column.Unknown:
			return fmt.Errorf("the column %s of %s has the type %s, which the loader cannot fill exactly; run ALTER TABLE %s ALTER COLUMN %s TYPE %s",
				f.column.Name, m.name, f.column.typeName, m.name.quoted(), pgclient.Quote(f.column.Name), f.declared.Type)
		default:
			want := column.Join(have, f.declared)
			if misfit != nil && misfit.field == f.name {
				want = misfit.widen(want, f.declared)
			}
			changes = append(changes, m.retype(f.column, want)...)
		}
		m.fields = append(m.fields, f)
	}
	if m.relation == nil {
		if err := m.conn.exec(ctx, "CREATE TABLE "+m.name.quoted()+" ("+strings.Join(definitions, ", ")+")"); err != nil {
			return err
		}
		changes = nil
	}
	if err := m.alter(ctx, changes...); err != nil {
		return err
	}
	return m.alter(ctx, defaults...)
}

// newField pairs a property with its column, which it adds to the layout if it is nil.
func (m *migration) newField(p *property, c *storedColumn) field {
	if c == nil {
		c = &storedColumn{Name: m.layout.freeName(columnName(p.name)), Field: p.name, Aside: m.layout.filledBy(p.name) != nil}
		m.layout.Columns = append(m.layout.Columns, c)
		if p.constant != nil && m.standing >= older {
			c.Added = &addition{Revision: m.schema.Columns.Revision, Default: p.constant, Schema: p.schema}
		}
	}
	if m.standing >= older && !p.own {
		c.ID = p.id
	}
	f := field{name: p.name, origin: p.origin, column: c, declared: column.Declare(p.schema, m.db.settings.HexAsBytes), constant: p.constant}
	if f.constant == nil && c.Added != nil {
		f.constant = c.Added.Default
	}
	if isNull(f.constant) {
		f.constant = nil
	}
	f.declared.ParsesStrings = f.declared.ParsesStrings || c.JSONText && f.declared.MayBeJSONText()
	c.JSONText = f.declared.ParsesStrings && f.declared.MayBeJSONText()
	return f
}

// define gives the SQL for a new column.
func (m *migration) define(ctx context.Context, f *field) (string, error) {
	pgType, clause := f.declared.Type, ""
	if f.constant != nil {
		pgType = (&misfit{value: f.constant}).widen(pgType, f.declared)
		cell, err := column.NewEncoder(pgType, f.declared, column.Options{})(nil, f.constant)
		if err != nil && !m.db.settings.allows(err) {
			return "", fmt.Errorf("in the COLUMNS message, the default of %w", m.valueError(f, pgType, f.constant, err))
		} else if err != nil {
			m.warnings = append(m.warnings, alteredWarning(f.name, err))
		}
		// DDL takes no parameters, so the server quotes the value.
		literal := m.conn.pg.ExecParams(ctx, "SELECT quote_literal($1::text)", [][]byte{append([]byte{}, cell...)},
			[]uint32{pgType.Kind.OID()}, []int16{binaryFormat}, nil).Read()
		if literal.Err != nil {
			return "", literal.Err
		}
		clause = " DEFAULT " + firstCell(literal)
	}
	f.column.typeName = pgType.String()
	if m.relation != nil && !strings.HasPrefix(f.name, "_sdc_") {
		m.notes = append(m.notes, "the column "+f.column.Name+" is added")
	}
	return pgclient.Quote(f.column.Name) + " " + f.column.typeName + clause, nil
}

// retype gives the clause, if one is needed, that changes a column's type.
func (m *migration) retype(c *storedColumn, want column.Type) []string {
	have, name := c.pgType(), pgclient.Quote(c.Name)
	if have == want {
		return nil
	}
	m.notes = append(m.notes, fmt.Sprintf("the column %s is widened from %s to %s", c.Name, have, want))
	c.typeName = want.String()
	return []string{fmt.Sprintf("ALTER COLUMN %s TYPE %s USING %s", name, want, column.Conversion(name, have, want))}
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

// addPredatedFields gives a column's default to the records of a SCHEMA from before the column.
func (m *migration) addPredatedFields() {
	for _, c := range m.layout.Columns {
		if c.Added == nil || isNull(c.Added.Default) || c.pgType().Kind == column.Unknown ||
			slices.ContainsFunc(m.fields, func(f field) bool { return f.column == c }) {
			continue
		}
		m.fields = append(m.fields, field{
			name: c.Field, origin: fromDefault, column: c, constant: c.Added.Default,
			declared: column.Declare(c.Added.Schema, m.db.settings.HexAsBytes),
			// A SCHEMA that is not known to be older may only be narrower, so values that are there stay. A new row
			// still needs the default: a tap that reads its log again gives an old shape a new revision.
			insertOnly: m.standing != older || m.schema.Columns.Revision >= c.Added.Revision,
		})
	}
}
