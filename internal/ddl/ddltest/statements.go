package ddltest

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

const (
	fewestColumns = 4
	mostColumns   = 12
)

func (w *Workload) createTable() string {
	columns := []string{Key + " INT NOT NULL"}
	for range fewestColumns + 2 {
		columns = append(columns, w.newColumn())
	}
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s)) %s", w.name.Quoted(), strings.Join(columns, ", "), Key,
		w.pick("", "ENGINE=InnoDB", "DEFAULT "+w.pick(encodings...)))
}

// plan gives the statements of the next migration.
func (w *Workload) plan() []string {
	own := w.pick(w.name.Quoted(), table.Quote(w.name.Table))
	switch w.random.IntN(40) {
	case 0:
		return []string{"/* nightly */ TRUNCATE " + w.pick("", "TABLE ") + own}
	case 1:
		return []string{"DROP TABLE " + w.pick("", "IF EXISTS ") + own, w.createTable()}
	case 2:
		away := w.sibling("%s_away")
		return []string{"ALTER TABLE " + own + " RENAME TO " + away, "RENAME TABLE " + away + " TO " + own}
	case 3:
		return w.onlineChange(own)
	case 4:
		index := w.freshName("ix")
		return []string{fmt.Sprintf("CREATE INDEX %s ON %s (%s)", index, own, w.anyColumnName()), "DROP INDEX " + index + " ON " + own}
	case 5:
		return []string{"OPTIMIZE TABLE " + own}
	}
	clauses := []string{w.clause()}
	for w.oneIn(3) {
		clauses = append(clauses, w.clause())
	}
	return []string{w.pick("ALTER TABLE ", "alter table ", "ALTER /* app:1 */ TABLE\n") + own + " " + strings.Join(clauses, ", ")}
}

// onlineChange adds a column the way gh-ost does.
func (w *Workload) onlineChange(own string) []string {
	shadow, old := w.sibling("_%s_gho"), w.sibling("_%s_del")
	columns := strings.Join(w.writableNames(), ", ")
	return []string{
		"CREATE /* gh-ost */ TABLE " + shadow + " LIKE " + own,
		"ALTER /* gh-ost */ TABLE " + shadow + " ADD COLUMN " + w.freshName("c") + " INT",
		fmt.Sprintf("INSERT IGNORE INTO %s (%s) SELECT %[2]s FROM %s", shadow, columns, own),
		fmt.Sprintf("RENAME /* gh-ost */ TABLE %s TO %s, %s TO %[1]s", own, old, shadow),
		"DROP TABLE " + old,
	}
}

func (w *Workload) sibling(format string) string {
	return table.Quote(fmt.Sprintf(format, w.name.Table))
}

func (w *Workload) clause() string {
	column := w.anyColumn()
	name := table.Quote(column.Name)
	switch roll := w.random.IntN(24); {
	case roll < 5 && len(w.live.Columns) < mostColumns:
		return "ADD " + w.pick("", "COLUMN ") + w.onMariaDB("IF NOT EXISTS ") + w.newColumn() + w.place()
	case roll < 8 && len(w.live.Columns) > fewestColumns:
		return "DROP " + w.pick("", "COLUMN ") + w.onMariaDB("IF EXISTS ") + name
	case roll < 16:
		return "MODIFY " + w.pick("", "COLUMN ") + w.onMariaDB("IF EXISTS ") + name + " " + w.redefinition(column) + w.place()
	case roll == 16:
		return "CHANGE " + name + " " + w.pick(name, w.freshName("c")) + " " + w.redefinition(column) + w.place()
	case roll == 17:
		return "RENAME COLUMN " + name + " TO " + w.freshName("c")
	case roll == 18:
		other := w.anyColumn()
		return w.pick(
			fmt.Sprintf("CHANGE %s %s %s, CHANGE %[2]s %[1]s %[4]s", name, table.Quote(other.Name), w.redefinition(column), w.redefinition(other)),
			fmt.Sprintf("DROP %s, ADD %[1]s %s", name, w.withAttributes(w.anyType())))
	case roll == 19:
		return w.pick("CONVERT TO ", "DEFAULT ") + w.pick(encodings...)
	case roll == 20:
		return fmt.Sprintf("ADD %s BIGINT AS (%s * 2) %s", w.freshName("g"), Key, w.pick("VIRTUAL", "STORED"))
	case roll == 21 && (!column.IsPointInTime() || !w.conn.Server().MariaDB): // There it can clear ON UPDATE as well.
		return "ALTER COLUMN " + name + w.pick(" SET DEFAULT NULL", " SET DEFAULT '1'", " DROP DEFAULT")
	default:
		return w.pick("COMMENT = 'it''s; new'", "ENGINE=InnoDB", "ALGORITHM=COPY", "ROW_FORMAT=DYNAMIC", "FORCE",
			"MODIFY "+Key+" "+w.pick("INT", "BIGINT")+" NOT NULL")
	}
}

func (w *Workload) newColumn() string {
	name := w.freshName(w.pick("c", "c", "Mixed", "größe", "with space "))
	return table.Quote(name) + " " + w.withAttributes(w.anyType())
}

func (w *Workload) redefinition(column *table.Column) string {
	if column.Generated {
		return fmt.Sprintf("BIGINT AS (%s + %d) STORED", Key, w.random.IntN(9))
	}
	return w.withAttributes(w.relatedType(column))
}

func (w *Workload) place() string {
	return w.pick("", "", "", " FIRST", " AFTER "+w.anyColumnName())
}

func (w *Workload) onMariaDB(text string) string {
	if w.conn.Server().MariaDB && w.oneIn(3) {
		return text
	}
	return ""
}

// anyColumn gives a column that may be changed, if there is one.
func (w *Workload) anyColumn() *table.Column {
	for {
		column := &w.live.Columns[w.random.IntN(len(w.live.Columns))]
		if !isFixed(*column) || !slices.ContainsFunc(w.live.Columns, func(c table.Column) bool { return !isFixed(c) }) {
			return column
		}
	}
}

func isFixed(column table.Column) bool {
	return slices.Contains([]string{Key, Sequence, generatedKey}, column.Name)
}

func (w *Workload) anyColumnName() string { return table.Quote(w.anyColumn().Name) }

func (w *Workload) writableNames() []string {
	var names []string
	for _, column := range w.live.Columns {
		if !column.Generated {
			names = append(names, table.Quote(column.Name))
		}
	}
	return names
}

// dml gives a write to one of a few keys, so that the table stays small and rows are written more than once.
func (w *Workload) dml() string {
	key := 1 + w.random.IntN(keys)
	if w.oneIn(8) {
		return fmt.Sprintf("DELETE FROM %s WHERE %s = %d", w.name.Quoted(), Key, key)
	}
	assignments := []string{fmt.Sprintf("%s = %d", Key, key)}
	for _, column := range w.live.Columns {
		if column.Name != Key && !column.Generated {
			assignments = append(assignments, table.Quote(column.Name)+" = "+w.value(&column))
		}
	}
	return fmt.Sprintf("INSERT INTO %s SET %s ON DUPLICATE KEY UPDATE %[2]s", w.name.Quoted(), strings.Join(assignments, ", "))
}
