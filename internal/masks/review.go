package masks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/glob"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/textfile"
)

// review finds the patterns that match nothing, once in a run. A mistyped mask would let its column out.
type review struct {
	isOpen, isDone bool
	// columns holds, for each stream pattern that matches a table, the names of the columns that it was offered.
	columns map[string]map[string]bool
	used    map[*rule]bool
	// refused holds the error for the streams of each pattern.
	refused map[string]error
}

// take notes the rules that match a table's columns, and gives the error if one of its stream's masks matches nothing.
func (r *review) take(c *Columns, d *table.Definition) error {
	patterns := slices.Concat(c.own, c.inherited)
	for _, pattern := range patterns {
		if err := r.refused[pattern]; err != nil {
			return err
		}
		if r.isOpen && r.columns[pattern] == nil {
			r.columns[pattern] = map[string]bool{}
		}
	}
	for at := 0; r.isOpen && at < len(d.Columns); at++ {
		for _, pattern := range patterns {
			r.columns[pattern][d.Columns[at].Name] = true
		}
		for _, matching := range slices.Concat(c.rulings(d.Columns[at].Name)...) {
			r.used[matching] = true
		}
	}
	return nil
}

// Review checks the config's patterns at the run's first baseline. It calls resolveAll, which is to Resolve every stream whose
// table exists. A stream pattern that masks and matches nothing is an error. So is such a column pattern, for the streams
// that it was meant for, when they are resolved again.
func (t *Tracker) Review(ctx context.Context, selected []string, resolveAll func() error) error {
	r := &t.review
	if r.isDone || len(t.rules.byStream) == 0 {
		return nil
	}
	*r = review{isOpen: true, columns: map[string]map[string]bool{}, used: map[*rule]bool{}, refused: map[string]error{}}
	defer func() { r.isOpen = false }()
	if err := resolveAll(); err != nil {
		return err
	}
	var streams []string
	if len(t.unused()) > 0 {
		var err error
		if streams, err = t.reviewUnselected(ctx, selected); err != nil {
			return err
		}
	}
	var warnings textfile.Complaints
	defer warnings.Close("config: %d more patterns under columns match nothing")
	for _, unused := range t.unused() {
		if err := t.complain(unused, streams, &warnings); err != nil {
			return err
		}
	}
	r.isDone = true
	return nil
}

func (t *Tracker) unused() (rules []*rule) {
	for _, pattern := range slices.Sorted(maps.Keys(t.rules.byStream)) {
		rules = append(rules, slices.DeleteFunc(slices.Clone(t.rules.byStream[pattern]), func(r *rule) bool { return t.review.used[r] })...)
	}
	return rules
}

// reviewUnselected counts the server's other tables too, since one config may serve several selections. It gives the
// names of all streams.
func (t *Tracker) reviewUnselected(ctx context.Context, selected []string) (streams []string, err error) {
	isSelected, wanted := map[string]bool{}, map[string]bool{}
	for _, name := range selected {
		isSelected[name] = true
	}
	for _, unused := range t.unused() {
		wanted[unused.stream] = true
	}
	err = t.base.Source().Pool().Use(ctx, func(conn *source.Conn) error {
		listed, err := conn.ListTables(ctx, nil)
		matching := map[table.Name]*Columns{}
		for _, l := range listed {
			id, name := t.rules.StreamNames(l.Name)
			saved := t.saved[name]
			c := t.rules.columnsOf(t.rules.patternsFor(id, name), &saved.Memo.Columns)
			if streams = append(streams, name); !isSelected[name] && slices.ContainsFunc(slices.Concat(c.own, c.inherited), func(p string) bool { return wanted[p] }) {
				matching[l.Name] = c
			}
		}
		if err != nil || len(matching) == 0 {
			return err
		}
		described, err := conn.Describe(ctx, slices.Collect(maps.Keys(matching)))
		for name, c := range matching {
			if found := described[name]; found != nil {
				err = errors.Join(err, t.review.take(c, &found.Definition))
			}
		}
		return err
	})
	return streams, err
}

// StreamNames gives the two names by which the config can mean a table's stream.
func (r *Rules) StreamNames(t table.Name) (id, name string) {
	return t.Database + "-" + t.Table, strings.NewReplacer("{database}", t.Database, "{table}", t.Table).Replace(r.config.NameFormat)
}

func (t *Tracker) complain(unused *rule, streams []string, warnings *textfile.Complaints) error {
	offered, hasTable := t.review.columns[unused.stream]
	switch {
	case !unused.Mask.Hides():
		if warnings.Admit() {
			slog.Warn(fmt.Sprintf("config: %.200q under the columns of %.200q matches no column and has no effect", unused.column, unused.stream))
		}
	case !hasTable:
		return fault.Input("config: %.200q under streams masks columns, but matches no table; %s", unused.stream,
			suggest(unused.stream, streams, "write the stream's name as --discover gives it, or the table's new name if it was renamed; remove it if the table is gone"))
	case t.review.refused[unused.stream] == nil:
		t.review.refused[unused.stream] = fault.Input("config: %.200q under the columns of %.200q has a mask, but matches no column; %s", unused.column, unused.stream,
			suggest(unused.column, slices.Sorted(maps.Keys(offered)), "write the column's new name if it was renamed, or remove the entry if it was dropped"))
	}
	return nil
}

func suggest(pattern string, known []string, advice string) string {
	if nearest := textfile.Nearest(pattern, known); nearest != "" && glob.IsLiteral(pattern) {
		return fmt.Sprintf("did you mean %q? If not, %s", nearest, advice)
	}
	return advice
}

func concernsAll(err error) bool { return source.IsTransient(err) || errors.Is(err, context.Canceled) }
