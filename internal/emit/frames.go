package emit

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/typed"
)

// A row on its way to a tray is a frame: the tray's slot in four bytes, a field with the row's key if the tray needs that,
// and a field with the row. So one Buffer serves many feeds, and the spool needs to know nothing of files.
const slotBytes = 4

func cutFrame(frames []byte) (key, row, rest []byte) {
	key, rest = typed.CutField(frames[slotBytes:])
	row, rest = typed.CutField(rest)
	return key, row, rest
}

// slots numbers the trays of a Buffer's frames. The spool reads it while the Buffer adds to it.
type slots struct {
	mu    sync.Mutex
	trays []*tray
}

func (s *slots) add(t *tray) uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trays = append(s.trays, t)
	return uint32(len(s.trays) - 1)
}

func (s *slots) all() []*tray {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trays
}

func (s *slots) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trays = nil
}

// deal hands each run of frames to its tray.
func deal(frames []byte, trays []*tray) error {
	for len(frames) > 0 {
		slot, rest := binary.LittleEndian.Uint32(frames), frames
		for len(rest) > 0 && binary.LittleEndian.Uint32(rest) == slot {
			_, _, rest = cutFrame(rest)
		}
		if err := trays[slot].add(frames[:len(frames)-len(rest)]); err != nil {
			return err
		}
		frames = rest
	}
	return nil
}

// filing is the part of a Writer that makes frames.
type filing struct {
	tray *tray
	slot uint32
	// marks and version are the same in each row, and are in the layout's form.
	marks, version []byte
	// rowAt is where the field of the present row begins.
	rowAt int
}

func (w *Writer) writeTo(t *tray) {
	f, version := &filing{tray: t, slot: w.buffer.trays.add(t)}, w.feed.recordVersion()
	if !w.buffer.output.filesTakeAll() && !w.feed.Bookmark().Memo.Destination.IsCopyBatched {
		version = 0
	}
	if lake := w.buffer.output.lake; lake != nil {
		lake.NoteVersion(version)
	}
	switch w.filing, w.envelope = f, (singer.Envelope{Tail: []byte("\n")}); {
	case t.layout.IsTyped():
		for _, mark := range rows.Marks(w.feed.Spec.Member) {
			f.marks = typed.AppendBytes(f.marks, mark.Value)
		}
		if f.version = typed.AppendNull(nil); version != 0 {
			f.version = typed.AppendInt(nil, version)
		}
	case version != 0:
		f.marks, f.version = w.feed.marks, fmt.Appendf(nil, `,"%s":%d`, rows.TableVersion, version)
	default:
		f.marks = w.feed.marks
	}
}

// beginFrame appends a frame up to its row. The function appends the key.
func (f *filing) beginFrame(dst []byte, appendKey func([]byte) []byte) []byte {
	dst, keyAt := typed.BeginField(binary.LittleEndian.AppendUint32(dst, f.slot))
	if f.tray.mayRepeatKeys {
		dst = appendKey(dst)
	}
	typed.EndField(dst, keyAt)
	dst, f.rowAt = typed.BeginField(dst)
	return dst
}

// encodeFramed does not hold Parquet to max_record_bytes, since no line carries its rows.
func (w *Writer) encodeFramed(dst []byte, encoder *rows.Encoder, cells [][]byte) ([]byte, error) {
	dst = w.filing.beginFrame(dst, func(dst []byte) []byte { return encoder.AppendSentKey(dst, cells) })
	if layout := w.filing.tray.layout; layout.IsTyped() {
		return encoder.AppendTyped(dst, layout, cells)
	}
	return w.encode(dst, encoder, cells)
}

func (w *Writer) fileDeletedKey(key []byte, at time.Time) (err error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(append(slices.Clip(key), '}'), &values); err != nil {
		return fmt.Errorf("the key of a delete cannot be read: %w", err)
	}
	lines := w.filing.beginFrame(w.buffer.lines, func(dst []byte) []byte {
		for _, column := range w.shape.Key {
			dst = append(append(dst, values[column.Name]...), ',')
		}
		return dst
	})
	layout := w.filing.tray.layout
	if !layout.IsTyped() {
		return w.finish(append(lines, key...), Delete, at)
	}
	for _, column := range layout.Columns[:len(w.shape.Columns)+len(w.shape.Departed)] {
		if value := values[column.Name]; len(value) == 0 {
			lines = typed.AppendNull(lines)
		} else if lines, err = column.AppendFromJSON(lines, value); err != nil {
			return fmt.Errorf("column %s of a delete in %s: %w", column.Name, w.feed.Spec.Table, err)
		}
	}
	return w.finish(lines, Delete, at)
}

// endFrame appends the fields that the tap adds.
func (w *Writer) endFrame(lines []byte, op Operation, deletedAt time.Time) []byte {
	f := w.filing
	if lines = append(lines, f.marks...); f.tray.layout.IsTyped() {
		lines = append(w.appendTypedChange(lines, op, deletedAt), f.version...)
	} else {
		lines = w.endJSON(append(lines, f.version...), op, deletedAt)
	}
	typed.EndField(lines, f.rowAt)
	return lines
}

func (w *Writer) appendTypedChange(row []byte, op Operation, deletedAt time.Time) []byte {
	if len(w.shape.Key) > 0 && op == Delete {
		row = typed.AppendInt(row, deletedAt.Truncate(time.Second).UnixMicro())
	} else if len(w.shape.Key) > 0 {
		row = typed.AppendNull(row)
	}
	switch o := w.buffer.output; {
	case o.lake != nil:
		return typed.AppendInt(typed.AppendBytes(row, string(op)), o.nextSequenceKey())
	case w.shape.LogMetadata:
		var digits [20]byte
		return typed.AppendBytes(typed.AppendBytes(row, string(op)), strconv.AppendInt(digits[:0], o.nextSequenceKey(), 10))
	}
	return row
}
