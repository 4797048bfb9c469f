package emit

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"tap-mysql/internal/profile"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/typed"
)

// Files is where rows go that are not sent as records. It is safe for concurrent use.
type Files interface {
	Create(layout *typed.Layout) (File, error)
}

// File is one that no reader can see yet. It ends with Publish or Discard.
type File interface {
	// Write adds whole rows: those of package typed, or lines of JSON.
	Write(rows []byte) error
	// IsFull reports whether the file is as large as one should be.
	IsFull() bool
	// Publish gives the message that announces the file, if one is needed.
	Publish() (message []byte, err error)
	Discard()
}

// Lake is Files that need no target.
type Lake interface {
	Files
	// Declare comes before the files of a layout. It fails if earlier rows of the stream, or of its member, are needed and the lake has none.
	Declare(layout *typed.Layout, member spec.Member, needsEarlierRows bool) error
	NextSequenceKey() int64
	// NoteVersion comes before the rows of a version. HighestVersion gives the highest that any run has noted.
	NoteVersion(version int64)
	HighestVersion() int64
}

// Use gives the Output somewhere to write the files that the run's Batch asks for. Without that it sends only records.
func (o *Output) Use(files Files) {
	o.files = files
	o.lake, _ = files.(Lake)
}

// Seal publishes the rows that wait for their files.
func (o *Output) Seal() error { return o.shelf.seal(nil) }

func (o *Output) filesTakeAll() bool { return o.files != nil && o.run.Batch.Reaches(spec.AllRows) }

// versionsFirstCopies reports whether a copy's files get versions. They do if the loader is known, since only then are they
// known to be loaded, or if they are Parquet.
func (o *Output) versionsFirstCopies() bool { return o.run.Target.IsKnown() || o.run.Batch.IsParquet }

// CopyFormat says how the rest of the feed's unfinished copy is sent.
func (f *Feed) CopyFormat() Format {
	o, b := f.Stream.output, f.Bookmark()
	beganInFiles := b.Unversioned || b.Memo.Destination.IsCopyBatched
	if records, _ := f.Sent(); o.filesTakeAll() || o.files != nil && beganInFiles && (f.IsVersioned() || records == 0) {
		return Batch
	}
	return Records
}

// feedFiles is what a feed keeps of its files.
type feedFiles struct {
	mu sync.Mutex
	// layout is that of the last shape.
	shape  *rows.Shape
	layout *typed.Layout
	// changes takes the rows of the log and of key queries.
	changes *tray
}

// LayOut readies the files of a new shape, before its SCHEMA. NeedsEarlierRows says that its rows will only add to those of
// an earlier run.
func (f *Feed) LayOut(shape *rows.Shape, needsEarlierRows bool) error {
	o := f.Stream.output
	if o.files == nil {
		return nil
	}
	if (o.filesTakeAll() || o.versionsFirstCopies()) && shape.Declares(rows.TableVersion) {
		return fmt.Errorf("column %s of %s has the name of a field that the tap adds to files; deselect or rename it", rows.TableVersion, f.Spec.Table)
	}
	if o.lake == nil {
		return nil
	}
	return o.lake.Declare(f.layoutOf(shape), f.Spec.Member, needsEarlierRows)
}

func (f *Feed) layoutOf(shape *rows.Shape) *typed.Layout {
	f.files.mu.Lock()
	defer f.files.mu.Unlock()
	if f.files.shape != shape {
		f.files.shape, f.files.layout = shape, f.newLayout(shape)
	}
	return f.files.layout
}

