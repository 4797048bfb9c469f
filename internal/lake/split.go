package lake

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/store"
	"tap-mysql/internal/typed"
)

// Trial is a lake as `state split` holds it. It checks each stream as a run would, and takes no rows. It writes nothing
// before Prepare, so a split that fails leaves the parts of an earlier one valid. It is an emit.Lake.
type Trial struct {
	lake *Lake
	// news are the streams and members that the lake does not have yet. The lake's declaring guards them.
	news []declaration
}

type declaration struct {
	layout *typed.Layout
	member spec.Member
}

// OpenTrial locks a lake, which need not be there yet. The caller closes it.
func OpenTrial(ctx context.Context, s *store.Store, options Options) (*Trial, error) {
	lock, err := acquire(ctx, s, false)
	if err != nil {
		return nil, err
	}
	l := &Lake{ctx: ctx, store: s, options: options, lock: lock, tables: map[string]*table{}}
	if err := l.load(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return &Trial{lake: l}, nil
}

// Close lets runs in.
func (t *Trial) Close() { t.lake.Close() }

// NextSequenceKey gives the lowest key that outranks every row of the lake.
func (t *Trial) NextSequenceKey() int64 { return t.lake.marked.Highest + 1 }

// HighestVersion gives a version that no row's is above.
func (t *Trial) HighestVersion() int64 { return t.lake.HighestVersion() }

// NoteVersion has Prepare mark the version.
func (t *Trial) NoteVersion(version int64) { t.lake.NoteVersion(version) }

// Declare only notes the layout.
func (t *Trial) Declare(layout *typed.Layout, member spec.Member, needsEarlierRows bool) error {
	t.lake.declaring.Lock()
	defer t.lake.declaring.Unlock()
	found, err := t.lake.findTable(layout.Stream, member, needsEarlierRows)
	if err == nil && !found.has(member) {
		t.news = append(t.news, declaration{layout, member})
	}
	return err
}

// Create gives a file that keeps nothing.
func (*Trial) Create(*typed.Layout) (emit.File, error) { return noFile{}, nil }

type noFile struct{}

func (noFile) Write([]byte) error       { return nil }
func (noFile) IsFull() bool             { return false }
func (noFile) Publish() ([]byte, error) { return nil, nil }
func (noFile) Discard()                 {}

// Prepare lets the parts of a split in, and voids those of any other. It also makes the folders of the new streams, which the
// run after the merge counts on even if no part has written a row.
func (t *Trial) Prepare(part spec.Part) error {
	l := t.lake
	l.options.Part = part
	if err := l.writeMarker(part.SequenceKey); err != nil {
		return err
	}
	if err := l.put(traceOf(part.Split), []byte("\n")); err != nil {
		return err
	}
	for _, d := range t.news {
		if err := l.Declare(d.layout, d.member, false); err != nil {
			return err
		}
	}
	return nil
}

// traceOf names the object which says that a split was made for the lake.
func traceOf(split string) string { return path.Join("_splits", folderOf(split)) }

// CheckMerged refuses to finish a split whose parts did not run into this lake. Its activation would retire every row here.
func CheckMerged(ctx context.Context, s *store.Store, split, stream string) error {
	_, err := s.Get(ctx, traceOf(split))
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Input("the copy of %s was split for a destination other than the lake %s; give --lake the folder that goes with this state, "+
			"or run `tap-mysql state resync` to copy the table into this one", stream, s)
	}
	return err
}

// admitPart holds a part to the lake that it was split for, and to the time until anything else writes there.
func (l *Lake) admitPart() error {
	switch part, m := l.options.Part, l.marked; {
	case m.Split == part.Split && m.Highest == part.SequenceKey:
		return nil
	case m.Highest < part.SequenceKey:
		return fault.Input("the split was not made for the lake %s; give --lake what `tap-mysql state split` was given", l.store)
	}
	return fault.Input("the lake %s has been written to since this part was split off, so the part is void; go on from the state that "+
		"`tap-mysql state merge` prints, or if the split was made for another lake, give --lake that one", l.store)
}
