package pgtable

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/loader/column"
	"tap-mysql/internal/pgclient"
	"tap-mysql/internal/singer"
)

// field is a column that the records of a SCHEMA fill.
type field struct {
	name     string
	origin   origin
	column   *storedColumn
	declared column.Declared
	// constant is the JSON for a record that lacks the field, or nil.
	constant   []byte
	insertOnly bool

	// The rest is set by newPlan. label is the name as a record most likely spells it.
	label  string
	pgType column.Type
	encode column.Encoder
	// encodeKey is set for a column of the key.
	encodeKey column.Encoder
}

// plan says how the records of a SCHEMA become rows. It does not change once it is built.
type plan struct {
	fields []field
	// places finds the fields that come from a record.
	places map[string]int
	// key, member, deletedAt and version are places among the fields. member is empty unless the stream is merged.
	key, member        []int
	deletedAt, version int
	// copyable is false if COPY cannot take the cells as they are.
	copyable bool
	// opaqueKey is true if keys that PostgreSQL takes for equal may differ in their bytes.
	opaqueKey bool

	copySQL, insertSQL, deleteSQL string
}

func (t *Table) newPlan(fields []field) *plan {
	p := &plan{fields: fields, places: map[string]int{}, copyable: true}
	for i := range fields {
		f := &fields[i]
		f.pgType = f.column.pgType()
		f.encode = column.NewEncoder(f.pgType, f.declared, column.Options{})
		if f.origin == fromRecord {
			f.label, p.places[f.name] = string(singer.Quote(f.name))+":", i
		}
		p.copyable = p.copyable && !f.pgType.Array
	}
	p.deletedAt, p.version = p.places[deletedAt], p.places[tableVersion]
	for _, name := range t.schema.Key {
		f := &fields[p.places[name]]
		f.encodeKey = column.NewEncoder(f.pgType, f.declared, column.Options{Canonical: true})
		p.key, p.opaqueKey = append(p.key, p.places[name]), p.opaqueKey || f.pgType.Wire() == column.JSONB
	}
	for _, name := range []string{singer.SourceName, singer.SourceDatabase, singer.SourceTable} {
		if at, declared := p.places[name]; declared && t.schema.isMerged() {
			p.member = append(p.member, at)
		}
	}
	p.writeSQL(t.name.quoted(), t.relation.Kind == "p")
	return p
}

func (p *plan) everyField() []int {
	places := make([]int, len(p.fields))
	for i := range places {
		places[i] = i
	}
	return places
}

// staged gives a FROM item that reads fields from one array each, with their names and values in it. Unlike a
// temporary table, arrays leave nothing behind in the server's catalog when batches are small and many.
func (p *plan) staged(places []int) (from string, names, values []string) {
	var arrays []string
	for i, at := range places {
		f := &p.fields[at]
		arrays = append(arrays, fmt.Sprintf("unnest($%d::%s[]) AS c%[1]d", i+1, f.pgType.Wire()))
		names = append(names, pgclient.Quote(f.column.Name))
		values = append(values, f.pgType.FromWire(fmt.Sprintf("staged.c%d", i+1)))
	}
	return "(SELECT " + strings.Join(arrays, ", ") + ") AS staged", names, values
}

func (p *plan) writeSQL(table string, partitioned bool) {
	list := func(items []string) string { return strings.Join(items, ", ") }
	from, names, values := p.staged(p.everyField())
	p.copySQL = fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT binary)", table, list(names))
	p.insertSQL = fmt.Sprintf("INSERT INTO %s AS loaded (%s) SELECT %s FROM %s", table, list(names), list(values), from)
	if len(p.key) == 0 {
		return
	}
	var updates []string
	for i, f := range p.fields {
		if !f.insertOnly && !slices.Contains(p.key, i) {
			updates = append(updates, names[i]+" = excluded."+names[i])
		}
	}
	from, names, values = p.staged(p.key)
	// A row that was inserted has no xmax. A partitioned table does not tell.
	isNew := "xmax = 0"
	if partitioned {
		isNew = "false"
	}
	p.insertSQL = fmt.Sprintf("WITH merged AS (%s ON CONFLICT (%s) DO UPDATE SET %s RETURNING %s AS is_new) SELECT bool_and(is_new) FROM merged",
		p.insertSQL, list(names), list(updates), isNew)
	p.deleteSQL = fmt.Sprintf("DELETE FROM %s AS loaded USING %s WHERE (loaded.%s) = (%s)", table, from, strings.Join(names, ", loaded."), list(values))
}
