package streams

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// rule is one of a stream's policies, with the name that the config gives it.
type rule struct {
	option string
	policy spec.Policy
}

func (s *stream) schemaRule() rule    { return rule{"on_schema_change", s.OnSchemaChange} }
func (s *stream) truncateRule() rule  { return rule{"on_truncate", s.OnTruncate} }
func (s *stream) statementRule() rule { return rule{"on_statement_dml", s.OnStatementDML} }

const repairRemedy = "run `tap-mysql verify --repair`, or `tap-mysql state resync`"

// answer applies a rule to a problem that leaves the target's rows out of date.
func (w *work) answer(b *bookmarks.Bookmark, r rule, problem string, at time.Time) error {
	switch {
	case b.Recopy != "" || b.Resync:
	case r.policy == spec.Fail:
		return fmt.Errorf("%s, and %s is fail; run `tap-mysql state resync` to copy the stream again, or set %[2]s to warn to go on", problem, r.option)
	case r.policy == spec.Recopy && !w.tooLarge():
		b.Recopy = problem
	default:
		why := r.option + " is warn"
		if r.policy == spec.Recopy {
			why = "the table has more rows than max_auto_recopy_rows"
		}
		b.Warn(fmt.Sprintf("rows delivered up to %s may be out of date: %s; it was not copied again because %s; %s",
			formatTime(at), problem, why, repairRemedy))
	}
	return nil
}

func (w *work) tooLarge() bool { return w.shape.Table.EstimatedRows > w.MaxAutoRecopyRows }

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// settingsProblem says how the stream's settings have left delivered rows stale, or gives "".
func (w *work) settingsProblem(b *bookmarks.Bookmark) string {
	if !b.Delivered.Known {
		return w.peerProblem(b)
	}
	if key := w.shape.Key.Names(); len(key) != len(b.Delivered.Key) ||
		slices.ContainsFunc(key, func(name string) bool { return !hasName(b.Delivered.Key, name) }) {
		return fmt.Sprintf("the key properties changed from (%s) to (%s)", strings.Join(b.Delivered.Key, ", "), strings.Join(key, ", "))
	}
	for _, column := range w.shape.Columns {
		if hasName(b.Delivered.Omitted, column.Name) {
			return "column " + column.Name + " is newly selected"
		}
	}
	if column := recollated(b.Definition, &w.shape.Table.Definition, w.filtersBy); column != "" {
		return "column " + column + " has another collation, so the row filter may pass other rows"
	}
	return w.optionsProblem(b.Delivered.Values)
}

// recollated names a column that matters, and whose values are now compared by other rules. Else it gives "".
func recollated(before, after *table.Definition, matters func(column string) bool) string {
	if before == nil {
		return ""
	}
	for _, then := range before.Columns {
		if now := after.Column(then.Name); now != nil && now.Collation != then.Collation && matters(then.Name) {
			return now.Name
		}
	}
	return ""
}

func (w *work) optionsProblem(before spec.Values) string {
	if before == w.shape.Values {
		return ""
	}
	for _, column := range w.shape.Columns {
		options := w.shape.Options(column.Name)
		now, _ := value.Schema(column, options) // The SCHEMA has been built, so this cannot fail.
		options.Values = before
		if then, _ := value.Schema(column, options); !reflect.DeepEqual(then, now) {
			return "a value option changed how column " + column.Name + " is written"
		}
	}
	return ""
}

// peerProblem names a column that the Python taps leave out, or give another type.
func (w *work) peerProblem(b *bookmarks.Bookmark) string {
	if b.Peer == nil {
		return ""
	}
	for _, column := range w.shape.Columns {
		switch {
		case slices.Contains([]string{"set", "year", "vector", "uuid", "inet4", "inet6", "geometrycollection"}, column.Type),
			strings.HasSuffix(column.Type, "blob"):
			return fmt.Sprintf("the tap that wrote the bookmark leaves out column %s (%s)", column.Name, column.Type)
		case column.Type == "time", column.Type == "bit" && column.Length > 1,
			column.Type == "tinyint" && column.Length == 1 && slices.Contains(w.shape.Key, column):
			return fmt.Sprintf("the tap that wrote the bookmark gives column %s (%s) another type", column.Name, column.Type)
		}
	}
	// JSON lands in a column of the same type whether or not it is sent as a string.
	return w.optionsProblem(spec.Values{Tinyint1AsBoolean: true, DateAsDatetime: true, JSONAsString: w.shape.Values.JSONAsString})
}

// changesProblem notes changes of columns in the bookmark. It gives the first that leaves delivered rows stale, or "".
func (w *work) changesProblem(b *bookmarks.Bookmark, changes []ddl.Change) (problem string) {
	for _, change := range changes {
		emitted := w.shape.Emits(change.Column)
		switch {
		case change.Effect == ddl.Dropped:
			w.retire(b, change.Column)
		case change.Effect == ddl.Widened && emitted:
			w.advise("column %s became a wider integer; some targets start a new column for it, which `tap-mysql state resync` fills", change.Column)
		case problem != "" || !emitted && !w.filtersBy(change.Column):
		case change.Effect.Stale():
			problem = "column " + change.Column + " " + change.Detail
		case change.Effect == ddl.AddedEmpty && (hasName(b.Delivered.Retired, change.Column) || hasName(b.Delivered.Retired, anyRetired)):
			problem = "column " + change.Column + " may have the name of one that was dropped"
		}
		if change.Effect == ddl.Renamed {
			w.retire(b, change.Was)
		}
	}
	return problem
}