func (f *Feed) newLayout(shape *rows.Shape) *typed.Layout {
	o, asJSON := f.Stream.output, &typed.Layout{Stream: f.Stream.name}
	if !o.run.Batch.IsParquet {
		return asJSON
	}
	isForLoader := o.lake == nil && o.run.Target.IsKnown()
	if harm := o.harmOfParquet(shape); harm != "" && isForLoader {
		f.Tell(fmt.Sprintf("the stream's files are JSONL, because from Parquet %s would %s", o.run.Target.Name, harm))
		return asJSON
	}
	layout := shape.Layout(f.Stream.name, isForLoader)
	add := func(name string, kind typed.Kind, repeats bool) {
		layout.Columns = append(layout.Columns, typed.Column{Name: name, Type: typed.Type{Kind: kind}, Repeats: repeats})
	}
	if len(shape.Key) > 0 {
		add(rows.DeletedAt, typed.Timestamp, false)
	}
	if o.lake != nil {
		add(rows.Operation, typed.Text, true)
		add(rows.SequenceKey, typed.Int64, false)
	} else if shape.LogMetadata {
		add(rows.Operation, typed.Text, true)
		add(rows.SequenceKey, typed.Text, false)
	}
	add(rows.TableVersion, typed.Int64, true)
	return layout
}

// harmOfParquet says how the loader would change a value that it takes rightly from JSON, or gives "".
func (o *Output) harmOfParquet(shape *rows.Shape) string {
	numbers := strings.ToLower(o.run.Target.Columns.Type(profile.Kind{Family: profile.Number}))
	for _, column := range shape.Layout("", false).Columns {
		switch {
		case column.Kind == typed.JSON:
			return "load column " + column.Name + " as a string and not as a document"
		// PostgreSQL keeps only that many when it casts a double.
		case column.Kind == typed.Double && (numbers == "numeric" || numbers == "decimal"):
			return "round column " + column.Name + " to 15 digits"
		}
	}
	return ""
}

// trayForChanges gives the feed's one tray for the log and for key queries.
func (f *Feed) trayForChanges(shape *rows.Shape) *tray {
	layout := f.layoutOf(shape)
	f.files.mu.Lock()
	before := f.files.changes
	if before == nil || before.layout != layout {
		f.files.changes = &tray{feed: f, layout: layout, mayRepeatKeys: len(shape.Key) > 0, waits: true, outlastsChunks: true}
	}
	t := f.files.changes
	f.files.mu.Unlock()
	if before != t {
		before.sealEarly()
	}
	return t
}

// trayForCopy gives a tray of the buffer's own, so that workers fill their files side by side. In a lake the sequence keys
// give the order, so a file may outlast its chunk. A target goes by the order of the files.
func (b *Buffer) trayForCopy(f *Feed, shape *rows.Shape) *tray {
	layout, inLake := f.layoutOf(shape), b.output.lake != nil
	if !inLake {
		f.files.mu.Lock()
		changes := f.files.changes
		f.files.mu.Unlock()
		changes.sealEarly()
	}
	if b.copying == nil || b.copying.layout != layout || !inLake {
		b.copying.sealEarly()
		mayRepeatKeys := len(shape.Key) > 0 && !shape.PagesByKey()
		b.copying = &tray{feed: f, layout: layout, mayRepeatKeys: mayRepeatKeys, waits: mayRepeatKeys, outlastsChunks: inLake}
	}
	return b.copying
}

// activateInLake writes a file whose one row has only the member's marks, the operation, a sequence key and the version.
func (f *Feed) activateInLake(version int64) error {
	f.files.mu.Lock()
	layout := f.files.layout
	f.files.mu.Unlock()
	var row []byte
	marks := rows.Marks(f.Spec.Member)
	for _, column := range layout.Columns {
		switch at := slices.IndexFunc(marks, func(m rows.Mark) bool { return m.Name == column.Name }); {
		case at >= 0:
			row = typed.AppendBytes(row, marks[at].Value)
		case column.Name == rows.Operation:
			row = typed.AppendBytes(row, string(Activation))
		case column.Name == rows.SequenceKey:
			row = typed.AppendInt(row, f.Stream.output.nextSequenceKey())
		case column.Name == rows.TableVersion:
			row = typed.AppendInt(row, version)
		default:
			row = typed.AppendNull(row)
		}
	}
	t := &tray{feed: f, layout: layout}
	if err := t.write(row); err != nil {
		t.abandon()
		return err
	}
	return t.seal()
}
