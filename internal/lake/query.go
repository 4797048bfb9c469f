package lake

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tap-mysql/internal/rows"
	"tap-mysql/internal/typed"
)

// query writes a stream's SQL for DuckDB. Each layout is read apart and cast, since DuckDB's own union of files would round a
// value to suit a type that the column no longer has.
type query struct {
	// folder is a path or a URL.
	folder  string
	view    *typed.Layout
	layouts map[string]*typed.Layout
}

func (q query) current() string {
	shown := slices.DeleteFunc(namesOf(q.view.Columns), q.isOfChange)
	return fmt.Sprintf("-- The table as it is now. tap-mysql rewrites this file when the columns change.\n%s\nSELECT %s\nFROM kept WHERE _sdc_operation <> 'delete'\n",
		q.kept(), list(shown))
}

// isOfChange reports whether a column says what became of a row, and is no part of it.
func (q query) isOfChange(name string) bool {
	return name == rows.Operation || name == rows.SequenceKey || name == rows.TableVersion || name == rows.DeletedAt && len(q.view.Key) > 0
}

// ids gives the layouts that are read. What a stream held before it became a merged one, or ceased to be, is not.
func (q query) ids() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(q.layouts)), func(id string) bool { return q.layouts[id].IsMerged != q.view.IsMerged })
}

// marks gives the columns that name a row's member.
func (q query) marks() []string {
	return slices.DeleteFunc(slices.Clone(marks), func(name string) bool { return !q.view.IsMerged || q.view.Find(name) < 0 })
}

// kept gives the WITH clause whose last table has the last change of each key, unless that is retired.
func (q query) kept() string {
	var latest []string
	for _, group := range q.groups() {
		latest = append(latest, q.latestOf(group))
	}
	return fmt.Sprintf(`WITH activations AS MATERIALIZED (
  %s
), latest AS (
  %s
), kept AS (
  SELECT * FROM latest AS l WHERE NOT EXISTS (
    SELECT 1 FROM activations AS a
    WHERE a._sdc_table_version > l._sdc_table_version AND a._sdc_sequence_key > l._sdc_sequence_key%s)
  AND %s
)`, q.activations(), strings.Join(latest, "\n  UNION ALL\n  "), q.sameMember(), q.guard())
}

// sameMember gives the conditions, each after an AND, that the rows a and l are of one member.
func (q query) sameMember() string {
	var conditions strings.Builder
	for _, mark := range q.marks() {
		fmt.Fprintf(&conditions, "\n      AND a.%s IS NOT DISTINCT FROM l.%[1]s", mark)
	}
	return conditions.String()
}

// activations leaves out each one whose work a later one does, so that few remain.
func (q query) activations() string {
	names := append(q.marks(), rows.Operation, rows.SequenceKey, rows.TableVersion)
	columns := slices.DeleteFunc(slices.Clone(q.view.Columns), func(c typed.Column) bool { return !slices.Contains(names, c.Name) })
	ofMember := ""
	if q.view.IsMerged {
		ofMember = "PARTITION BY " + list(q.marks()) + " "
	}
	return fmt.Sprintf("SELECT * FROM %s WHERE _sdc_operation = 'activate'\n  QUALIFY _sdc_table_version > coalesce(max(_sdc_table_version) OVER (\n"+
		"    %sORDER BY _sdc_sequence_key DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)", q.union(q.ids(), columns), ofMember)
}

// guard fails a query that was saved before the columns changed, and that would pass over all newer files. Its pattern has no
// question mark, at which DuckDB ends a path in S3.
func (q query) guard() string {
	var known []string
	for _, id := range slices.Sorted(maps.Keys(q.layouts)) {
		known = append(known, literal(id))
	}
	return fmt.Sprintf("(SELECT CASE WHEN count(*) = 0 THEN true ELSE error('this query is out of date, and does not read ' || min(file) ||\n"+
		"      '; take it again from the .sql file in that folder') END\n"+
		"    FROM glob(%s) WHERE file NOT LIKE '%%-%s.parquet' AND regexp_extract(parse_filename(file), '^([0-9a-f]{%d})-', 1) NOT IN ('', %s))",
		q.pattern("*"), emptyEnd, idLength, strings.Join(known, ", "))
}

// group is layouts whose rows replace each other.
type group struct {
	// key is sorted, in lower case, and without the marks.
	key []string
	ids []string
}

// groups keeps the members of a merged stream under the keys that they were written with, since one that is gone, or is
// another job's, does not follow when the others change theirs.
func (q query) groups() (groups []group) {
	for _, id := range q.ids() {
		key := keyOf(q.view)
		if q.view.IsMerged {
			key = keyOf(q.layouts[id])
		}
		if at := slices.IndexFunc(groups, func(g group) bool { return slices.Equal(g.key, key) }); at >= 0 {
			groups[at].ids = append(groups[at].ids, id)
		} else {
			groups = append(groups, group{key, []string{id}})
		}
	}
	return groups
}

func keyOf(layout *typed.Layout) (key []string) {
	for _, name := range layout.Key {
		if !layout.IsMerged || !slices.Contains(marks, name) {
			key = append(key, strings.ToLower(name))
		}
	}
	slices.Sort(key)
	return key
}

// latestOf also reads the key's columns that the stream no longer has.
func (q query) latestOf(g group) string {
	read, key := &typed.Layout{Columns: slices.Clone(q.view.Columns)}, make([]string, len(g.key))
	for i, name := range g.key {
		if q.view.Find(name) < 0 {
			for _, id := range g.ids {
				widen(read, q.layouts[id].Columns[q.layouts[id].Find(name)])
			}
		}
		key[i] = read.Columns[read.Find(name)].Name
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE _sdc_operation <> 'activate'\n  %s",
		list(namesOf(q.view.Columns)), q.union(g.ids, read.Columns), lastOfEach(list(append(q.marks(), identity(key)...))))
}

// identity tells rows with no key apart by their sequence keys, so that one counts once although a compaction has copied it.
func identity(key []string) []string {
	if len(key) == 0 {
		return []string{rows.SequenceKey}
	}
	return key
}

func lastOfEach(partition string) string {
	return "QUALIFY row_number() OVER (PARTITION BY " + partition + " ORDER BY _sdc_sequence_key DESC) = 1"
}

// union gives a subquery that reads the files of some layouts as if they had these columns.
func (q query) union(ids []string, columns []typed.Column) string {
	selects := make([]string, len(ids))
	for i, id := range ids {
		selects[i] = fmt.Sprintf("SELECT %s\n    FROM %s", valuesAs(q.layouts[id], columns), q.files(id))
	}
	return "(\n    " + strings.Join(selects, "\n    UNION ALL\n    ") + "\n  )"
}

func (q query) files(id string) string {
	return fmt.Sprintf("read_parquet(%s, hive_partitioning = false)", q.pattern(id))
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (q query) pattern(id string) string {
	return literal(globEscaper.Replace(q.folder) + "/" + id + "-*.parquet")
}
