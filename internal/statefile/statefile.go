// Package statefile keeps a state file for one run at a time, and replaces it atomically.
package statefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/filelock"
	"tap-mysql/internal/textfile"
)

// File is a locked state file, which need not exist yet. It serves one goroutine at a time.
type File struct {
	// Wraps puts each state into Meltano's {"singer_state": ...}.
	Wraps bool

	path string
	// lock is a file of its own, since the state's is replaced at each save. It is never removed, or two runs could each lock one.
	lock *os.File
	// seen is the file as it was last found or left, or nil if there was none.
	seen  fs.FileInfo
	saved []byte
}

// Lock fails if another run has the file. The caller reads the file only after it, and closes it.
func Lock(ctx context.Context, path string) (*File, error) {
	resolved, err := textfile.Resolve(path)
	if err != nil {
		return nil, fault.Input("state %s: %w; give --state the path of a file that run may write", path, err)
	}
	f := &File{path: resolved}
	if f.lock, err = os.OpenFile(resolved+".lock", os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return nil, fault.Input("state %s: %w; give --state a path in a folder that exists and may be written", path, err)
	}
	if err := f.acquire(ctx); err != nil {
		_ = f.lock.Close()
		return nil, err
	}
	f.seen, _ = os.Stat(resolved) // Any error but its absence comes again when it is read.
	return f, nil
}

func (f *File) acquire(ctx context.Context) error {
	switch isOurs, err := filelock.Lock(ctx, f.lock, false); {
	case isOurs:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("state %s cannot be locked: %w; put it on a file system that has locks", f.path, err)
	}
	return fmt.Errorf("state %s is in use by another run, or by the target of one that was killed; "+
		"wait for that to end, or give this job a state file of its own", f.path)
}

// Exists reports whether there was a file when it was locked, or has been one since.
func (f *File) Exists() bool { return f.seen != nil }

// Holder gives the open lock. A child process that inherits it keeps other runs out after this one has been killed.
func (f *File) Holder() *os.File { return f.lock }

// Save replaces the file by one line of JSON. It refuses to overwrite what someone else has put there.
func (f *File) Save(state []byte) error {
	if bytes.Equal(state, f.saved) {
		return nil
	}
	layout := "%s\n"
	if f.Wraps {
		layout = `{"singer_state":%s}` + "\n"
	}
	err := textfile.ReplaceBy(f.path, fmt.Appendf(nil, layout, state), f.renameOver)
	if err != nil && f.hasChanged() {
		return fmt.Errorf("state %s was changed or removed during the run, and is left as it is; run again to go on from it", f.path)
	} else if err != nil {
		return fmt.Errorf("cannot save the state: %w; check the folder's free space and permissions, and in a container mount the folder, not the file", err)
	}
	f.saved = state
	return nil
}

// renameOver looks at the file right before and after the rename, so that an edit is seen even if it comes while the disk is slow.
func (f *File) renameOver(draft, path string) (err error) {
	if f.hasChanged() {
		return fs.ErrExist
	}
	if err = os.Rename(draft, path); err == nil {
		f.seen, err = os.Stat(path)
	}
	return err
}

func (f *File) hasChanged() bool {
	now, err := os.Stat(f.path)
	if f.seen == nil || err != nil {
		return f.seen != nil || !errors.Is(err, fs.ErrNotExist)
	}
	return !os.SameFile(now, f.seen) || now.Size() != f.seen.Size() || !now.ModTime().Equal(f.seen.ModTime())
}

// Close lets other runs in, even if some descendant of the target still has the lock open.
func (f *File) Close() {
	filelock.Unlock(f.lock)
	_ = f.lock.Close()
}