func (w *work) filtersBy(column string) bool {
	return w.shape.Filter != nil && hasName(w.shape.Filter.Columns(), column)
}

// anyRetired stands for all names once too many have been retired to list.
const anyRetired = "*"

func (w *work) retire(b *bookmarks.Bookmark, column string) {
	const mostListed = 64
	if len(b.Delivered.Retired) >= mostListed {
		b.Delivered.Retired = []string{anyRetired}
	}
	b.Delivered.Retired = withName(b.Delivered.Retired, column)
}

// differenceProblem judges the table against the saved definition, for a stream that does not read the log in between.
func (p *pass) differenceProblem(ctx context.Context, w *work, b *bookmarks.Bookmark) (string, error) {
	if b.Definition == nil {
		return "", nil
	}
	changes := ddl.Compare(b.Definition, &w.shape.Table.Definition)
	if w.lineage != nil {
		changes = slices.Concat(w.lineage.changes...)
	}
	var resent []byte
	if b.Copy == nil {
		resent = w.key.token(b.Key.Value)
	}
	if err := p.probeAdded(ctx, w, changes, resent); err != nil {
		return "", err
	}
	return w.changesProblem(b, changes), nil
}

// probeAdded marks the new nullable columns that have values in rows which will not be sent again. Those are
// the rows below a value of the replication key, or all if it is nil.
func (p *pass) probeAdded(ctx context.Context, w *work, changes []ddl.Change, resent []byte) error {
	for i, change := range changes {
		if change.Effect != ddl.AddedEmpty || !w.shape.Emits(change.Column) {
			continue
		}
		conditions := []string{table.Quote(change.Column) + " IS NOT NULL"}
		if resent != nil {
			older, err := keyset.Condition(w.key.column, "<", string(resent))
			if err != nil {
				return err
			}
			conditions = append(conditions, older)
		}
		conn, err := p.Conn(ctx)
		if err != nil {
			return err
		}
		if filled, err := w.shape.Any(ctx, conn, conditions...); err != nil {
			return err
		} else if filled {
			changes[i].Effect, changes[i].Detail = ddl.AddedFilled, "is new, and has values in rows that were already delivered"
		}
	}
	return nil
}

// informOfTables lets a statement be judged with what only the server can tell.
func (v *survey) informOfTables(ctx context.Context, session *ddl.Context) {
	session.Today = func(name table.Name) *table.Table {
		if live := v.tables[name]; live != nil || !v.server.FoldsNames {
			return live
		}
		for asked, live := range v.tables {
			if v.logName(asked) == name {
				return live
			}
		}
		return nil
	}
	session.HoldsRepeatedHour = func(name table.Name, column string) (holds bool) {
		conn, err := v.Conn(ctx)
		if err == nil {
			holds, err = conn.HoldsRepeatedHour(ctx, name, column)
		}
		return holds || err != nil
	}
}

// adviseOnFormulas names the virtual columns that no method but FULL_TABLE can keep up with.
func (w *work) adviseOnFormulas() {
	live := w.shape.Table
	for i := range live.Columns {
		column := &live.Columns[i]
		isVolatile := column.Virtual && live.Computes(column, func(f *table.Formula) bool { return f.Volatile })
		if isVolatile && w.planned.Method != spec.FullTable && (w.shape.Emits(column.Name) || w.filtersBy(column.Name)) {
			w.advise("virtual column %s changes with no write to its row, so what was delivered goes out of date; "+
				"leave it out, or use FULL_TABLE", column.Name)
		}
	}
}

// warnOfUnsteadyColumn answers logged rows that hold a virtual column as the writer's session computed it.
func (f *follower) warnOfUnsteadyColumn() {
	const topic = "unsteady"
	if f.decoder.Unsteady != "" && !f.draining && !slices.Contains(f.reported, topic) {
		f.warn(topic, fmt.Sprintf("rows from the log may differ from a copy in virtual column %s, since the log holds it as the writer computed it "+
			"(say, in its time zone), and the stream has no key to read them by; add a primary key or leave the column out, "+
			"then run `tap-mysql state resync`", f.decoder.Unsteady))
	}
}

// dropsSince lists the columns of an earlier definition that the table no longer has.
func dropsSince(earlier *table.Definition, live *table.Table) (drops []ddl.Change) {
	if earlier == nil {
		return nil
	}
	for _, column := range earlier.Columns {
		if live.Column(column.Name) == nil {
			drops = append(drops, ddl.Change{Column: column.Name, Effect: ddl.Dropped})
		}
	}
	return drops
}
