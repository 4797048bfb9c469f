package pgtable

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/pgclient"
	"tap-mysql/internal/singer"
)

// fitKey gives the table a unique index on the stream's key, in place of that on its former key.
func (m *migration) fitKey(ctx context.Context) error {
	var key []string
	for _, name := range m.schema.Key {
		key = append(key, m.fields[slices.IndexFunc(m.fields, func(f field) bool { return f.name == name })].column.Name)
	}
	former := m.formerKey(key)
	for _, c := range m.layout.Columns {
		c.Key = slices.Contains(key, c.Name)
	}
	if !sameNames(former, key) {
		if err := m.dropKey(ctx, former, key); err != nil {
			return err
		}
	}
	if len(key) == 0 || m.relation.indexOn(key) != nil {
		return nil
	}
	return m.addKey(ctx, key)
}

// formerKey trusts another target's primary key only if the stream fills it. Otherwise a person added it.
func (m *migration) formerKey(key []string) (former []string) {
	for _, c := range m.layout.Columns {
		if c.Key {
			former = append(former, c.Name)
		}
	}
	if !m.takenOver || m.relation.indexOn(key) != nil {
		return former
	}
	for _, index := range m.relation.Indexes {
		if index.Primary && !slices.ContainsFunc(index.Columns, func(name string) bool { return !m.schema.declares(name) }) {
			return index.Columns
		}
	}
	return nil
}

func (m *migration) dropKey(ctx context.Context, former, key []string) error {
	index := m.relation.indexOn(former)
	if index == nil || index.Constraint == "" {
		return nil
	}
	changes := []string{"DROP CONSTRAINT " + pgclient.Quote(index.Constraint)}
	for _, name := range former {
		if slices.Contains([]string{singer.SourceName, singer.SourceDatabase, singer.SourceTable}, name) && !slices.Contains(key, name) {
			return fmt.Errorf("the key of %s has %s and the stream's does not, so its rows could overwrite those of other sources; "+
				"send the stream with that field, or %s", m.name, name, ownTableRemedy(m.stream))
		}
		changes = append(changes, "ALTER COLUMN "+pgclient.Quote(name)+" DROP NOT NULL")
	}
	m.warnings = append(m.warnings, fmt.Sprintf("the key of %s changes from (%s) to (%s)", m.name, strings.Join(former, ", "), strings.Join(key, ", ")))
	return m.alter(ctx, changes...)
}

func (m *migration) addKey(ctx context.Context, key []string) error {
	columns := quoteAll(key)
	results, err := m.conn.queryAll(ctx,
		sql(fmt.Sprintf("SELECT FROM %s WHERE NOT (%s) IS NOT NULL LIMIT 1", m.name.quoted(), columns)),
		sql(fmt.Sprintf("SELECT FROM %s WHERE (%s) IS NOT NULL GROUP BY %[2]s HAVING count(*) > 1 LIMIT 1", m.name.quoted(), columns)))
	if err != nil {
		return err
	}
	if len(results[1].Rows) > 0 {
		if err := m.displace(ctx, columns); err != nil {
			return err
		}
	}
	constraint := "PRIMARY KEY"
	// Rows from before the key's column have none, and stay until a copy retires them.
	if len(results[0].Rows) > 0 || slices.ContainsFunc(m.relation.Indexes, func(index uniqueIndex) bool { return index.Primary }) {
		constraint = "UNIQUE"
	}
	return m.alter(ctx, "ADD "+constraint+" ("+columns+")")
}

// displace keeps one row for each key, a live and recent one if it can, and moves the others out of the table.
func (m *migration) displace(ctx context.Context, columns string) error {
	if m.schema.isMerged() {
		return fmt.Errorf("rows of %s share the stream's new key (%s), and may be another source's; remove them, or %s",
			m.name, columns, ownTableRemedy(m.stream))
	}
	displaced := Name{m.name.Schema, displacedTable}
	results, err := m.conn.queryAll(ctx, lockDefinition(m.name.Schema),
		sql("CREATE TABLE IF NOT EXISTS "+displaced.quoted()+" (name text NOT NULL, displaced_at timestamptz NOT NULL, record jsonb NOT NULL)"),
		sql(fmt.Sprintf(`WITH surplus AS (DELETE FROM %[1]s WHERE (tableoid, ctid) IN (
				SELECT tableoid, ctid FROM (SELECT tableoid, ctid, row_number() OVER (
					PARTITION BY %[2]s ORDER BY %[3]s DESC NULLS FIRST, %[4]s DESC NULLS LAST, ctid DESC) AS place
				FROM %[1]s WHERE (%[2]s) IS NOT NULL) AS ranked WHERE place > 1) RETURNING *)
			INSERT INTO %[5]s SELECT $1, now(), to_jsonb(surplus.*) FROM surplus`,
			m.name.quoted(), columns, deletedAt, tableVersion, displaced.quoted()), m.name.Table))
	if err != nil {
		return err
	}
	m.warnings = append(m.warnings, fmt.Sprintf("%d rows of %s shared the new key with another and were moved to %s; "+
		"unless this run copies the stream, have the tap copy it again", results[2].CommandTag.RowsAffected(), m.name, displaced))
	return nil
}

func (r *relation) indexOn(columns []string) *uniqueIndex {
	var found *uniqueIndex
	for i, index := range r.Indexes {
		if sameNames(index.Columns, columns) && (found == nil || index.Primary) {
			found = &r.Indexes[i]
		}
	}
	return found
}

func sameNames(a, b []string) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(name string) bool { return !slices.Contains(b, name) })
}
