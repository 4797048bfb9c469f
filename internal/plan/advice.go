package plan

import (
	"fmt"
	"strings"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// advise notes a warning that holds for this run only.
func (p *planner) advise(format string, args ...any) {
	p.work.Advice = append(p.work.Advice, fmt.Sprintf(format, args...))
}

func (p *planner) adviseOnTable() {
	w, b := p.work, &p.work.Bookmark
	if b.Method == spec.LogBased && strings.EqualFold(w.Shape.Table.Engine, "MEMORY") {
		p.advise("a restart of the server empties a MEMORY table, and the log may not show it; " +
			"after one, run `tap-mysql state resync`, or use FULL_TABLE")
	}
	if b.Method == spec.LogBased && len(w.Shape.Key) == 0 && w.Stream.OnKeylessChange != spec.Recopy {
		p.advise("the table has no primary key and no NOT NULL unique index, so the stream is append-only: an update adds a row, " +
			"and a delete removes none; add a key, or name key properties in the catalog, or set on_keyless_change to recopy")
	}
	if b.Method == spec.LogBased && b.SyncedMethod == "" && p.source.FiltersStatements() && p.source.Identity(w.Stream.Table).InnoDB == "" {
		p.advise("binlog_do_db or binlog_ignore_db keeps a TRUNCATE out of the log if its session uses another database; " +
			"grant the user PROCESS, with which the tap notices that of an InnoDB table, or remove the filter")
	}
	p.adviseOnKey()
	p.adviseOnFormulas()
}

// adviseOnFormulas names the virtual columns that no method but FULL_TABLE can keep up with.
func (p *planner) adviseOnFormulas() {
	w, live := p.work, p.work.Shape.Table
	for i := range live.Columns {
		column := &live.Columns[i]
		isVolatile := column.Virtual && live.Computes(column, func(f *table.Formula) bool { return f.Volatile })
		if isVolatile && w.Bookmark.Method != spec.FullTable && (w.Shape.Emits(column.Name) || w.Judge().FiltersBy(column.Name)) {
			p.advise("virtual column %s changes with no write to its row, so what was delivered goes out of date; "+
				"leave it out, or use FULL_TABLE", column.Name)
		}
	}
}
