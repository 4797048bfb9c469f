// Package batch writes the files that BATCH messages announce.
package batch

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/parquet"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/store"
	"tap-mysql/internal/typed"
)

// Files is the emit.Files of a run that has a target.
type Files struct {
	store    *store.Store
	settings *spec.Batch
	sweep    func()
}

// New writes nothing yet.
func New(to *store.Store, settings *spec.Batch) *Files {
	return &Files{store: to, settings: settings, sweep: sync.OnceFunc(to.Sweep)}
}

// Create starts a file with a new name.
func (f *Files) Create(layout *typed.Layout) (emit.File, error) {
	f.sweep()
	draft, err := f.store.Create()
	if err != nil {
		return nil, failure(err)
	}
	// Targets read the URL as a path without unescaping it, so the name keeps to plain characters.
	folder, start := path.Split(filepath.ToSlash(f.settings.Prefix) + "tap-mysql--")
	name := folder + plainName(start+layout.Stream) + "-" + strings.ToLower(rand.Text()[:16])
	b := &file{root: f.store.Root, stream: layout.Stream, draft: draft, format: "jsonl", compression: f.settings.Compression}
	switch {
	case layout.IsTyped():
		b.name, b.format, b.encoder = name+".parquet", "parquet", parquet.NewWriter(draft, layout, b.compression)
	case b.compression == "none":
		b.name, b.encoder = name+".json", lines{draft, func() error { return nil }}
	default:
		zip, _ := gzip.NewWriterLevel(draft, gzip.BestSpeed) // Only a bad level fails.
		b.name, b.compression, b.encoder = name+".json.gz", "gzip", lines{zip, zip.Close}
	}
	return b, nil
}

type encoder interface {
	Write(rows []byte) error
	Close() error
}

type lines struct {
	out io.Writer
	end func() error
}

func (l lines) Write(rows []byte) error {
	_, err := l.out.Write(rows)
	return err
}

func (l lines) Close() error { return l.end() }

type file struct {
	root                              store.Root
	name, stream, format, compression string
	draft                             *store.Draft
	encoder                           encoder
}

func (b *file) Write(rows []byte) error { return failure(b.encoder.Write(rows)) }

// IsFull leaves the size to batch_size.
func (*file) IsFull() bool { return false }

func (b *file) Discard() { b.draft.Discard() }

// Publish is not ended by a signal, since the last STATE waits for it.
func (b *file) Publish() ([]byte, error) {
	defer b.Discard()
	err := b.encoder.Close()
	if err == nil {
		err = b.draft.Publish(context.Background(), b.name)
	}
	return singer.BatchLine(b.stream, b.format, b.compression, b.address()), failure(err)
}

// address leaves a folder's name as it is, since the Singer SDK unescapes nothing. Only what would make it another URL stays escaped.
func (b *file) address() string {
	escaped := b.root.URL(b.name)
	if plain, err := url.PathUnescape(escaped); err == nil && b.root.IsLocal() && !strings.ContainsAny(plain, "%?#") {
		return plain
	}
	return escaped
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' || r == '.' {
			return r
		}
		return '_'
	}, name)
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write a batch file under batch_config.storage.root: %w", err)
}
