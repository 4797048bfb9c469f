package lake

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/typed"
)

// compaction keeps the activations, and the key of each delete. Its files then give the same table with any of the old ones
// beside them.
func (q query) compaction() string {
	const heading = "-- Rewrites the stream's files into a few large ones under _compacted. See \"Compacting\" in the manual's page on lakes.\n"
	if q.view.IsMerged {
		return heading + q.compactionOfMembers()
	}
	return heading + q.copyTo(idOf(q.view), true,
		fmt.Sprintf("%s\nSELECT %s\nFROM kept\nUNION ALL BY NAME SELECT * FROM activations", q.kept(), q.keptValues(q.view)))
}

// compactionOfMembers leaves each row in its layout, since members differ in their keys and types.
func (q query) compactionOfMembers() string {
	var sql strings.Builder
	fmt.Fprintf(&sql, "CREATE OR REPLACE TEMP TABLE wanted AS\n%s\nSELECT %s, _sdc_sequence_key FROM kept\nUNION SELECT %[2]s, _sdc_sequence_key FROM activations;\n\n"+
		"-- To remove a member's rows, put a DELETE FROM wanted here.\n\n", q.kept(), list(q.marks()))
	for i, id := range q.ids() {
		layout := q.layouts[id]
		// A layout from before source_name was set lacks that mark.
		columns := slices.Clone(layout.Columns)
		for _, mark := range q.marks() {
			if layout.Find(mark) < 0 {
				columns = append(columns, q.view.Columns[q.view.Find(mark)])
			}
		}
		// The rows of a split share a sequence key, so that alone does not say which of them have been replaced.
		last := lastOfEach(list(identity(layout.Key)) + ", CASE WHEN _sdc_operation = 'activate' THEN _sdc_sequence_key END")
		sql.WriteString(q.copyTo(id, i == 0, fmt.Sprintf("SELECT %s\nFROM (\n  SELECT * FROM %s AS l\n"+
			"  WHERE EXISTS (SELECT 1 FROM wanted AS a WHERE a._sdc_sequence_key = l._sdc_sequence_key%s)\n  %s\n)",
			q.keptValues(layout), q.union([]string{id}, columns), q.sameMember(), last)))
	}
	return sql.String()
}

// keptValues gives a layout's select list without the values of deleted rows, and of columns that the stream no longer has.
func (q query) keptValues(layout *typed.Layout) string {
	values := make([]string, len(layout.Columns))
	for i, column := range layout.Columns {
		switch name := identifier(column.Name); {
		case q.isOfChange(column.Name), slices.Contains(layout.Key, column.Name), slices.Contains(q.marks(), column.Name):
			values[i] = name
		case q.view.Find(column.Name) < 0:
			values[i] = nullAs(column)
		default:
			values[i] = fmt.Sprintf("CASE WHEN _sdc_operation <> 'delete' THEN %s END AS %[1]s", name)
		}
	}
	return strings.Join(values, ",\n  ")
}

// copyTo gives a statement that writes rows as files of a layout. The first one empties the folder.
func (q query) copyTo(id string, isFirst bool, rows string) string {
	mode := "OVERWRITE_OR_IGNORE"
	if isFirst {
		mode = "OVERWRITE"
	}
	return fmt.Sprintf("COPY (\n%s\n) TO %s\n(FORMAT parquet, COMPRESSION zstd, FILE_SIZE_BYTES '256MB', FILENAME_PATTERN '%s-compacted-{uuid}', %s);\n",
		rows, literal(q.folder+"/_compacted"), id, mode)
}
