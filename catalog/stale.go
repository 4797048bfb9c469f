package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// ReadAgainst is Read, with a warning of the tables that the databases have and the catalog does not list. It dials only once
// the catalog has been found good.
func ReadAgainst(ctx context.Context, dial func(context.Context) (*source.Conn, error), data []byte, databases []string, rules Rules) ([]spec.Stream, error) {
	streams, listed, err := readListed(data, rules)
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var existing []source.Listed
	s, err := newSelector(ctx, conn, databases, nil, rules)
	if err == nil {
		existing, err = s.list(ctx, conn)
	}
	if err != nil {
		slog.Debug("cannot look for tables that the catalog does not list", "cause", err)
	}
	warnOfUnlisted(conn.Server(), listed, existing)
	return streams, nil
}

func warnOfUnlisted(server source.Server, listed []table.Name, existing []source.Listed) {
	isListed, exists := map[table.Name]bool{}, map[table.Name]bool{}
	for _, name := range listed {
		isListed[server.Fold(name)] = true
	}
	for _, t := range existing {
		exists[t.Name] = true
	}
	var unlisted []string
	for _, t := range existing {
		if !isListed[server.Fold(t.Name)] && !isHelperAmong(t.Name, exists) {
			unlisted = append(unlisted, t.Name.String())
		}
	}
	if len(unlisted) > 0 {
		slog.Warn("the catalog does not list " + someOf(unlisted) + ", and only what it lists can be synced; " +
			"make it again with --discover (under Meltano, --refresh-catalog), or set include_new_tables")
	}
}

func someOf(names []string) string {
	const mostNamed = 10
	if len(names) <= mostNamed {
		return fmt.Sprintf("%.2000s", strings.Join(names, ", "))
	}
	return fmt.Sprintf("%.2000s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
}

// editedColumns names the selected columns whose schema is not as this tap's discovery wrote it. Other taps' catalogs differ
// anyway, and only this one's gives a column both an inclusion and a type in its metadata.
func (e *entry) editedColumns(stream string, rules Rules) (edited []string) {
	listed, types := e.listedColumns(), map[string]string{}
	for _, m := range e.Metadata {
		if len(m.Breadcrumb) == 2 && m.Metadata.Inclusion != "" && m.Metadata.Datatype != "" {
			types[m.Breadcrumb[1]] = m.Metadata.Datatype
		}
	}
	for _, column := range slices.Sorted(maps.Keys(types)) {
		schema, isDeclared := e.Schema.Properties[column]
		// A schema rule of Meltano's replaces all of a column's schema, its inclusion too.
		isEdited := schema.Inclusion == "" || !rules.convertsColumns && !schema.mayDescribe(types[column])
		if isDeclared && listed[column].isSelected() && isEdited {
			edited = append(edited, stream+"."+column)
		}
	}
	return edited
}

// WithConversions gives the rules for a config whose column options may have changed the types in its catalog.
func (r Rules) WithConversions() Rules {
	r.convertsColumns = true
	return r
}

// mayDescribe reports whether discovery gives a column of the type this schema's type and format, under any value options.
func (s *columnSchema) mayDescribe(datatype string) bool {
	var types columns
	var format string
	_, _ = json.Unmarshal(s.Type, &types), json.Unmarshal(s.Format, &format) // What is absent, or of another shape, stays empty.
	for _, on := range []bool{true, false} {
		column := &table.Column{Type: datatype, Charset: "utf8mb4", Length: 2}
		if on {
			column.Length = 1
		}
		values := spec.Values{Tinyint1AsBoolean: on, DateAsDatetime: on, DecimalAsString: on, JSONAsString: on}
		if own, err := value.Schema(column, value.Options{Values: values}); err != nil || slices.Equal(own.Type, types) && own.Format == format {
			return true
		}
	}
	return false
}

func warnOfEditedColumns(edited []string) {
	if len(edited) > 0 {
		slog.Warn("the catalog's schema of " + someOf(edited) + " has been edited, but the tap takes each column's schema from the server; " +
			"to convert a column, give it streams.STREAM.columns.COLUMN.as or cast it in a view, and remove the edit (under Meltano, the schema rule)")
	}
}
