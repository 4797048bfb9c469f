package pgtable

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"tap-mysql/internal/loader/column"
	"tap-mysql/internal/pgclient"
)

// The loader's own tables, in each schema that it loads.
const (
	layoutsTable   = "_target_pg_tables"
	claimsTable    = "_target_pg_claims"
	displacedTable = "_target_pg_displaced"
)

// formatVersion is the format of a layout that this release writes, and the newest that it reads.
const formatVersion = 1

// layout is what the loader remembers of a table. It holds names and no object ids, so it survives a dump.
type layout struct {
	Stream string `json:"stream"`
	// Version is the highest that the table has seen. The columns' identities belong to it.
	Version  int64           `json:"version"`
	Revision int64           `json:"revision"`
	Columns  []*storedColumn `json:"columns"`
}

type storedColumn struct {
	Name string `json:"name"`
	// Field is the property that fills the column.
	Field string `json:"field"`
	// Aside is true once another column has taken the field.
	Aside bool `json:"aside,omitempty"`
	Key   bool `json:"key,omitempty"`
	// JSONText is true if the field's strings hold JSON documents.
	JSONText bool `json:"json_text,omitempty"`

	ID string `json:"id,omitempty"`
	// Added is set if the column was added within the version.
	Added *addition `json:"added,omitempty"`

	typeName string
}

type addition struct {
	Revision int64 `json:"revision"`
	// Default is the value in older rows, and Schema describes it.
	Default json.RawMessage `json:"default"`
	Schema  json.RawMessage `json:"schema"`
}

func (c *storedColumn) pgType() column.Type { return column.Parse(c.typeName) }

func (l *layout) find(matches func(*storedColumn) bool) *storedColumn {
	if at := slices.IndexFunc(l.Columns, matches); at >= 0 {
		return l.Columns[at]
	}
	return nil
}

func (l *layout) named(name string) *storedColumn {
	return l.find(func(c *storedColumn) bool { return c.Name == name })
}

func (l *layout) filledBy(field string) *storedColumn {
	return l.find(func(c *storedColumn) bool { return c.Field == field && !c.Aside })
}

// freeName numbers a name if a column has it.
func (l *layout) freeName(name string) string {
	free := name
	for n := 2; l.named(free) != nil; n++ {
		free = withSuffix(name, "_"+strconv.Itoa(n))
	}
	return free
}

// enter moves on to a higher version, in which the old identities mean nothing.
func (l *layout) enter(version int64) {
	l.Version = version
	for _, c := range l.Columns {
		c.ID, c.Added = "", nil
	}
}

// relation is a table as the server describes it.
type relation struct {
	Kind    string
	Columns []struct{ Name, Type string }
	// Indexes are the unique ones that can decide a conflict.
	Indexes []uniqueIndex
	// signature changes when a column does.
	signature string
	oid       string
}

type uniqueIndex struct {
	Columns    []string
	Constraint string
	Primary    bool
}

const (
	signatureSQL = `SELECT to_regclass($1)::oid, (SELECT string_agg(concat_ws(' ', attnum, attname, atttypid, atttypmod), ',' ORDER BY attnum)
		FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0)`
	relationSQL = `SELECT json_build_object('kind', relkind,
		'columns', (SELECT json_agg(json_build_object('name', attname, 'type', format_type(atttypid, atttypmod)) ORDER BY attnum)
			FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
		'indexes', (SELECT json_agg(json_build_object('primary', indisprimary,
				'constraint', (SELECT conname FROM pg_constraint WHERE conrelid = c.oid AND conindid = indexrelid AND contype IN ('p', 'u')),
				'columns', (SELECT json_agg(attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (indkey[0:indnkeyatts - 1]))))
			FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL))
		FROM pg_class c WHERE oid = to_regclass($1)`
)

