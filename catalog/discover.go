// Package catalog writes and reads the Singer catalog, and decides which streams and columns a run sends.
package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"tap-mysql/internal/convert"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/textfile"
	"tap-mysql/internal/value"
)

// Meltano reads a discovery in lines of at most 64 KiB, and the full type of an ENUM can be longer.
const longestType = 8000

const (
	automatic   = "automatic"
	available   = "available"
	unsupported = "unsupported"
)

type discoveredStream struct {
	ID       string           `json:"tap_stream_id"`
	Stream   string           `json:"stream"`
	Table    string           `json:"table_name"`
	Schema   discoveredSchema `json:"schema"`
	Metadata []annotation     `json:"metadata"`
}

type discoveredSchema struct {
	Type       string     `json:"type"`
	Properties properties `json:"properties"`
}

type annotation struct {
	Breadcrumb []string `json:"breadcrumb"`
	// Metadata is a tableFacts or a columnFacts.
	Metadata any `json:"metadata"`
}

type tableFacts struct {
	SelectedByDefault bool     `json:"selected-by-default"`
	Database          string   `json:"database-name"`
	RowCount          *int64   `json:"row-count,omitempty"`
	IsView            bool     `json:"is-view"`
	Key               []string `json:"table-key-properties,omitzero"`
}

type columnFacts struct {
	SelectedByDefault bool   `json:"selected-by-default"`
	Inclusion         string `json:"inclusion"`
	FullType          string `json:"sql-datatype"`
	Type              string `json:"datatype"`
}

// Discover writes the catalog of the databases, which may be globs, or of all but the system's when none is named.
func Discover(ctx context.Context, conn *source.Conn, databases []string, values spec.Values, out io.Writer) error {
	return DiscoverConverted(ctx, conn, databases, values, convert.Discovery{}, out)
}

// DiscoverConverted is Discover for a config that gives columns options.
func DiscoverConverted(ctx context.Context, conn *source.Conn, databases []string, values spec.Values, options convert.Discovery, out io.Writer) error {
	tables, err := discoverTables(ctx, conn, databases)
	if err != nil {
		return fmt.Errorf("discovery failed: %w", err)
	}
	names := make([]table.Name, len(tables))
	for i, t := range tables {
		names[i] = t.Name
	}
	if len(tables) == 0 {
		warnOfEmptyDatabases(ctx, conn, databases, nil, Rules{})
	}

	streams := []discoveredStream{}
	owners, isHelper := map[string]table.Name{}, helperTest(names)
	for _, t := range tables {
		if isHelper(t.Name) {
			slog.Info(fmt.Sprintf("%s is left out: it is the working table of an online schema change", t.Name))
			continue
		}
		id := streamID(t.Name)
		if other, taken := owners[id]; taken {
			return fault.Input("%s and %s would both have the stream id %q; leave one database out with filter_dbs",
				other.Quoted(), t.Name.Quoted(), id)
		}
		owners[id] = t.Name
		stream := describe(t, values)
		stream.convert(t, values, options)
		streams = append(streams, stream)
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string][]discoveredStream{"streams": streams})
}

func discoverTables(ctx context.Context, conn *source.Conn, entries []string) ([]*table.Table, error) {
	filter, err := newDatabaseFilter(ctx, conn, entries, Rules{})
	if err != nil {
		return nil, err
	}
	databases, err := filter.expand(ctx, conn)
	if err != nil {
		return nil, err
	}
	return conn.Discover(ctx, databases)
}

func streamID(name table.Name) string { return name.Database + "-" + name.Table }

func helperTest(names []table.Name) func(table.Name) bool {
	exists := make(map[table.Name]bool, len(names))
	for _, name := range names {
		exists[name] = true
	}
	return func(name table.Name) bool { return isHelperAmong(name, exists) }
}

func isHelperAmong(name table.Name, exists map[table.Name]bool) bool {
	return ddl.IsHelperTable(name, func(other table.Name) bool { return exists[other] })
}

