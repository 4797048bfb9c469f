package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// longestName is, in bytes, well above the 64 characters that a server allows.
const longestName = 1024

// Read gives the streams that a catalog selects. It takes the catalogs of this tap, pipelinewise-tap-mysql,
// singer-io's tap-mysql and MeltanoLabs' tap-mysql, and needs no server.
func Read(data []byte, rules Rules) ([]spec.Stream, error) {
	streams, _, err := readListed(data, rules)
	return streams, err
}

// readListed also gives all tables that the catalog lists.
func readListed(data []byte, rules Rules) (streams []spec.Stream, listed []table.Name, err error) {
	wishes, unselected, err := readWishes(data, rules)
	if err != nil {
		return nil, nil, err
	}
	if len(wishes) == 0 {
		slog.Warn(`the catalog selects no stream; set "selected": true in a stream's metadata, or use "meltano select"`)
	}
	listed = slices.Clone(unselected)
	for i := range wishes {
		listed = append(listed, wishes[i].table)
	}
	streams, err = rules.newResolver().resolve(wishes, unselected)
	return streams, listed, err
}

func readWishes(data []byte, rules Rules) (wishes []wish, unselected []table.Name, err error) {
	entries, err := splitEntries(data)
	if err != nil {
		return nil, nil, fault.Input("catalog: %w", err)
	}
	keys := metadataKeys{}
	var edited []string
	for i, raw := range entries {
		e, err := parseEntry(raw, i)
		if err != nil {
			return nil, nil, fault.Input("catalog: %w", err)
		}
		keys.add(raw)
		own := e.ownMetadata()
		name := e.tableName(own)
		if cmp.Or(own.Selected, e.Selected, e.Schema.Selected, own.SelectedByDefault) != on {
			unselected = append(unselected, name)
			continue
		}
		w, err := e.wish(name, own, rules.IncludeNewColumns)
		if err != nil {
			return nil, nil, fault.Input("catalog: %s: %w", e.label(i), err)
		}
		wishes, edited = append(wishes, w), append(edited, e.editedColumns(w.id, rules)...)
	}
	warnOfEditedColumns(edited)
	keys.warnOfMistyped()
	return wishes, unselected, nil
}

// ownMetadata gives the metadata of the stream itself. As in Singer's libraries, the last entry counts.
func (e *entry) ownMetadata() *metadata {
	for i := range slices.Backward(e.Metadata) {
		if len(e.Metadata[i].Breadcrumb) == 0 {
			return &e.Metadata[i].Metadata
		}
	}
	return new(metadata)
}

func (e *entry) tableName(own *metadata) table.Name {
	name := table.Name{Database: cmp.Or(own.Database, own.SchemaName, own.DatabaseName, e.DatabaseName), Table: e.Table}
	if name.Table == "" {
		name.Table = e.Stream
		if rest, ok := strings.CutPrefix(e.ID, name.Database+"-"); ok {
			name.Table = rest
		}
	}
	if database, ok := strings.CutSuffix(e.ID, "-"+name.Table); ok && name.Database == "" {
		name.Database = database
	}
	return name
}

func (e *entry) wish(name table.Name, own *metadata, includeNew bool) (wish, error) {
	if len(name.Database) > longestName || len(name.Table) > longestName {
		return wish{}, errors.New("table_name or the metadata's database-name is longer than any name; make the catalog again with --discover")
	}
	if name.Database == "" || name.Table == "" {
		return wish{}, errors.New("table_name or the metadata's database-name is missing; make the catalog again with --discover")
	}
	for _, m := range e.Metadata {
		// Passing over it could send a column that it was meant to exclude.
		if len(m.Breadcrumb) == 1 || len(m.Breadcrumb) > 1 && m.Breadcrumb[0] != "properties" {
			return wish{}, fmt.Errorf(`the breadcrumb %q names nothing; use [] for the stream or ["properties", COLUMN]`, m.Breadcrumb)
		}
	}
	w := wish{id: cmp.Or(e.ID, streamID(name)), table: name}
	listed := e.listedColumns()
	warnOfUnsupported(w.id, listed)
	w.choose, w.excluded = e.columnChoices(listed, includeNew)

	method := cmp.Or(own.Method, own.ReplicationMethod, e.ReplicationMethod, own.ForcedMethod)
	w.replicationKey = cmp.Or(own.Key, own.ReplicationKey, e.ReplicationKey)
	w.key = firstList(own.ViewKeys, own.Keys, own.KeyProperties, own.TableKeys, e.KeyProperties)
	// In a catalog of the Meltano SDK the entry outranks the metadata, and a key alone asks for INCREMENTAL.
	if own.SchemaName != "" && own.Database == "" {
		method = cmp.Or(e.ReplicationMethod, method)
		w.replicationKey = cmp.Or(e.ReplicationKey, w.replicationKey)
		w.key = firstList(e.KeyProperties, w.key)
		if w.replicationKey != "" {
			w.impliedMethod = spec.Incremental
		}
	}
	if method == "" {
		return w, nil
	}
	var err error
	w.method, err = ParseMethod(method)
	return w, err
}

// ParseMethod reads a replication method in any case. Its error lists the methods.
func ParseMethod(text string) (spec.Method, error) {
	method, ok := spec.ParseMethod(text)
	if !ok {
		return "", fmt.Errorf("%.40q is not a replication method; use FULL_TABLE, INCREMENTAL or LOG_BASED", text)
	}
	return method, nil
}

func firstList(lists ...columns) []string {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}
