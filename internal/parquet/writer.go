package parquet

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"tap-mysql/internal/typed"
)

const (
	// layoutKey holds the layout in a file's footer.
	layoutKey = "tap-mysql"
	// groupBytes bounds a row group as it is stored, and so the memory of a Writer.
	groupBytes = 16 << 20
	// stepRows are turned into columns at a time, which keeps them in the cache.
	stepRows = 512
)

// Writer writes one file.
type Writer struct {
	file     *pq.Writer //nolint:staticcheck // Its successor is for rows of a Go type, and these have a layout only at run time.
	storages []storage
	values   [][]pq.Value
	// flushed is the size of the row groups that have been written.
	flushed int64
}

// inOrder is a group whose columns are not sorted by name.
type inOrder struct {
	pq.Group
	fields []pq.Field
}

func (g inOrder) Fields() []pq.Field { return g.fields }

// NewWriter starts a file. The compression is "snappy", "zstd", "gzip" or "none". It keeps to the first version of the
// format's pages and encodings, which every engine reads.
func NewWriter(out io.Writer, layout *typed.Layout, compression string) *Writer {
	w, root := &Writer{values: make([][]pq.Value, len(layout.Columns))}, inOrder{Group: pq.Group{}}
	options := []pq.WriterOption{
		pq.Compression(codecOf(compression)), pq.DataPageVersion(1), pq.DataPageStatistics(false), pq.DefaultEncoding(&pq.Plain),
		pq.KeyValueMetadata(layoutKey, string(layout.Stored())),
	}
	for _, column := range layout.Columns {
		node, how := stored(column.Type)
		if column.Repeats {
			node = pq.Encoded(node, &pq.RLEDictionary)
		} else if how == inBytes && !slices.Contains(layout.Key, column.Name) {
			// The footer would hold the least and the greatest value whole.
			options = append(options, pq.SkipPageBounds(column.Name))
		}
		root.Group[column.Name] = pq.Optional(node)
		root.fields = append(root.fields, pq.Group{column.Name: root.Group[column.Name]}.Fields()...)
		w.storages = append(w.storages, how)
	}
	w.file = pq.NewWriter(out, append(options, pq.NewSchema("schema", root))...)
	return w
}

var (
	fastGzip = &gzip.Codec{Level: gzip.BestSpeed}
	fastZstd = &zstd.Codec{Level: zstd.SpeedFastest}
)

func codecOf(compression string) compress.Codec {
	switch compression {
	case "none":
		return &pq.Uncompressed
	case "gzip":
		return fastGzip
	case "zstd":
		return fastZstd
	}
	return &fastSnappy{}
}

// fastSnappy is Snappy at its usual effort. The library's takes three times as long, for files that are an eighth smaller.
type fastSnappy struct{ snappy.Codec }

func (*fastSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }

// Write adds whole rows.
func (w *Writer) Write(rows []byte) error {
	for len(rows) > 0 {
		rows = w.takeStep(rows)
		for at, column := range w.file.ColumnWriters() {
			if _, err := column.WriteRowValues(w.values[at]); err != nil {
				return err
			}
		}
	}
	if w.file.Size()-w.flushed < groupBytes {
		return nil
	}
	err := w.file.Flush()
	w.flushed = w.file.Size()
	return err
}

func (w *Writer) takeStep(rows []byte) (rest []byte) {
	for at := range w.values {
		w.values[at] = w.values[at][:0]
	}
	for count := 0; count < stepRows && len(rows) > 0; count++ {
		for at, how := range w.storages {
			var field []byte
			var v pq.Value
			if field, rows = typed.CutField(rows); field == nil {
				w.values[at] = append(w.values[at], v.Level(0, 0, at))
				continue
			}
			switch how {
			case in64Bits:
				v = pq.Int64Value(int64(binary.LittleEndian.Uint64(field)))
			case inBytes:
				v = pq.ByteArrayValue(field)
			case in32Bits:
				v = pq.Int32Value(int32(binary.LittleEndian.Uint32(field)))
			case inBit:
				v = pq.BooleanValue(field[0] != 0)
			case inDouble:
				v = pq.DoubleValue(math.Float64frombits(binary.LittleEndian.Uint64(field)))
			case inFloat:
				v = pq.FloatValue(float32(math.Float64frombits(binary.LittleEndian.Uint64(field))))
			case in16Bytes:
				v = pq.FixedLenByteArrayValue(field)
			}
			w.values[at] = append(w.values[at], v.Level(0, 1, at))
		}
	}
	return rows
}

// Size gives about the size that the file would have if it were closed now.
func (w *Writer) Size() int64 { return w.file.Size() }

// Close writes the rest of the file.
func (w *Writer) Close() error { return w.file.Close() }
