package pgtable

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"tap-mysql/internal/pgclient"
)

// longestName is PostgreSQL's limit, in bytes.
const longestName = 63

// Name is a table's place.
type Name struct{ Schema, Table string }

func (n Name) String() string { return n.Schema + "." + n.Table }

func (n Name) quoted() string { return pgclient.Quote(n.Schema) + "." + pgclient.Quote(n.Table) }

// beside names another table of the same schema, in SQL.
func (n Name) beside(table string) string { return Name{n.Schema, table}.quoted() }

// fitted gives a name that PostgreSQL takes. One that it would refuse or cut ends in a checksum of the whole.
func fitted(name string, reserved ...string) string {
	if name != "" && len(name) <= longestName && !slices.Contains(reserved, name) {
		return name
	}
	return withSuffix(name, fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name))))
}

func withSuffix(name, suffix string) string {
	return strings.ToValidUTF8(name[:min(len(name), longestName-len(suffix))], "") + suffix
}

func columnName(field string) string {
	return fitted(field, "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = pgclient.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// route splits a stream's name at hyphens, as meltanolabs-target-postgres does.
func (s *Settings) route(stream string) Name {
	parts := strings.Split(stream, "-")
	name := Name{"public", parts[len(parts)-1]}
	if len(parts) > 1 {
		name.Schema = parts[len(parts)-2]
	}
	asked := s.Tables[stream]
	return Name{
		fitted(cmp.Or(asked.Schema, s.Schema, name.Schema)),
		fitted(cmp.Or(asked.Table, name.Table), layoutsTable, claimsTable, displacedTable),
	}
}

// Table gives a stream's table, without connecting. It serves one goroutine, and is called once for a stream.
func (db *Database) Table(stream string) (*Table, error) {
	name := db.settings.route(stream)
	if other, taken := db.streams[name]; taken {
		return nil, fmt.Errorf("it would share the table %s with the stream %s; %s", name, other, ownTableRemedy(stream))
	}
	db.streams[name] = stream
	return &Table{db: db, stream: stream, name: name, claimed: map[string]bool{}, reported: map[string]bool{}}, nil
}

func ownTableRemedy(stream string) string {
	return fmt.Sprintf(`give it a table of its own in the config, as "tables": [{"stream": %q, "table": "NAME"}]`, stream)
}

// checkFormerSchemas refuses to start an empty table while the stream's rows lie where another target put them.
func (t *Table) checkFormerSchemas(ctx context.Context, c *Conn) error {
	settings := &t.db.settings
	if _, asked := settings.Tables[t.stream]; asked || settings.Schema != "" {
		return nil
	}
	for _, schema := range settings.FormerSchemas {
		stranded, err := c.queryAll(ctx, recurring(`SELECT bool_and(n.nspname = $2 AND n.nspname <> $1)
			FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname IN ($1, $2) AND c.relname = $3`,
			t.name.Schema, schema, t.name.Table))
		if err != nil {
			return err
		}
		if firstCell(stranded[0]) == "t" {
			return fmt.Errorf("%s does not exist, but %s does, where another target puts this stream; "+
				"set default_target_schema to %q to take that table over, or to %q to start a new one",
				t.name, Name{schema, t.name.Table}, schema, t.name.Schema)
		}
	}
	return nil
}
