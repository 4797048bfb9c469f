// Package store keeps whole files in a local folder or in a bucket of S3, Google Cloud Storage or Azure. A file appears all at
// once or not at all. The providers' libraries are in package cloud, so that this one is light to import.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// Root is a folder, or a prefix in a bucket.
type Root struct {
	// Scheme is "file", "s3", "gs" or "az".
	Scheme string
	Bucket string
	// Path is absolute for a folder. In a bucket it has no slash at either end.
	Path string
	// Endpoint is the URL of an S3-compatible store, or empty.
	Endpoint string
}

// ParseRoot reads a path or a URL. Its error does not repeat that, since it may hold a secret.
func ParseRoot(text, endpoint string) (Root, error) {
	scheme, rest, isURL := strings.Cut(text, "://")
	switch scheme = strings.ToLower(scheme); {
	case !isURL:
		return parseFolder(text)
	case scheme == "file":
		if unescaped, err := url.PathUnescape(rest); err == nil {
			rest = unescaped
		}
		// file:///C:/data
		if drive := strings.TrimPrefix(rest, "/"); len(filepath.VolumeName(drive)) == len("C:") {
			rest = drive
		}
		return parseFolder(rest)
	case scheme != "s3" && scheme != "gs" && scheme != "az":
		return Root{}, fmt.Errorf("is on %.20q; give a folder, or a URL on file://, s3://, gs:// or az://", scheme)
	}
	bucket, prefix, _ := strings.Cut(rest, "/")
	if !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(bucket) || strings.ContainsAny(prefix, "?#") {
		return Root{}, fmt.Errorf("must be %s://BUCKET/PREFIX, with no login and no options; put credentials into the environment", scheme)
	}
	return Root{Scheme: scheme, Bucket: bucket, Path: strings.Trim(path.Clean("/"+prefix), "/"), Endpoint: endpoint}, nil
}

func parseFolder(text string) (Root, error) {
	absolute, err := filepath.Abs(text)
	if err != nil {
		return Root{}, fmt.Errorf("cannot be found (%w); give an absolute path", err)
	}
	return Root{Scheme: "file", Path: absolute}, nil
}

// IsLocal reports whether it is a folder.
func (r Root) IsLocal() bool { return r.Scheme == "file" }

func (r Root) String() string { return r.Place("") }

// Place gives a file's path or URL, as a query engine takes it.
func (r Root) Place(name string) string {
	if r.IsLocal() {
		return filepath.Join(r.Path, filepath.FromSlash(name))
	}
	return r.Scheme + "://" + path.Join(r.Bucket, keyOf(r.Path, name))
}

// keyOf gives an object's one spelling, whatever slashes and dots its name has.
func keyOf(prefix, name string) string { return path.Join("/", prefix, name)[1:] }

// URL gives a file's address for a BATCH message.
func (r Root) URL(name string) string {
	if r.IsLocal() {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(r.Place(name)), "/")}).String()
	}
	return r.Place(name)
}

// Object is a file in a listing.
type Object struct {
	// Name is relative to the root, with slashes.
	Name string
	Size int64
}

// backend gives fs.ErrNotExist for a missing file.
type backend interface {
	draft() (*os.File, error)
	// publish gives a complete draft its name.
	publish(ctx context.Context, draft *os.File, name string) error
	open(ctx context.Context, name string) (*File, error)
	list(ctx context.Context, folder string) ([]Object, error)
	remove(ctx context.Context, name string) error
	remedy(cause error) string
}

// Store is an open Root. It is safe for concurrent use.
type Store struct {
	Root
	backend backend
}

// Use says what becomes of a local file.
type Use int

// The uses.
const (
	// Handed files are read once, by a program of the same user.
	Handed Use = iota
	// Kept files must outlast a loss of power, and have the usual permissions.
	Kept
)

// InFolder gives the store of a local root.
func InFolder(root Root, use Use) *Store { return &Store{root, folder{root.Path, use}} }

// InBucket gives the store of any other.
func InBucket(root Root, client Client) *Store { return &Store{root, newBucket(root.Path, client)} }

// Error is a failure of the store, and ends with the remedy. It hides its cause, which a caller might take for a failure of the source.
type Error struct {
	text string
	kind error
}

func (e *Error) Error() string { return e.text }

// Is holds for fs.ErrNotExist and context.Canceled.
func (e *Error) Is(target error) bool { return target == e.kind }

func (s *Store) failure(doing, name string, cause error) error {
	if cause == nil {
		return nil
	}
	failure := &Error{text: fmt.Sprintf("cannot %s %s: %s; %s", doing, s.Place(name), strings.Join(strings.Fields(cause.Error()), " "), s.backend.remedy(cause))}
	for _, kind := range []error{fs.ErrNotExist, context.Canceled} {
		if errors.Is(cause, kind) {
			failure.kind = kind
		}
	}
	return failure
}

// Draft is a file that no reader can see yet. It ends with Publish or Discard.
type Draft struct {
	store *Store
	file  *os.File
}

// Create starts a file. One for a bucket is kept in the temporary folder, so that its upload can be tried again.
func (s *Store) Create() (*Draft, error) {
	file, err := s.backend.draft()
	if err != nil {
		return nil, s.failure("write to", "", err)
	}
	return &Draft{store: s, file: file}, nil
}

func (d *Draft) Write(data []byte) (int, error) {
	n, err := d.file.Write(data)
	return n, d.store.failure("write to", "", err)
}

// Publish makes the file visible, in the place of any other of that name.
func (d *Draft) Publish(ctx context.Context, name string) error {
	defer d.Discard()
	return d.store.failure("write", name, d.store.backend.publish(ctx, d.file, name))
}

// Discard drops the draft.
func (d *Draft) Discard() { drop(d.file) }

func drop(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
}

// Put writes a small file.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	d, err := s.Create()
	if err != nil {
		return err
	}
	if _, err := d.Write(data); err != nil {
		d.Discard()
		return err
	}
	return d.Publish(ctx, name)
}

// File is a stored file, or a local copy of one. The caller closes it.
type File struct {
	*io.SectionReader
	Close func()
}

// Fetch opens a file. It gives fs.ErrNotExist if there is none.
func (s *Store) Fetch(ctx context.Context, name string) (*File, error) {
	file, err := s.backend.open(ctx, name)
	return file, s.failure("read", name, err)
}

// Get reads a small file.
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	file, err := s.Fetch(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data bytes.Buffer
	_, err = data.ReadFrom(file)
	return data.Bytes(), s.failure("read", name, err)
}

// List gives the files at any depth below a folder, which is empty for the root.
func (s *Store) List(ctx context.Context, folder string) ([]Object, error) {
	objects, err := s.backend.list(ctx, folder)
	return objects, s.failure("list", folder, err)
}

// Remove deletes a file, if it is there.
func (s *Store) Remove(ctx context.Context, name string) error {
	if err := s.backend.remove(ctx, name); !errors.Is(err, fs.ErrNotExist) {
		return s.failure("remove", name, err)
	}
	return nil
}
