// Package index is the file in which the cascade index is kept. It holds parts, each of which maps a hash to any number
// of entries. docs/cascades.md gives the format.
//
// A copy adds millions of entries in no order, which a B-tree takes slowly. So each commit writes its entries as one
// sorted run, and runs are merged as they pile up. bbolt supplies the transactions, the lock and the reuse of space.
package index

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"tap-mysql/internal/fault"
)

const (
	// FileName is the index's name within its folder.
	FileName = "cascades.db"
	// format is the version of what the file holds.
	format = 1
	// lockPatience lets a run that is just ending let go of the file.
	lockPatience = 3 * time.Second
)

// The records bucket holds the root under rootKey, and each part's header under its id. Each run is a bucket of its own.
var recordsBucket, rootKey = []byte("records"), []byte("root")

var errDamaged = errors.New("it is damaged")

// root describes the file as a whole.
type root struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Label is the caller's. An index with another label is of no use.
	Label string `json:"label"`
	// Serial counts the commits.
	Serial   uint64 `json:"serial"`
	LastPart PartID `json:"last_part"`
	LastRun  uint64 `json:"last_run"`
}

// Index is an open file, which no other process can open. It is safe for concurrent use. After any failure it only
// gives that error.
type Index struct {
	path string
	// serial is the root's, as far as it is on disk.
	serial atomic.Uint64

	mu     sync.Mutex
	db     *bbolt.DB
	root   root
	parts  map[PartID]*Part
	failed error
	// changed has the parts that the next commit writes, and pendingBytes the memory that their new entries take.
	changed      map[*Part]bool
	pendingBytes int
}

// Open opens the index in a folder, or starts one. It also starts afresh if the file is damaged or has another label.
func Open(folder, label string) (*Index, error) {
	x := &Index{path: filepath.Join(folder, FileName)}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fault.Input("cascade_index: %w; name a folder that the tap may write to", err)
	}
	err := x.open(label)
	if errors.Is(err, errDamaged) {
		slog.Warn(fmt.Sprintf("the cascade index %s is started afresh, because %v", x.path, err))
		err = x.restart(label)
	}
	if err != nil {
		_ = x.closeFile() // The first error says more.
		return nil, err
	}
	return x, nil
}

func (x *Index) open(label string) error {
	x.parts, x.changed, x.pendingBytes = map[PartID]*Part{}, map[*Part]bool{}, 0
	x.root = root{Format: format, ID: rand.Text()[:12], Label: label}
	err := guard(func() (err error) {
		x.db, err = bbolt.Open(x.path, 0o600, &bbolt.Options{Timeout: lockPatience, FreelistType: bbolt.FreelistMapType})
		return err
	})
	_, isFromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("another run is using the cascade index %s; wait for it to end, or give each job its own cascade_index", x.path)
	case isFromSystem:
		return x.explain(err)
	case err != nil:
		return fmt.Errorf("%w (%v)", errDamaged, err) //nolint:errorlint // The cause is only quoted.
	}
	if err := guard(func() error { return x.db.Update(x.load) }); err != nil {
		return x.explain(err)
	}
	if x.serial.Store(x.root.Serial); x.root.Label != label {
		slog.Warn(fmt.Sprintf("the cascade index %s is started afresh, because mask_secret has changed", x.path))
		return x.restart(label)
	}
	return nil
}

