package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/baseline"
	"tap-mysql/internal/convert"
	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/masks"
	"tap-mysql/internal/table"
)

// Review comes before any plan at a baseline. At a run's first, it checks that each of the config's masks has a column.
func Review(ctx context.Context, tracker *masks.Tracker, requests []Request, base *baseline.Baseline) error {
	tracker.Begin(base)
	selected := make([]string, len(requests))
	for i, r := range requests {
		selected[i] = r.Stream.Name
	}
	return tracker.Review(ctx, selected, func() error {
		for _, r := range requests {
			// Any other error comes again in the stream's own plan.
			if live := base.Table(r.Stream.Table); live != nil {
				if err := newPlanner(r, base).trace(ctx, live); emit.ConcernsAll(err) {
					return err
				}
			}
		}
		return nil
	})
}

// showLabels restores what the bookmark may not hold.
func (p *planner) showLabels(live *table.Table) {
	b := &p.work.Bookmark
	b.Definition = b.Definition.WithLabelsShown(&live.Definition)
	if mark := b.Mark; mark != nil {
		b.Mark = &bookmarks.Mark{Position: mark.Position, KeyValue: mark.KeyValue, Definition: mark.Definition.WithLabelsShown(&live.Definition)}
	}
}

// convertColumns gives the declared columns their options.
func (p *planner) convertColumns() error {
	shape := p.work.Shape
	shape.Conversions = map[string]*convert.Conversion{}
	for _, column := range shape.Columns {
		isKey := slices.Contains(shape.Key, column)
		if why := p.columns.WhyWithheld(column.Name); why != "" {
			return fault.Input("column %s is a key property, and so cannot be left out, but %s", column.Name, why)
		}
		conversion, err := p.columns.Conversion(column, isKey)
		if err != nil {
			return err
		}
		if conversion == nil {
			continue
		}
		shape.Conversions[strings.ToLower(column.Name)] = conversion
		if origins := p.columns.Origins(column, isKey); origins != nil {
			p.advise("column %s is sent with %s, because of its other name %s; write its present name under columns, "+
				"or if that is meant for another column, remove it from followed_columns in the bookmark", column.Name, conversion, strings.Join(origins, ", "))
		}
	}
	shape.Departed = slices.DeleteFunc(shape.Departed, func(column *table.Column) bool {
		conversion, err := p.columns.Conversion(column, false)
		if conversion != nil {
			shape.Conversions[strings.ToLower(column.Name)] = conversion
		}
		return err != nil || shape.IsPrivate(column.Name) || column.HasHiddenLabels()
	})
	if inherited := p.columns.Inherited(); len(inherited) > 0 {
		p.advise("the table has the column options of %q, since it was or may have been such a stream's table; write its present name under streams, "+
			"or if it is another table, set inherited_patterns to null in the bookmark", inherited)
	}
	p.noteColumns()
	return nil
}

// noteColumns says what becomes of each column that has options. Where the config masks anything, it also names those that go
// out unmasked, since that is what a reviewer looks for.
func (p *planner) noteColumns() {
	w := p.work
	var unmasked []string
	for _, column := range w.Shape.Table.Columns {
		conversion, isSent := w.Shape.Conversion(column.Name), w.Shape.Emits(column.Name)
		switch why := p.columns.WhyWithheld(column.Name); {
		case isSent && conversion != nil:
			w.ColumnNotes = append(w.ColumnNotes, column.Name+": "+conversion.String())
		case why != "":
			w.ColumnNotes = append(w.ColumnNotes, column.Name+": withheld")
		case p.columns.IsMasked(column.Name):
			w.ColumnNotes = append(w.ColumnNotes, column.Name+": not selected")
		}
		if isSent && !w.Shape.IsPrivate(column.Name) {
			unmasked = append(unmasked, column.Name)
		}
	}
	if unmasked != nil && p.columns.IsAnyMasked() {
		w.ColumnNotes = append(w.ColumnNotes, "not masked: "+strings.Join(unmasked, ", "))
	}
}

// parseFilter leaves the filter's own words out of an error where they may be a masked column's values.
func (p *planner) parseFilter(live *table.Table) (*filter.Filter, error) {
	parsed, err := filter.Parse(p.work.Stream.Where)
	if err != nil && len(p.work.Shape.Private) > 0 {
		return nil, fault.Input("the row filter cannot be read, and is not shown because the table has masked columns; %s", filter.Grammar)
	} else if err != nil {
		return nil, err
	}
	_, err = parsed.Bind(&live.Definition)
	if misfit, ok := errors.AsType[*filter.MisfitError](err); ok && p.work.Shape.IsPrivate(misfit.Column.Name) {
		return nil, fault.Input("the row filter cannot compare %s", misfit.WithoutValues())
	}
	return parsed, err
}