func warnOfEmptyDatabases(ctx context.Context, conn *source.Conn, databases []string, found []table.Name, rules Rules) {
	if len(databases) == 0 && len(found) == 0 {
		slog.Warn("the account sees no table; grant it SELECT on the databases to sync")
	}
	filled := map[string]bool{}
	for _, name := range found {
		filled[strings.ToLower(name.Database)] = true
	}
	empty := slices.DeleteFunc(slices.Clone(databases), func(database string) bool { return filled[strings.ToLower(database)] })
	if len(empty) == 0 {
		return
	}
	existing, _ := conn.ListDatabases(ctx) // Only the suggestion depends on it.
	wasSynced := map[string]bool{}
	for _, name := range rules.pastTables() {
		wasSynced[name.Database] = true
	}
	var warned textfile.Complaints
	defer warned.Close("filter_dbs: the account sees no table in %d more databases")
	for _, database := range empty {
		if !warned.Admit() {
			continue
		}
		advice := "check the name, and that SELECT on it is granted"
		if wasSynced[database] {
			advice = "it was synced before, so its tables are gone or the grant of SELECT is"
		} else if nearest := textfile.NearestFunc(database, existing, func(other string) bool { return other != database }); nearest != "" {
			advice = fmt.Sprintf("did you mean %q?", nearest)
		}
		slog.Warn(fmt.Sprintf("filter_dbs: the account sees no table in %.200q; %s", database, advice))
	}
}

func describe(t *table.Table, values spec.Values) discoveredStream {
	facts := tableFacts{Database: t.Name.Database, IsView: t.IsView}
	if !t.IsView {
		facts.RowCount, facts.Key = &t.EstimatedRows, []string{}
		if key := t.Key(); key != nil {
			facts.Key = key.Columns
		}
	}
	stream := discoveredStream{
		ID: streamID(t.Name), Stream: t.Name.Table, Table: t.Name.Table,
		Schema:   discoveredSchema{Type: "object"},
		Metadata: []annotation{{[]string{}, facts}},
	}
	for i := range t.Columns {
		column := &t.Columns[i]
		p := describeColumn(t.Name, column, value.Options{Values: values, InKey: slices.Contains(facts.Key, column.Name)})
		stream.Schema.Properties = append(stream.Schema.Properties, p)
		stream.Metadata = append(stream.Metadata, annotation{[]string{"properties", column.Name}, columnFacts{
			SelectedByDefault: p.Inclusion != unsupported,
			Inclusion:         p.Inclusion,
			FullType:          fmt.Sprintf("%.*s", longestType, strings.ToLower(t.ColumnTypes[i])),
			Type:              column.Type,
		}})
	}
	return stream
}

func describeColumn(owner table.Name, column *table.Column, options value.Options) property {
	schema, err := value.Schema(column, options)
	switch {
	case err != nil:
		slog.Warn(fmt.Sprintf("%s: column %q is marked unsupported and will not be sent: %v", streamID(owner), column.Name, err))
		return property{name: column.Name, Inclusion: unsupported, Reason: err.Error()}
	case options.InKey:
		return property{name: column.Name, Inclusion: automatic, Property: &schema}
	}
	return property{name: column.Name, Inclusion: available, Property: &schema}
}

type property struct {
	name      string
	Inclusion string `json:"inclusion"`
	Reason    string `json:"description,omitempty"`
	*value.Property
}

// properties is a JSON object that keeps the table's column order.
type properties []property

func (ps properties) MarshalJSON() ([]byte, error) {
	object := []byte{'{'}
	for i, p := range ps {
		name, err := json.Marshal(p.name)
		if err != nil {
			return nil, err
		}
		schema, err := json.Marshal(p)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			object = append(object, ',')
		}
		object = fmt.Appendf(object, "%s:%s", name, schema)
	}
	return append(object, '}'), nil
}
