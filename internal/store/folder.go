package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// draftPrefix hides a draft from the engines that read a folder.
const draftPrefix = ".tap-mysql-draft-"

type folder struct {
	path string
	use  Use
}

func (f folder) place(name string) string { return filepath.Join(f.path, filepath.FromSlash(name)) }

func (f folder) modes() (ofFolder, ofFile fs.FileMode) {
	if f.use == Kept {
		return 0o777, 0o666
	}
	return 0o750, 0o600
}

func (f folder) draft() (*os.File, error) {
	ofFolder, ofFile := f.modes()
	if err := os.MkdirAll(f.path, ofFolder); err != nil {
		return nil, err
	}
	return os.OpenFile(f.place(draftPrefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, ofFile)
}

func (f folder) publish(_ context.Context, draft *os.File, name string) (err error) {
	if f.use == Kept {
		err = draft.Sync()
	}
	ofFolder, _ := f.modes()
	parent := filepath.Dir(f.place(name))
	if err = cmp.Or(err, draft.Close(), os.MkdirAll(parent, ofFolder)); err != nil {
		return err
	}
	if err = os.Rename(draft.Name(), f.place(name)); f.use == Kept {
		syncFolder(parent)
		syncFolder(f.path)
	}
	return err
}

// syncFolder makes a new name last, on the systems that can.
func syncFolder(path string) {
	if opened, err := os.Open(path); err == nil {
		_ = opened.Sync()
		_ = opened.Close()
	}
}

func (f folder) open(_ context.Context, name string) (*File, error) {
	file, err := os.Open(f.place(name))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &File{io.NewSectionReader(file, 0, info.Size()), func() { _ = file.Close() }}, nil
}

// list follows links, as the engines do.
func (f folder) list(ctx context.Context, below string) (objects []Object, err error) {
	entries, err := os.ReadDir(f.place(below))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(below, entry.Name())
		switch info, err := os.Stat(f.place(name)); {
		case errors.Is(err, fs.ErrNotExist), name == "lost+found":
		case err != nil:
			return nil, err
		case info.IsDir():
			inner, err := f.list(ctx, name)
			if err != nil {
				return nil, err
			}
			objects = append(objects, inner...)
		case !strings.HasPrefix(name, draftPrefix):
			objects = append(objects, Object{name, info.Size()})
		}
	}
	return objects, nil
}

func (f folder) remove(_ context.Context, name string) error { return os.Remove(f.place(name)) }

func (folder) remedy(error) string { return "check the folder's permissions and free space" }

// Sweep removes the drafts that killed runs have left in a folder. Those of the last day may be another run's.
func (s *Store) Sweep() {
	if !s.IsLocal() {
		return
	}
	entries, _ := os.ReadDir(s.Path) // The folder need not exist yet.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), draftPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.Remove(filepath.Join(s.Path, entry.Name()))
		}
	}
}
