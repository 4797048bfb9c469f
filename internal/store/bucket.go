package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"tap-mysql/internal/retry"
)

// Client makes the requests to one bucket. Its errors hold no secret, and are fs.ErrNotExist or ErrRefused where that is so.
type Client interface {
	// Upload leaves no object unless it stores the whole body.
	Upload(ctx context.Context, key string, body *io.SectionReader) error
	Download(ctx context.Context, key string) (io.ReadCloser, error)
	// List gives one page of objects under their keys. The marker is empty before the first page, and next after the last.
	List(ctx context.Context, prefix, marker string) (page []Object, next string, err error)
	Delete(ctx context.Context, key string) error
	// Advice says what to check after a failure.
	Advice() string
}

// ErrRefused marks a failure that another attempt would meet too.
var ErrRefused = errors.New("the store refused")

// NameError refuses a name that the store cannot hold as it is.
type NameError struct {
	// Unfit lists the printable characters that a name must not have.
	Unfit string
}

func (*NameError) Error() string { return "the store cannot hold that name" }

// Is holds for ErrRefused.
func (*NameError) Is(target error) bool { return target == ErrRefused }

// bucket is a backend that tries each request again, and gives up on one that hangs.
type bucket struct {
	prefix string
	client Client
	policy retry.Policy
}

const (
	// silence is how long a request may go with no byte moved.
	silence = time.Minute
	// A client may read up to readAhead bytes of an upload before it has sent them. They are given time at slowestRate, in bytes a second.
	readAhead, slowestRate = 32 << 20, 100 << 10
)

func newBucket(prefix string, client Client) *bucket {
	return &bucket{prefix: prefix, client: client, policy: retry.Policy{
		Attempts: 3, Patience: time.Minute,
		MayPass: func(err error) bool {
			return !errors.Is(err, ErrRefused) && !errors.Is(err, fs.ErrNotExist) && !errors.As(err, new(*fs.PathError))
		},
		OnRetry: func(err error) { slog.Warn("a request to the store failed; trying again", "cause", err) },
	}}
}

func (b *bucket) remedy(cause error) string {
	if name, is := errors.AsType[*NameError](cause); is {
		return strings.TrimSuffix("choose a prefix without control characters or "+name.Unfit, " or ")
	} else if errors.As(cause, new(*fs.PathError)) {
		return "point TMPDIR at a folder with room"
	}
	return b.client.Advice()
}

var errSilent = errors.New("the store did not answer in time")

// do makes a request until it succeeds. The request calls expect whenever it gets further, with the bytes to move until it next does.
func (b *bucket) do(ctx context.Context, request func(ctx context.Context, expect func(bytes int64)) error) error {
	return b.policy.Do(ctx, func() error {
		attempt, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		timer := time.AfterFunc(silence, func() { cancel(errSilent) })
		defer timer.Stop()
		err := request(attempt, func(bytes int64) { timer.Reset(silence + time.Duration(bytes/slowestRate)*time.Second) })
		if err != nil && attempt.Err() != nil {
			return context.Cause(attempt)
		}
		return err
	})
}

// watchedFile tells of each read and write.
type watchedFile struct {
	file  *os.File
	onUse func()
}

func (w watchedFile) ReadAt(into []byte, at int64) (int, error) {
	w.onUse()
	return w.file.ReadAt(into, at)
}

func (w watchedFile) WriteAt(data []byte, at int64) (int, error) {
	w.onUse()
	return w.file.WriteAt(data, at)
}

func (b *bucket) draft() (*os.File, error) {
	file, err := os.CreateTemp("", "tap-mysql-file-*")
	if err == nil {
		// Where an open file can be unlinked, not even a kill leaves it behind.
		_ = os.Remove(file.Name())
	}
	return file, err
}

func (b *bucket) publish(ctx context.Context, draft *os.File, name string) error {
	size, err := draft.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return b.do(ctx, func(ctx context.Context, expect func(int64)) error {
		body := watchedFile{draft, func() { expect(min(size, readAhead)) }}
		return b.client.Upload(ctx, keyOf(b.prefix, name), io.NewSectionReader(body, 0, size))
	})
}

func (b *bucket) open(ctx context.Context, name string) (*File, error) {
	file, err := b.draft()
	if err != nil {
		return nil, err
	}
	var copied int64
	err = b.do(ctx, func(ctx context.Context, expect func(int64)) error {
		content, err := b.client.Download(ctx, keyOf(b.prefix, name))
		if err != nil {
			return err
		}
		defer content.Close()
		copied, err = io.Copy(io.NewOffsetWriter(watchedFile{file, func() { expect(0) }}, 0), content)
		return err
	})
	if err != nil {
		drop(file)
		return nil, err
	}
	return &File{io.NewSectionReader(file, 0, copied), func() { drop(file) }}, nil
}

func (b *bucket) list(ctx context.Context, folder string) (objects []Object, err error) {
	asPrefix := func(name string) string { return strings.TrimPrefix(name+"/", "/") }
	for marker, isLast := "", false; !isLast; isLast = marker == "" {
		var page []Object
		var next string
		err := b.do(ctx, func(ctx context.Context, _ func(int64)) (err error) {
			page, next, err = b.client.List(ctx, asPrefix(keyOf(b.prefix, folder)), marker)
			return err
		})
		if err != nil {
			return nil, err
		} else if next != "" && next == marker {
			return nil, errors.New("the store gives the same page of a listing again and again")
		}
		for _, object := range page {
			if !strings.HasSuffix(object.Name, "/") {
				objects = append(objects, Object{strings.TrimPrefix(object.Name, asPrefix(b.prefix)), object.Size})
			}
		}
		marker = next
	}
	return objects, nil
}

func (b *bucket) remove(ctx context.Context, name string) error {
	return b.do(ctx, func(ctx context.Context, _ func(int64)) error { return b.client.Delete(ctx, keyOf(b.prefix, name)) })
}
