package hint

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/table"
)

// Trail leads from the columns at a bookmark to those of the live table. A nil Trail is that of a stream with no hints.
type Trail struct {
	// Revision orders the live shape among the table's others.
	Revision int64

	ids   memo.ColumnIDs
	shape *rows.Shape
	// isWhole is true if messages are sent, and statements tell the whole way. Only then is a change left to the loader.
	isSent, isWhole bool
	// columns holds the live table's, by id.
	columns map[string]*column
}

// column is what is known of one live column's past.
type column struct {
	*table.Column
	// was is its name at the bookmark, or "" if it has been added since.
	was string
	// constant is its value in the rows from before it was added, and filling is that as a record holds it.
	constant *ddl.Constant
	filling  json.RawMessage
	// isCarried is true if the loader can bring its old rows up to date.
	isCarried bool
}

// Trace follows the bookmark's columns through the lineage, which may be nil. isSent is false if the target takes no hints.
func Trace(shape *rows.Shape, b *bookmarks.Bookmark, lineage *ddl.Lineage, isSent bool) *Trail {
	t := &Trail{ids: b.Memo.ColumnIDs, Revision: b.Memo.Revision, shape: shape, isSent: isSent, columns: map[string]*column{}}
	t.isWhole = isSent && lineage != nil && !lineage.HasHoles
	live, names, constants := &shape.Table.Definition, map[string]string{}, map[string]*ddl.Constant{}
	saved := live
	var statements [][]ddl.Change
	if lineage != nil {
		saved, statements = b.Definition, lineage.Changes
	} else if b.Definition != nil {
		saved, statements = b.Definition, [][]ddl.Change{ddl.Compare(b.Definition, live)}
	}
	for _, then := range saved.Columns {
		names[t.ids.Of(then.Name)] = then.Name
	}
	// renamedAway gives, by a name that was given up, the id of the column that had it.
	renamedAway, reusesName := map[string]string{}, false
	for _, changes := range statements {
		for _, change := range changes {
			if change.Effect == ddl.Renamed {
				renamedAway[strings.ToLower(change.Was)] = t.ids.Of(change.Was)
			}
		}
		t.ids = After(t.ids, changes)
		for _, change := range changes {
			if id, wasHeld := renamedAway[strings.ToLower(change.Column)]; wasHeld && change.Effect != ddl.Dropped && id != t.ids.Of(change.Column) {
				reusesName = true
			}
			if change.IsNew {
				constants[t.ids.Of(change.Column)] = change.Constant
			}
		}
	}
	// A SELECT that met a name under its second column sent that one's values for the first. Shape.ChecksNames has such
	// rows sent again, if the list of names shows it.
	if t.isWhole && reusesName && lineage.HidesRename() {
		t.isWhole = false
	}
	if t.Revision == 0 || len(slices.Concat(statements...)) > 0 {
		t.Revision = NextRevision(t.Revision)
	}
	for i, now := range live.Columns {
		id := t.ids.Of(now.Name)
		c := &column{Column: &live.Columns[i], was: names[id], constant: constants[id]}
		// The loader cannot rename what it never got, nor know which rows a filter passes now.
		isFiltered := shape.Filter != nil && table.HasName(shape.Filter.Columns(), now.Name)
		c.isCarried = t.isWhole && c.was != "" && !isFiltered && !table.HasName(b.Delivered.Omitted, c.was)
		t.columns[id] = c
	}
	return t
}

// NextRevision gives a revision above the last.
func NextRevision(last int64) int64 { return max(time.Now().UnixMilli(), last+1) }

// IsSent reports whether the target is given COLUMNS messages.
func (t *Trail) IsSent() bool { return t != nil && t.isSent }

// LiveIDs gives the ids of the live table's columns.
func (t *Trail) LiveIDs() memo.ColumnIDs {
	if t == nil {
		return memo.ColumnIDs{}
	}
	return t.ids
}

