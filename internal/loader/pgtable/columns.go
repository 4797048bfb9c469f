package pgtable

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/loader/column"
	"tap-mysql/internal/pgclient"
)

// fitColumns widens and adds columns in one statement, so that the table is rewritten once at most.
func (m *migration) fitColumns(ctx context.Context, properties []property, columns []*storedColumn, misfit *misfit) error {
	var changes, definitions, defaults []string
	for i := range properties {
		f := m.newField(&properties[i], columns[i])
		if err := m.settleJSONText(ctx, &f); err != nil {
			return err
		}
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
		// The server names an index by the start of its table's name, and does not see what other sessions are making.
		if _, err := m.conn.queryAll(ctx, lockDefinition(m.name.Schema+withSuffix(m.name.Table, strings.Repeat(".", 16))),
			sql("CREATE TABLE "+m.name.quoted()+" ("+strings.Join(definitions, ", ")+")")); err != nil {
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
	return f
}

// settleJSONText keeps a column from holding documents in some rows and their text in others, as hints come and go.
func (m *migration) settleJSONText(ctx context.Context, f *field) error {
	c, d := f.column, &f.declared
	if !d.MayBeJSONText() {
		c.JSONText = false
		return nil
	}
	if d.ParsesStrings && !c.JSONText && c.typeName == "jsonb" {
		holdsText, err := m.conn.value(ctx, fmt.Sprintf(`SELECT bool_and(jsonb_typeof(value) = 'string')
			FROM (SELECT %[1]s AS value FROM %[2]s WHERE %[1]s <> 'null' LIMIT 100) AS sample`, pgclient.Quote(c.Name), m.name.quoted()))
		if err != nil {
			return err
		}
		d.ParsesStrings = holdsText != "t"
	}
	c.JSONText = c.JSONText || d.ParsesStrings
	d.ParsesStrings = c.JSONText
	return nil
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
