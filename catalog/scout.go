package catalog

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Scout takes up new tables for include_new_tables. List may be called from any goroutine, and the rest from one.
type Scout struct {
	selector *selector
	resolver *resolver
	// seen has every table that has been heard of, and settled those that are never to be taken again. Both hold names as
	// the server compares them.
	seen, settled map[table.Name]bool
}

// SelectWithNew gives the streams of a catalog, which may be nil, and those that the select setting chooses among the tables
// that it does not list. The scout goes on from there.
func SelectWithNew(ctx context.Context, conn *source.Conn, data []byte, databases, selection []string, rules Rules) ([]spec.Stream, *Scout, error) {
	var wishes []wish
	var unselected []table.Name
	var err error
	if data != nil {
		if wishes, unselected, err = readWishes(data, rules); err != nil {
			return nil, nil, err
		}
	}
	s := &Scout{resolver: rules.newResolver(), seen: map[table.Name]bool{}, settled: map[table.Name]bool{}}
	if s.selector, err = newSelector(ctx, conn, databases, selection, rules); err != nil {
		return nil, nil, err
	}
	for i := range wishes {
		s.settle(wishes[i].table)
		// Otherwise a column that select kept out would flow once a refreshed catalog lists its table.
		wishes[i].exclude(s.selector.judge(source.Listed{Name: wishes[i].table}, false).patterns)
	}
	for _, name := range unselected {
		s.settle(name)
	}
	past := rules.pastTables()
	for _, name := range past {
		s.seen[s.fold(name)] = true
	}
	candidates, err := s.selector.judgeAll(ctx, conn, slices.Collect(maps.Keys(s.seen)))
	if err != nil {
		return nil, nil, err
	}
	for _, c := range candidates {
		s.seen[s.fold(c.table)] = true
		_, isSynced := past[c.names.name]
		switch w := c.wish(); {
		case s.settled[s.fold(c.table)]:
		case c.isSelected:
			s.settle(c.table)
			w.isNew = len(past) > 0 && !isSynced
			wishes = append(wishes, w)
		default:
			unselected = append(unselected, c.table)
		}
	}
	if len(wishes) == 0 {
		slog.Warn("no table is selected yet, by the catalog or by select; streams are named <database>-<table>, and --discover lists them")
	}
	streams, err := s.resolver.resolve(wishes, unselected)
	return streams, s, err
}

func (s *Scout) fold(name table.Name) table.Name { return s.selector.databases.server.Fold(name) }

func (s *Scout) settle(name table.Name) { s.seen[s.fold(name)], s.settled[s.fold(name)] = true, true }

// MayTake reports whether a table of this name would be taken if it appeared.
func (s *Scout) MayTake(name table.Name) bool {
	return !s.settled[s.fold(name)] && s.selector.databases.passes(name.Database) && s.selector.judge(source.Listed{Name: name}, false).isSelected
}

// List names the tables of some databases of filter_dbs, or with none, of all.
func (s *Scout) List(ctx context.Context, conn *source.Conn, databases []string) ([]source.Listed, error) {
	if len(databases) == 0 {
		return s.selector.list(ctx, conn)
	}
	return conn.ListTables(ctx, databases)
}

// Take gives the streams of those tables that are new and selected, each once. One whose name is taken is left out with an error
// in the log, and the next run refuses it.
func (s *Scout) Take(listed []source.Listed) (streams []spec.Stream) {
	for _, t := range listed {
		s.seen[s.fold(t.Name)] = true
	}
	for _, t := range listed {
		if s.settled[s.fold(t.Name)] {
			continue
		}
		// In the middle of a swap, the table that a working table belongs to is not listed.
		c := s.selector.judge(t, isHelperAmong(t.Name, s.seen))
		if !c.isSelected {
			continue
		}
		s.settle(t.Name)
		w := c.wish()
		w.isNew = true
		if stream, err := s.resolver.add(w); err != nil {
			slog.Error(fmt.Sprintf("the new table %s is left out: %v", t.Name, err))
		} else {
			streams = append(streams, stream)
		}
	}
	return streams
}

// exclude lays the column exclusions of select over a catalog's choice.
func (w *wish) exclude(all patterns) {
	exclusions := slices.DeleteFunc(all, func(p *pattern) bool { return !p.excludes || p.dropsStream() })
	if len(exclusions) == 0 {
		return
	}
	choose := w.choose
	w.excluded = append(w.excluded, exclusions.excluded()...)
	w.choose = func(column string) spec.Choice {
		if slices.ContainsFunc(exclusions, func(p *pattern) bool { return p.matchesColumn(column) }) {
			return spec.Deselected
		}
		return choose(column)
	}
}