// Message gives the COLUMNS message for the live table's SCHEMA.
func (t *Trail) Message(stream string, version int64) *singer.Columns {
	message := &singer.Columns{Stream: stream, Version: version, Revision: t.Revision}
	for _, emitted := range t.shape.Columns {
		id := t.ids.Of(emitted.Name)
		changed := singer.ChangedColumn{Name: emitted.Name, ID: id}
		switch c := t.columns[id]; {
		case c.was == "" && c.filling == nil:
			changed.Default = json.RawMessage("null")
		case c.was == "":
			changed.Default = c.filling
		case c.was != c.Name:
			changed.Was = c.was
		case id == c.Name:
			continue
		}
		message.Changed = append(message.Changed, changed)
	}
	return message
}

// IsRelied reports whether the target's rows are right only if it has carried out the Message.
func (t *Trail) IsRelied() bool {
	return slices.ContainsFunc(t.shape.Columns, func(emitted *table.Column) bool {
		c := t.columns[t.ids.Of(emitted.Name)]
		return c.isCarried && c.was != c.Name
	})
}

// NameToday gives the live name of a column of the bookmark if the loader will rename it, and else the name as it is.
func (t *Trail) NameToday(was string) string {
	for _, c := range t.columns {
		if c.isCarried && c.was == was {
			return c.Name
		}
	}
	return was
}

// Follow takes ids through the changes of one statement. It also gives the changes that the loader does not make up for,
// under the live table's names.
func (t *Trail) Follow(before memo.ColumnIDs, changes []ddl.Change) (after memo.ColumnIDs, rest []ddl.Change) {
	if t == nil {
		return before, changes
	}
	if after = After(before, changes); !t.isWhole {
		return after, changes
	}
	for _, change := range changes {
		c := t.columns[after.Of(change.Column)]
		switch {
		case change.Effect == ddl.Dropped:
		case c == nil:
			continue // A later statement drops it.
		case c.isCarried && t.carries(&change, c):
			continue
		default:
			change.Column = c.Name
		}
		rest = append(rest, change)
	}
	return after, rest
}

func (t *Trail) carries(change *ddl.Change, c *column) bool {
	if change.Effect == ddl.Rewritten && !change.IsNew {
		// The hash of 1.5 is not that of 1.50.
		return change.KeepsMeaning && !slices.Contains(t.shape.Key, c.Column) && t.shape.Conversion(c.Name) == nil
	}
	return change.IsNew || change.KeepsMeaning || change.Effect == ddl.Widened
}

// Leftover serves a sweep, which meets again the statements that an earlier run gave hints for. It gives the changes that
// no hint can have made up for, and the renames of the columns that the sweep itself goes by.
func (t *Trail) Leftover(changes []ddl.Change, isNeeded func(column string) bool) []ddl.Change {
	if !t.IsSent() {
		return changes
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c ddl.Change) bool {
		return c.Effect == ddl.Widened || (c.KeepsMeaning || c.IsNew && c.Constant != nil) && !isNeeded(c.Column) && !isNeeded(c.Was)
	})
}

// Past says how the rows that were logged under a definition, with its ids, answer to the live table.
func (t *Trail) Past(definition *table.Definition, ids memo.ColumnIDs) rows.Past {
	past := rows.Past{Logged: definition, Renamed: definition}
	if t == nil || !t.isWhole || ids.Equal(t.ids) {
		return past
	}
	renamed := *definition
	renamed.Columns, past.Renamed = slices.Clone(definition.Columns), &renamed
	for i, then := range definition.Columns {
		if renamed.Columns[i].Name = ""; t.columns[ids.Of(then.Name)] != nil {
			renamed.Columns[i].Name = t.columns[ids.Of(then.Name)].Name
		}
	}
	for _, c := range t.columns {
		if c.was == "" && (c.constant == nil || !c.constant.IsNull) {
			past.Filled = append(past.Filled, c.Name)
		}
	}
	return past
}

// IsContradictedBy reports whether the log led to other ids than the Message was built on.
func (t *Trail) IsContradictedBy(reached memo.ColumnIDs) bool {
	return t != nil && t.isWhole && !reached.Equal(t.ids)
}
