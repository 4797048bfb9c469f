package drift

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/ddl/ddltest"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

const columns = "id INT NOT NULL, name VARCHAR(20), paid TINYINT(1), secret VARCHAR(20), region INT"

// judgeOf gives the judge of a stream that leaves out secret and region, and filters by region.
func judgeOf(t *testing.T, live *table.Table) Judge {
	t.Helper()
	where, err := filter.Parse("region = 1")
	if err != nil {
		t.Fatal(err)
	}
	stream := &spec.Stream{MaxAutoRecopyRows: 100, Excluded: []string{"secret", "region"}}
	stream.Choose = func(column string) spec.Choice {
		if slices.Contains(stream.Excluded, column) {
			return spec.Deselected
		}
		return spec.Implied
	}
	shape := &rows.Shape{Table: live, Key: keyset.OrderOf(&live.Definition, []string{"id"}), Filter: where}
	for i := range live.Columns {
		if stream.Choose(live.Columns[i].Name) != spec.Deselected {
			shape.Columns = append(shape.Columns, &live.Columns[i])
		}
	}
	return Judge{stream, shape}
}

func delivered(j Judge) *bookmarks.Bookmark {
	b := &bookmarks.Bookmark{}
	NoteDefinition(b, j.Shape, &j.Shape.Table.Definition)
	return b
}

func TestWhichChangesLeaveRowsStale(t *testing.T) {
	for clauses, want := range map[string]string{
		"ADD note TEXT":                    "",
		"MODIFY name VARCHAR(200)":         "",
		"MODIFY id BIGINT NOT NULL":        "",
		"DROP name":                        "",
		"MODIFY secret INT":                "",
		"ADD note INT DEFAULT 7":           "column note was added with a default",
		"ADD gone INT":                     "column gone may have the name of one that was dropped",
		"RENAME COLUMN name TO title":      "column title was renamed from name",
		"MODIFY name INT":                  "column name ",
		"MODIFY region VARCHAR(1)":         "column region ",
		"DROP name, ADD name VARCHAR(20)":  "column name was replaced",
		"ADD twice INT AS (id * 2) STORED": "column twice was added as a generated column",
	} {
		after, changes := ddltest.Alter(t, ddltest.Table(t, columns), clauses)
		if got := judgeOf(t, after).Changes([]string{"gone"}, changes).Problem; !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: the problem is %q, want %q", clauses, got, want)
		}
	}
}

func TestWhichSettingsLeaveRowsStale(t *testing.T) {
	for want, change := range map[string]func(*rows.Shape){
		"":                                  func(s *rows.Shape) { s.Columns, s.Values.DecimalAsString = s.Columns[:1], true },
		"column secret is newly selected":   func(s *rows.Shape) { s.Columns = append(s.Columns, s.Table.Column("secret")) },
		"how column paid is written":        func(s *rows.Shape) { s.Values.Tinyint1AsBoolean = true },
		"changed from (id) to (id, region)": func(s *rows.Shape) { s.Key = append(s.Key, s.Table.Column("region")) },
	} {
		j := judgeOf(t, ddltest.Table(t, columns))
		b := delivered(j)
		change(j.Shape)
		if got := j.Settings(b); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("the problem is %q, want %q", got, want)
		}
	}
}

func TestPolicies(t *testing.T) {
	for _, c := range []struct {
		policy spec.Policy
		rows   int64
		want   string
	}{
		{spec.Recopy, 100, "recopy: it was emptied"},
		{spec.Recopy, 101, "more rows than max_auto_recopy_rows"},
		{spec.Warn, 1, "up to 2024-03-01T12:00:00Z may be out of date: it was emptied; it was not copied again because on_truncate is warn"},
		{spec.Fail, 1, "error: it was emptied, and on_truncate is fail"},
	} {
		j, b := judgeOf(t, ddltest.Table(t, columns)), &bookmarks.Bookmark{}
		j.Stream.OnTruncate, j.Shape.Table.EstimatedRows = c.policy, c.rows
		var got string
		// The second answer restates the first.
		for _, hour := range []int{11, 12} {
			answer, err := j.Answer(Truncate, "it was emptied", time.Date(2024, time.March, 1, hour, 0, 0, 0, time.UTC))
			switch answer.ApplyTo(b); {
			case err != nil:
				got = "error: " + err.Error()
			case b.Recopy != "":
				got = "recopy: " + b.Recopy
			default:
				got = strings.Join(b.Warnings, "\n")
			}
		}
		if !strings.Contains(got, c.want) || len(b.Warnings) > 1 {
			t.Errorf("%s with %d rows gives %q", c.policy, c.rows, got)
		}
	}
}

func TestExcludedColumnIsWithheldUnderItsNewName(t *testing.T) {
	for clauses, want := range map[string]struct{ byLog, byLayout []string }{
		"ADD note TEXT":                {},
		"RENAME COLUMN secret TO note": {[]string{"note"}, []string{"note"}},
		"DROP secret, ADD note TEXT":   {nil, []string{"note"}},
		"RENAME COLUMN secret TO name, RENAME COLUMN name TO secret": {[]string{"name"}, []string{"name"}},
	} {
		before := judgeOf(t, ddltest.Table(t, columns))
		after, _ := ddltest.Alter(t, before.Shape.Table, clauses)
		lineage := ddl.Follow(ddltest.Name, &before.Shape.Table.Definition, &after.Definition, ddltest.Steps("ALTER TABLE t "+clauses))
		byLog, byLayout := delivered(before), delivered(before)
		Withhold(before.Stream, after, lineage, byLog)
		Withhold(before.Stream, after, nil, byLayout)
		if !slices.Equal(byLog.Delivered.Withheld, want.byLog) || !slices.Equal(byLayout.Delivered.Withheld, want.byLayout) {
			t.Errorf("%s: %q is withheld with the log, and %q without", clauses, byLog.Delivered.Withheld, byLayout.Delivered.Withheld)
		}
	}
}