// describe gives nil if the table does not exist.
func (t *Table) describe(ctx context.Context, c *Conn) (*relation, error) {
	results, err := c.queryAll(ctx, recurring(signatureSQL, t.name.quoted()), recurring(relationSQL, t.name.quoted()))
	if err != nil || len(results[1].Rows) == 0 {
		return nil, err
	}
	r := &relation{oid: firstCell(results[0]), signature: string(results[0].Rows[0][1])}
	if err := json.Unmarshal(results[1].Rows[0][0], r); err != nil {
		return nil, err
	}
	if r.Kind != "r" && r.Kind != "p" {
		return nil, fmt.Errorf("%s exists, and is not a table; rename it, or for the stream %s", t.name, ownTableRemedy(t.stream))
	}
	return r, nil
}

// follow brings the layout in line with the table, which a person may have altered.
func (l *layout) follow(r *relation) {
	columns := make([]*storedColumn, len(r.Columns))
	for i, live := range r.Columns {
		if columns[i] = l.named(live.Name); columns[i] == nil {
			columns[i] = &storedColumn{Name: live.Name, Field: live.Name}
		}
		columns[i].typeName = live.Type
	}
	l.Columns = columns
}

// readLayout gives nil if the loader has none for the table, and the layout's text as it is stored.
func (t *Table) readLayout(ctx context.Context, c *Conn) (l *layout, text string, err error) {
	results, err := c.queryAll(ctx, recurring("SELECT format, layout FROM "+t.name.beside(layoutsTable)+" WHERE name = $1", t.name.Table))
	if err != nil || len(results[0].Rows) == 0 {
		return nil, "", err
	}
	row := results[0].Rows[0]
	if format, _ := strconv.Atoi(string(row[0])); format > formatVersion {
		return nil, "", fmt.Errorf("%s was loaded by a newer release, in format %d, and this one reads format %d; upgrade target-pg",
			t.name, format, formatVersion)
	}
	l = new(layout)
	if err := json.Unmarshal(row[1], l); err != nil || slices.Contains(l.Columns, nil) {
		return nil, "", fmt.Errorf("the row for %s in %s is damaged; delete it, and the table is taken over by its columns' names",
			t.name.Table, Name{t.name.Schema, layoutsTable})
	}
	return l, string(row[1]), nil
}

// writeLayout stores a layout, unless it equals the stored text.
func (t *Table) writeLayout(ctx context.Context, c *Conn, l *layout, stored string) error {
	text, err := json.Marshal(l)
	if err != nil || string(text) == stored {
		return err
	}
	return c.exec(ctx, "INSERT INTO "+t.name.beside(layoutsTable)+` (name, format, layout) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET format = excluded.format, layout = excluded.layout`,
		t.name.Table, strconv.Itoa(formatVersion), string(text))
}

// prepareSchema makes the schema and the loader's own tables. It needs no right to make what exists.
func (t *Table) prepareSchema(ctx context.Context, c *Conn) error {
	schema := t.name.Schema
	if _, prepared := t.db.prepared.Load(schema); prepared {
		return nil
	}
	layouts, claims := t.name.beside(layoutsTable), t.name.beside(claimsTable)
	results, err := c.queryAll(ctx, sql("BEGIN"), lockDefinition(schema),
		sql(`SELECT n.oid, (SELECT 1 FROM pg_class WHERE relnamespace = n.oid AND relname = $2), (SELECT 1 FROM pg_class WHERE relnamespace = n.oid AND relname = $3)
			FROM (SELECT) AS one LEFT JOIN pg_namespace n ON nspname = $1`, schema, layoutsTable, claimsTable))
	for i, create := range []string{
		"CREATE SCHEMA IF NOT EXISTS " + pgclient.Quote(schema),
		"CREATE TABLE " + layouts + " (name text PRIMARY KEY, format integer NOT NULL, layout json NOT NULL)",
		"CREATE TABLE " + claims + " (name text, member text, loader integer NOT NULL, PRIMARY KEY (name, member))",
	} {
		if err == nil && results[2].Rows[0][i] == nil {
			err = c.exec(ctx, create)
		}
	}
	if err = c.finish(ctx, err); err == nil {
		t.db.prepared.Store(schema, true)
	}
	return err
}
