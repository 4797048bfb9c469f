package singer

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// BatchFile is a file of bare records, one on each line, for a BATCH message.
type BatchFile struct {
	stream string
	file   *os.File
	zip    *gzip.Writer
}

// CreateBatchFile starts a file with a new name in the directory.
func CreateBatchFile(directory, prefix, stream string, compress bool) (*BatchFile, error) {
	// Targets read the URL as a path without unescaping it, so the name keeps to plain characters.
	pattern := plainName(filepath.Base(prefix+"tap-mysql--")+stream) + "-*.json"
	if compress {
		pattern += ".gz"
	}
	directory = filepath.Dir(filepath.Join(directory, prefix+"-"))
	if err := os.MkdirAll(directory, 0o750); err != nil {
		return nil, batchError(err)
	}
	file, err := os.CreateTemp(directory, pattern)
	if err != nil {
		return nil, batchError(err)
	}
	batch := &BatchFile{stream: stream, file: file}
	if compress {
		batch.zip, _ = gzip.NewWriterLevel(file, gzip.BestSpeed) // Only a bad level fails.
	}
	return batch, nil
}

// Write adds lines to the file.
func (b *BatchFile) Write(lines []byte) error {
	var out io.Writer = b.file
	if b.zip != nil {
		out = b.zip
	}
	if _, err := out.Write(lines); err != nil {
		return batchError(err)
	}
	return nil
}

// Discard removes a file that will not be announced.
func (b *BatchFile) Discard() {
	_ = b.file.Close()
	_ = os.Remove(b.file.Name())
}

// Close ends the file, and gives the BATCH message that announces it.
func (b *BatchFile) Close() ([]byte, error) {
	compression := "none"
	var err error
	if b.zip != nil {
		compression = "gzip"
		err = b.zip.Close()
	}
	if err = errors.Join(err, b.file.Close()); err != nil {
		b.Discard()
		return nil, batchError(err)
	}
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(b.file.Name()), "/")}
	return fmt.Appendf(nil,
		`{"type":"BATCH","stream":%s,"encoding":{"format":"jsonl","compression":%s},"manifest":[%s]}`+"\n",
		Quote(b.stream), Quote(compression), Quote(location.String())), nil
}

// EmptyBatch announces no file.
func (w *Writer) EmptyBatch(stream string) error {
	return w.write(false, fmt.Appendf(nil, `{"type":"BATCH","stream":%s,"encoding":{"format":"jsonl","compression":"none"},"manifest":[]}`+"\n", Quote(stream)))
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, name)
}

func batchError(err error) error {
	return fmt.Errorf("cannot write a batch file: %w; check batch_config.storage.root and its free space", err)
}
