// Package lake keeps streams as Parquet files that a query engine reads with no loader. docs/lake.md describes the format.
//
// Files are only ever added, and each row has a sequence key above all that were there. So whatever a crash has left is
// outranked by the replay that follows it.
package lake

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/parquet"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/store"
	"tap-mysql/internal/typed"
)

const (
	markerName = "_lake.json"
	format     = 1
	// reserved is how many sequence keys are taken ahead, so that few files need a new marker.
	reserved = 1 << 20
	// fileBytes is the size at which a file ends before its time.
	fileBytes = 128 << 20
)

// marker is the content of markerName.
type marker struct {
	Format int `json:"format"`
	// Highest is at least the sequence key of every row in the lake.
	Highest int64 `json:"highest_sequence_key"`
	// HighestVersion is at least the version of every row.
	HighestVersion int64 `json:"highest_table_version"`
	// Split names the split whose parts may write, until any other run does.
	Split string `json:"split,omitempty"`
}

// ErrNoLake says that a place has no marker.
var ErrNoLake = errors.New("it is not a lake")

func readMarker(ctx context.Context, s *store.Store) (m marker, err error) {
	data, err := s.Get(ctx, markerName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return m, ErrNoLake
	case err != nil:
		return m, err
	case json.Unmarshal(data, &m) != nil || m.Format < 1 || m.Highest < 0:
		return m, fault.Input("%s is damaged; %s", s.Place(markerName), remakeMarker)
	case m.Format > format:
		return m, fault.Input("the lake %s is in format %d, which a later release of tap-mysql wrote; upgrade", s, m.Format)
	}
	return m, nil
}

const remakeMarker = `write {"format": 1, "highest_sequence_key": N, "highest_table_version": V} into it, ` +
	"where N and V are the highest _sdc_sequence_key and _sdc_table_version of all streams"

// Options describe a run that writes.
type Options struct {
	Compression string
	// Part is set for a part of a split. Parts may write side by side.
	Part spec.Part
}

// Lake is one that is open for writing. It is an emit.Lake.
type Lake struct {
	// ctx is not ended by a signal, since the last STATE waits for its files.
	ctx      context.Context
	store    *store.Store
	options  Options
	lock     lock
	sequence atomic.Int64
	// version is what the marker's HighestVersion must be before the next file.
	version atomic.Int64

	mu sync.Mutex
	// marked is what the marker says.
	marked marker

	// declaring guards the tables, by their streams' names.
	declaring sync.Mutex
	tables    map[string]*table
}

// Open locks a lake, and makes it if it is not there. The caller closes it.
func Open(ctx context.Context, s *store.Store, options Options) (*Lake, error) {
	lock, err := acquire(ctx, s, options.Part.IsSet())
	if err != nil {
		return nil, err
	}
	l := &Lake{ctx: context.WithoutCancel(ctx), store: s, options: options, lock: lock, tables: map[string]*table{}}
	if err := l.begin(ctx); err != nil {
		l.Close()
		return nil, err
	}
	s.Sweep()
	return l, nil
}

func (l *Lake) begin(ctx context.Context) error {
	if err := l.load(ctx); err != nil {
		return err
	} else if l.options.Part.IsSet() {
		return l.admitPart()
	}
	l.sequence.Store(l.marked.Highest)
	return l.writeMarker(l.marked.Highest + reserved)
}

func (l *Lake) load(ctx context.Context) (err error) {
	if l.marked, err = readMarker(ctx, l.store); errors.Is(err, ErrNoLake) {
		l.marked, err = l.checkNew(ctx)
	}
	l.version.Store(l.marked.HighestVersion)
	return err
}

// checkNew refuses a lake that has lost its marker, where new rows would be outranked by old ones.
func (l *Lake) checkNew(ctx context.Context) (marker, error) {
	objects, err := l.store.List(ctx, "")
	if err != nil || !slices.ContainsFunc(objects, func(o store.Object) bool { return isLayoutFile(o.Name) }) {
		return marker{}, err
	}
	// Another part may have made the lake meanwhile.
	m, err := readMarker(ctx, l.store)
	if errors.Is(err, ErrNoLake) {
		return m, fault.Input("%s is missing, although there are streams below it; give --lake a folder of its own, or %s", l.store.Place(markerName), remakeMarker)
	}
	return m, err
}

func (l *Lake) writeMarker(highest int64) error {
	m := marker{format, highest, l.HighestVersion(), l.options.Part.Split}
	data, _ := json.Marshal(m) // It holds only numbers and text.
	err := l.put(markerName, append(data, '\n'))
	if err == nil {
		l.marked = m
	}
	return err
}

func (l *Lake) put(name string, data []byte) error {
	return l.lock.guard(l.ctx, func(ctx context.Context) error { return l.store.Put(ctx, name, data) })
}

// Close lets other runs in.
func (l *Lake) Close() { l.lock.release() }

// NextSequenceKey gives the key of one more row. A part does not ask.
func (l *Lake) NextSequenceKey() int64 { return l.sequence.Add(1) }

// HighestVersion gives a version that no row's is above.
func (l *Lake) HighestVersion() int64 { return l.version.Load() }

// NoteVersion comes before the rows that have a version. It does not wait for the store.
func (l *Lake) NoteVersion(version int64) {
	for known := l.version.Load(); known < version; known = l.version.Load() {
		l.version.CompareAndSwap(known, version)
	}
}

// reserve makes the marker cover every sequence key and version so far, and gives the last key.
func (l *Lake) reserve() (last int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last = max(l.sequence.Load(), l.options.Part.SequenceKey); last > l.marked.Highest {
		err = l.writeMarker(last + reserved)
	} else if l.HighestVersion() > l.marked.HighestVersion {
		err = l.writeMarker(l.marked.Highest)
	}
	return last, err
}

// Create starts a file of a layout that has been declared.
func (l *Lake) Create(layout *typed.Layout) (emit.File, error) { return l.create(layout) }

func (l *Lake) create(layout *typed.Layout) (*file, error) {
	draft, err := l.store.Create()
	if err != nil {
		return nil, err
	}
	start := path.Join(folderOf(layout.Stream), idOf(layout))
	return &file{lake: l, start: start, draft: draft, writer: parquet.NewWriter(draft, layout, l.options.Compression)}, nil
}

type file struct {
	lake *Lake
	// start is the name as far as the layout's id.
	start  string
	draft  *store.Draft
	writer *parquet.Writer
}

func (f *file) Write(rows []byte) error { return f.writer.Write(rows) }

func (f *file) IsFull() bool { return f.writer.Size() >= fileBytes }

func (f *file) Discard() { f.draft.Discard() }

// Publish needs no message.
func (f *file) Publish() ([]byte, error) {
	last, err := f.lake.reserve()
	if err != nil {
		f.Discard()
		return nil, err
	}
	return nil, f.publishAs(fmt.Sprintf("%019d-%s", last, strings.ToLower(rand.Text()[:8])))
}

func (f *file) publishAs(end string) error {
	defer f.Discard()
	if err := f.writer.Close(); err != nil {
		return err
	}
	return f.lake.lock.guard(f.lake.ctx, func(ctx context.Context) error { return f.draft.Publish(ctx, f.start+"-"+end+".parquet") })
}
