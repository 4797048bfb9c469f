package catalog

import (
	"maps"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// History is what earlier runs saw of the source. It tells a name that is gone from one that is mistyped.
type History interface {
	// SyncedTables gives, by its name, each stream that has been synced, with its "database.table" or "".
	SyncedTables() map[string]string
	// KnownColumns names the columns that a stream's table is known to have had.
	KnownColumns(stream string) []string
	// KeepKnown asks that a column stay among them once it is gone.
	KeepKnown(stream, column string)
}

// WithHistory gives rules that warn of a name that the history knows, where they would refuse it as a typo.
func (r Rules) WithHistory(history History) Rules {
	r.history = history
	return r
}

const tableIsGone = "the table that it named in earlier runs is gone, renamed or no longer listed; remove it if that is meant"

// pastTables gives the table of each stream that has been synced, which is zero where it is not known.
func (r Rules) pastTables() map[string]table.Name {
	if r.history == nil {
		return nil
	}
	tables := map[string]table.Name{}
	for stream, dotted := range r.history.SyncedTables() {
		tables[stream] = r.splitName(stream, dotted)
	}
	return tables
}

// departedTables gives, in order, the tables of the databases that have been synced and are not among those listed now.
// One whose stream's name has passed to a listed table is left to that.
func (r Rules) departedTables(databases databaseFilter, listed []table.Name) (departed []table.Name) {
	past := r.pastTables()
	for _, name := range listed {
		delete(past, r.aliasesOf(name).name)
	}
	for _, stream := range slices.Sorted(maps.Keys(past)) {
		name := past[stream]
		if name.Table != "" && r.aliasesOf(name).name == stream && databases.passes(name.Database) {
			departed = append(departed, name)
		}
	}
	return departed
}

// splitName cuts at the first dot, unless the stream's name shows that the database's own holds it.
func (r Rules) splitName(stream, dotted string) table.Name {
	for at := range len(dotted) {
		if name := (table.Name{Database: dotted[:at], Table: dotted[at+1:]}); dotted[at] == '.' && r.aliasesOf(name).name == stream {
			return name
		}
	}
	database, rest, _ := strings.Cut(dotted, ".")
	return table.Name{Database: database, Table: rest}
}

// pastStreams gives the names by which the config can mean the streams that have been synced. A name
// from an earlier stream_name_format is none of them, since its table may well be there.
func (r Rules) pastStreams() (streams []aliases) {
	for stream, name := range r.pastTables() {
		if name.Table == "" {
			streams = append(streams, aliases{stream, stream})
		} else {
			streams = append(streams, r.aliasesOf(name))
		}
	}
	return streams
}