// load reads the root and the headers, and drops the runs of a merge that was cut short.
func (x *Index) load(tx *bbolt.Tx) error {
	records := tx.Bucket(recordsBucket)
	if records == nil {
		if _, err := tx.CreateBucket(recordsBucket); err != nil {
			return err
		}
	} else if err := readRecord(rootKey, records.Get(rootKey), &x.root); err != nil {
		return err
	}
	if x.root.Format > format {
		return fault.Input("it has format %d, which a later release wrote; use that release, or delete the file", x.root.Format)
	}
	isListed := map[string]bool{string(recordsBucket): true}
	err := tx.Bucket(recordsBucket).ForEach(func(key, value []byte) error {
		if string(key) == string(rootKey) {
			return nil
		}
		p := &Part{index: x}
		err := readRecord(key, value, &p.header)
		for _, r := range p.header.Runs {
			isListed[string(r.name())] = true
		}
		x.parts[p.header.ID] = p
		return err
	})
	var unlisted []string
	if err == nil {
		err = tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
			if !isListed[string(name)] {
				unlisted = append(unlisted, string(name))
			}
			return nil
		})
	}
	for i := 0; err == nil && i < len(unlisted); i++ {
		err = tx.DeleteBucket([]byte(unlisted[i]))
	}
	if err != nil {
		return err
	}
	return writeRecord(tx, rootKey, &x.root)
}

// Restart empties the index, and gives it another ID. No part of it may be in use.
func (x *Index) Restart() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.failed = x.restart(x.root.Label)
	return x.failed
}

func (x *Index) restart(label string) error {
	_ = x.closeFile() // Its content is given up.
	if err := os.Remove(x.path); err != nil {
		return x.explain(err)
	}
	return x.open(label)
}

// Close lets go of the file, without a commit. A damaged file is removed, so that the next run builds another.
func (x *Index) Close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	err := x.closeFile()
	if errors.Is(x.failed, errDamaged) {
		return os.Remove(x.path)
	}
	x.failed = errors.New("the cascade index is closed")
	return err
}

func (x *Index) closeFile() error {
	db := x.db
	if x.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

// ID tells this index from any other, and from an earlier one in its folder.
func (x *Index) ID() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.root.ID
}

// Serial gives the number of the last commit.
func (x *Index) Serial() uint64 { return x.serial.Load() }

// Commit puts all changes on disk.
func (x *Index) Commit() error { return x.locked(x.commit) }

func (x *Index) commit() error {
	if len(x.changed) == 0 {
		return nil
	}
	x.root.Serial++
	err := x.db.Update(func(tx *bbolt.Tx) error {
		for p := range x.changed {
			if err := p.write(tx); err != nil {
				return err
			}
		}
		return writeRecord(tx, rootKey, &x.root)
	})
	if err != nil {
		return err
	}
	x.serial.Store(x.root.Serial)
	for p := range x.changed {
		if err := p.mergeSmallRuns(); err != nil {
			return err
		}
	}
	clear(x.changed)
	x.pendingBytes = 0
	return nil
}

// locked runs work on the file, and keeps its error for good.
func (x *Index) locked(work func() error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.failed != nil {
		return x.failed
	}
	if err := guard(work); errors.Is(err, errDamaged) {
		x.failed = fmt.Errorf("the cascade index %s cannot be read, because %w; run again, and it is built afresh", x.path, err)
	} else if err != nil {
		x.failed = x.explain(err)
	}
	return x.failed
}

func (x *Index) explain(err error) error {
	switch {
	case errors.Is(err, errDamaged):
		return err
	case fault.IsInput(err):
		return fmt.Errorf("the cascade index %s cannot be used: %w", x.path, err)
	}
	// It is not wrapped, since an error of the system could pass for one of the network.
	return fmt.Errorf("the cascade index %s cannot be written (%v); nothing is lost: make room or allow access there, and run again", x.path, err) //nolint:errorlint // See above.
}

// guard turns into an error the panics and faults with which bbolt meets a damaged page.
func guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%.100v)", errDamaged, cause)
		}
	}()
	return work()
}

func writeRecord[T root | header](tx *bbolt.Tx, key []byte, record *T) error {
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return tx.Bucket(recordsBucket).Put(key, withChecksum(key, encoded))
}

func readRecord[T root | header](key, value []byte, into *T) error {
	encoded, err := checked(key, value)
	if err == nil && json.Unmarshal(encoded, into) != nil {
		return errDamaged
	}
	return err
}
