package lake

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/store"
	"tap-mysql/internal/typed"
)

// The names in a stream's folder.
const (
	layoutFolder = "_layouts"
	currentName  = "current.sql"
	compactName  = "compact.sql"
	// emptyEnd ends the name of a layout's file with no rows. With it, a pattern for the layout's files always finds one.
	emptyEnd = "empty"
	idLength = 12
	// longestName is the most bytes that the common file systems allow.
	longestName = 255
)

// folderOf spells as ~XX each byte that a path, a URL, a glob or an engine would give a meaning.
func folderOf(stream string) string {
	var name strings.Builder
	for at, r := range stream {
		isInner := at > 0 && (r == '_' || r == '.' && at < len(stream)-1)
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || isInner {
			name.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&name, "~%02X", b)
		}
	}
	if name.Len() <= longestName {
		return name.String()
	}
	return fmt.Sprintf("%s~~%.8x", strings.ToValidUTF8(name.String()[:200], ""), sha256.Sum256([]byte(stream)))
}

// idOf depends on nothing but the layout, so that runs need not agree on it.
func idOf(layout *typed.Layout) string {
	return fmt.Sprintf("%x", sha256.Sum256(layout.Stored()))[:idLength]
}

func isLayoutFile(name string) bool {
	return path.Base(path.Dir(name)) == layoutFolder && path.Ext(name) == ".json"
}

// table is a stream's folder.
type table struct {
	folder string
	// layouts holds all that its files have had, by their ids.
	layouts map[string]*typed.Layout
	// members is nil until one is declared.
	members members
	// queries holds the content of currentName and compactName.
	queries map[string]string
	// written tells the view and the layouts from which this run last made them.
	written string
}

func readTable(ctx context.Context, s *store.Store, stream string) (*table, error) {
	t := &table{folder: folderOf(stream), layouts: map[string]*typed.Layout{}, queries: map[string]string{}}
	objects, err := s.List(ctx, path.Join(t.folder, layoutFolder))
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if !isLayoutFile(object.Name) || strings.HasPrefix(path.Base(object.Name), ".") {
			continue
		}
		data, err := s.Get(ctx, object.Name)
		if err != nil {
			return nil, err
		}
		layout, err := typed.ParseLayout(data)
		if err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w; upgrade, or restore it", s.Place(object.Name), err)
		}
		if layout.Stream != stream {
			return nil, fault.Input("the folder %s holds the stream %s; set stream_name_format so that the two names differ in more than case, "+
				"or move that folder away", s.Place(t.folder), layout.Stream)
		}
		t.layouts[strings.TrimSuffix(path.Base(object.Name), ".json")] = layout
	}
	return t, nil
}

// has reports whether the table has been declared before, or for a merged stream the member.
func (t *table) has(member spec.Member) bool {
	if member.IsSet() {
		return len(t.members[idOfMember(member)]) > 0
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(t.layouts)), func(layout *typed.Layout) bool { return !layout.IsMerged })
}

func (l *Lake) loadTable(ctx context.Context, stream string) (*table, error) {
	t, err := readTable(ctx, l.store, stream)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{compactName, currentName} {
		text, err := l.store.Get(ctx, path.Join(t.folder, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		t.queries[name] = string(text)
	}
	return t, nil
}

// findTable needs the lock on declaring.
func (l *Lake) findTable(stream string, member spec.Member, needsEarlierRows bool) (t *table, err error) {
	if t = l.tables[stream]; t == nil {
		if t, err = l.loadTable(l.ctx, stream); err != nil {
			return nil, err
		}
		l.tables[stream] = t
	}
	missing := l.store.Place(t.folder)
	if member.IsSet() {
		missing = fmt.Sprintf("rows of %s in %s", member.Table, missing)
	}
	if member.IsSet() && t.members == nil {
		if t.members, err = readMembers(l.ctx, l.store, t.folder); err != nil {
			return nil, err
		}
	}
	if needsEarlierRows && !t.has(member) {
		return nil, fault.Input("the state says that the stream has been delivered, but the lake has no %s; give --lake the folder that goes "+
			"with this state, or run `tap-mysql state resync` to copy the table into this one", missing)
	}
	return t, nil
}

// Declare notes a layout, and has the stream's queries give its columns.
func (l *Lake) Declare(layout *typed.Layout, member spec.Member, needsEarlierRows bool) error {
	l.declaring.Lock()
	defer l.declaring.Unlock()
	t, err := l.findTable(layout.Stream, member, needsEarlierRows)
	if err != nil {
		return err
	}
	if err := l.add(t, layout); err != nil {
		return err
	}
	if member.IsSet() {
		if err := l.noteMember(t, member, idOf(layout)); err != nil {
			return err
		}
		return l.writeQueries(t, viewOf(t.layoutsOfMembers()...))
	}
	// Compaction writes files with the view's columns.
	view := viewOf(layout)
	if err := l.add(t, view); err != nil {
		return err
	}
	return l.writeQueries(t, view)
}

func (l *Lake) add(t *table, layout *typed.Layout) error {
	id := idOf(layout)
	if t.layouts[id] != nil {
		return nil
	}
	empty, err := l.create(layout)
	if err == nil {
		err = empty.publishAs(emptyEnd)
	}
	if err == nil {
		err = l.put(path.Join(t.folder, layoutFolder, id+".json"), append(layout.Stored(), '\n'))
	}
	if err == nil {
		t.layouts[id] = layout
	}
	return err
}

func (l *Lake) writeQueries(t *table, view *typed.Layout) error {
	// Most of a stream's thousands of members change nothing.
	made := fmt.Sprintf("%s of %d", idOf(view), len(t.layouts))
	if made == t.written {
		return nil
	}
	q := query{folder: l.store.Place(t.folder), view: view, layouts: t.layouts}
	for name, sql := range map[string]string{compactName: q.compaction(), currentName: q.current()} {
		if sql == t.queries[name] {
			continue
		}
		if err := l.put(path.Join(t.folder, name), []byte(sql)); err != nil {
			return err
		}
		t.queries[name], t.written = sql, ""
	}
	t.written = made
	return nil
}
