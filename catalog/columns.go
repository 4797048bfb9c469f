package catalog

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"tap-mysql/internal/spec"
)

func (e *entry) listedColumns() map[string]columnSettings {
	listed := make(map[string]columnSettings, len(e.Schema.Properties))
	for name, schema := range e.Schema.Properties {
		listed[name] = schema.columnSettings
	}
	for _, m := range e.Metadata {
		if len(m.Breadcrumb) == 2 {
			listed[m.Breadcrumb[1]] = m.Metadata.over(listed[m.Breadcrumb[1]])
		}
	}
	return listed
}

// warnOfUnsupported names the columns that no one chose to leave out. Meltano writes "selected": false for
// them by itself, so that is no sign of a choice.
func warnOfUnsupported(stream string, listed map[string]columnSettings) {
	var names []string
	for name, settings := range listed {
		if settings.Inclusion == unsupported {
			names = append(names, name)
		}
	}
	const mostNamed = 100
	if slices.Sort(names); len(names) > 0 {
		slog.Warn(fmt.Sprintf("%s: the catalog marks %q as unsupported, and such columns are left out; if another tap wrote it, "+
			"make it again with --discover (under Meltano, --refresh-catalog)", stream, names[:min(len(names), mostNamed)]))
	}
}

func (e *entry) columnChoices(listed map[string]columnSettings, includeNew bool) (choose func(string) spec.Choice, excluded []string) {
	// The server ignores the case of column names.
	choices := make(map[string]spec.Choice, len(listed))
	for name, settings := range listed {
		if settings.isSelected() {
			choices[strings.ToLower(name)] = spec.Selected
		} else {
			excluded = append(excluded, name)
		}
	}
	for _, name := range excluded {
		choices[strings.ToLower(name)] = spec.Deselected
	}
	slices.Sort(excluded)

	otherwise := spec.Unlisted
	// A catalog written by hand may list no column to send, and then means all that it does not exclude.
	if includeNew || len(e.Schema.Properties) == 0 && len(listed) == len(excluded) {
		otherwise = spec.Implied
	}
	return func(column string) spec.Choice {
		if choice, ok := choices[strings.ToLower(column)]; ok {
			return choice
		}
		return otherwise
	}, excluded
}

// over lays a column's metadata over what its schema says. Key columns are sent whatever they say, so the
// schema's "automatic" adds nothing.
func (c columnSettings) over(schema columnSettings) columnSettings {
	if schema.Inclusion == unsupported {
		c.Inclusion = unsupported
	}
	c.Selected = cmp.Or(c.Selected, schema.Selected)
	return c
}

func (c columnSettings) isSelected() bool {
	return c.Inclusion == automatic || c.Inclusion != unsupported && cmp.Or(c.Selected, c.SelectedByDefault) != off
}
