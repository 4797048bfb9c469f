package catalog

import (
	"context"
	"slices"
	"strings"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// databaseFilter is the filter_dbs setting. With neither names nor globs it passes all databases but the server's own.
type databaseFilter struct {
	names, globs []string
	server       source.Server
}

// newDatabaseFilter takes an entry for a glob only if no database has that very name, or had when it was synced.
func newDatabaseFilter(ctx context.Context, conn *source.Conn, entries []string, rules Rules) (databaseFilter, error) {
	f := databaseFilter{names: entries, server: conn.Server()}
	if !slices.ContainsFunc(entries, func(entry string) bool { return !isLiteral(entry) }) {
		return f, nil
	}
	existing, err := conn.ListDatabases(ctx)
	isName := map[string]bool{}
	for _, database := range existing {
		isName[f.fold(database)] = true
	}
	for _, name := range rules.pastTables() {
		isName[f.fold(name.Database)] = true
	}
	f.names = nil
	for _, entry := range entries {
		if isLiteral(entry) || isName[f.fold(entry)] {
			f.names = append(f.names, entry)
		} else {
			f.globs = append(f.globs, entry)
		}
	}
	return f, err
}

func (f databaseFilter) fold(database string) string {
	if f.server.FoldsNames {
		return strings.ToLower(database)
	}
	return database
}

func (f databaseFilter) passes(database string) bool {
	if slices.ContainsFunc(f.names, func(name string) bool { return f.fold(name) == f.fold(database) }) {
		return true
	}
	return !source.IsSystemDatabase(database) && (len(f.names)+len(f.globs) == 0 ||
		slices.ContainsFunc(f.globs, func(glob string) bool { return Match(f.fold(glob), f.fold(database)) }))
}

// expand gives the databases that pass now, or nil for all. A glob that matches none stands for itself, so that it finds
// no table and is warned of like a name.
func (f databaseFilter) expand(ctx context.Context, conn *source.Conn) ([]string, error) {
	if len(f.globs) == 0 {
		return f.names, nil
	}
	existing, err := conn.ListDatabases(ctx)
	existing = slices.DeleteFunc(existing, func(database string) bool { return !f.passes(database) })
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.names, existing, f.idleGlobs(existing))))), err
}

// idleGlobs gives the globs that match none of the databases.
func (f databaseFilter) idleGlobs(databases []string) []string {
	return slices.DeleteFunc(slices.Clone(f.globs), func(glob string) bool {
		return slices.ContainsFunc(databases, func(database string) bool { return Match(f.fold(glob), f.fold(database)) })
	})
}

// expectsTablesIn gives the entries to warn of unless a table was found in them. A database that only a glob matches may be empty.
func (f databaseFilter) expectsTablesIn(found []table.Name) []string {
	databases := make([]string, len(found))
	for i, name := range found {
		databases[i] = name.Database
	}
	return slices.Concat(f.names, f.idleGlobs(slices.Compact(databases)))
}
