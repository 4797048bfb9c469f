package baseline

import (
	"context"
	"maps"
	"slices"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Ancestry is the foreign keys that cascade into some tables, into their parents, and so on. Its names are the log's.
type Ancestry struct {
	// Keys holds them by their child. It has an entry for every table that was looked at.
	Keys map[table.Name][]table.ForeignKey
	// Tables describes the parents. One that is gone or that the user may not read is absent, and the latter is Forbidden.
	Tables    map[table.Name]*table.Table
	Forbidden map[table.Name]bool
	// IsLogged is true if the server now logs the rows that a cascade changes.
	IsLogged bool
	// Unsettled has the tables whose columns or foreign keys changed after the baseline's start.
	Unsettled map[table.Name]bool
}

// Ancestry reads that of the named tables, and has Entries serve the parents too. The log must be readable.
func (b *Baseline) Ancestry(ctx context.Context, names []table.Name) (*Ancestry, error) {
	a, err := b.source.Ancestry(ctx, names)
	if err != nil {
		return nil, err
	}
	all := slices.Collect(maps.Keys(a.Keys))
	if len(a.Tables) > 0 {
		b.names, b.earlier = slices.AppendSeq(slices.Clip(b.names), maps.Keys(a.Tables)), nil
	}
	meanwhile, err := b.source.JournalSince(ctx, all, b.start)
	changesKeys := func(e Entry) bool { return e.Step.ChangesForeignKeys() }
	for name, entries := range meanwhile {
		_, isReshaped := meanwhile.LastChange(name)
		a.Unsettled[name] = isReshaped && a.Tables[name] != nil || slices.ContainsFunc(entries, changesKeys)
	}
	return a, err
}

// Ancestry reads that of the named tables as it is now.
func (s *Source) Ancestry(ctx context.Context, names []table.Name) (*Ancestry, error) {
	return source.Ask(ctx, s.LogPool(), func(conn *source.Conn) (a *Ancestry, err error) {
		a = &Ancestry{Keys: map[table.Name][]table.ForeignKey{}, Forbidden: map[table.Name]bool{}, Unsettled: map[table.Name]bool{}}
		parents, err := a.readKeys(ctx, conn, names)
		if err != nil || len(parents) == 0 {
			return a, err
		}
		if a.Tables, err = conn.Describe(ctx, parents); err != nil {
			return nil, err
		}
		for _, parent := range parents {
			if a.Tables[parent] != nil {
				continue
			}
			if a.Forbidden[parent], err = conn.IsForbidden(ctx, parent); err != nil {
				return nil, err
			}
		}
		a.IsLogged, err = conn.LogsCascades(ctx)
		return a, err
	})
}

// readKeys asks for one generation at a time.
func (a *Ancestry) readKeys(ctx context.Context, conn *source.Conn, children []table.Name) (parents []table.Name, err error) {
	isParent := map[table.Name]bool{}
	for len(children) > 0 {
		keys, err := conn.Cascades(ctx, children)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			a.Keys[conn.Server().Fold(child)] = nil
		}
		children = nil
		for _, key := range keys {
			a.Keys[key.Child] = append(a.Keys[key.Child], key)
			if isParent[key.Parent] {
				continue
			}
			isParent[key.Parent], parents = true, append(parents, key.Parent)
			if _, wasAsked := a.Keys[key.Parent]; !wasAsked {
				children = append(children, key.Parent)
			}
		}
	}
	return parents, nil
}

// Above gives the keys that lead into a table, through any depth.
func (a *Ancestry) Above(name table.Name) (keys []table.ForeignKey) {
	for tables, next := []table.Name{name}, 0; next < len(tables); next++ {
		for _, key := range a.Keys[tables[next]] {
			if keys = append(keys, key); !slices.Contains(tables, key.Parent) {
				tables = append(tables, key.Parent)
			}
		}
	}
	return keys
}
