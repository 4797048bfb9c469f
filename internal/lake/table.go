package lake

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode"

	"tap-mysql/internal/fault"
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
	return name.String()
}

// idOf depends on nothing but the layout, so that runs need not agree on it.
func idOf(layout *typed.Layout) string { return fmt.Sprintf("%.6x", sha256.Sum256(layout.Stored())) }

func isLayoutFile(name string) bool {
	return path.Base(path.Dir(name)) == layoutFolder && path.Ext(name) == ".json"
}

// table is a stream's folder.
type table struct {
	folder string
	// layouts holds all that its files have had, by their ids.
	layouts map[string]*typed.Layout
	// current is the content of currentName.
	current []byte
}

func readTable(ctx context.Context, s *store.Store, stream string) (*table, error) {
	t := &table{folder: folderOf(stream), layouts: map[string]*typed.Layout{}}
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

// findTable needs the lock on declaring.
func (l *Lake) findTable(stream string, needsEarlierRows bool) (t *table, err error) {
	if t = l.tables[stream]; t == nil {
		if t, err = readTable(l.ctx, l.store, stream); err != nil {
			return nil, err
		}
		if t.current, err = l.store.Get(l.ctx, path.Join(t.folder, currentName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		l.tables[stream] = t
	}
	if needsEarlierRows && len(t.layouts) == 0 {
		return nil, fault.Input("the state says that the stream has been delivered, but the lake has no %s; give --lake the folder that goes "+
			"with this state, or run `tap-mysql state resync` to copy the table into this one", l.store.Place(t.folder))
	}
	return t, nil
}

// Declare notes a layout, and has the stream's queries give its columns.
func (l *Lake) Declare(layout *typed.Layout, needsEarlierRows bool) error {
	l.declaring.Lock()
	defer l.declaring.Unlock()
	t, err := l.findTable(layout.Stream, needsEarlierRows)
	if err != nil {
		return err
	}
	if err := l.add(t, layout); err != nil {
		return err
	}
	// Compaction writes files with the view's columns.
	view := viewOf(layout, t.layouts)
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

// writeQueries writes last the one by which it tells that both are up to date.
func (l *Lake) writeQueries(t *table, view *typed.Layout) error {
	q := query{folder: l.store.Place(t.folder), view: view, layouts: t.layouts}
	current := []byte(q.current())
	if bytes.Equal(current, t.current) {
		return nil
	}
	err := l.put(path.Join(t.folder, compactName), []byte(q.compaction()))
	if err == nil {
		err = l.put(path.Join(t.folder, currentName), current)
	}
	if err == nil {
		t.current = current
	}
	return err
}
