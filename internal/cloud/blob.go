package cloud

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"unicode"

	"gocloud.dev/blob"

	"tap-mysql/internal/store"
)

// blobBucket is a store that gocloud.dev/blob speaks to. The provider's own retries are off, since package store has them.
type blobBucket struct {
	bucket *blob.Bucket
	// answer gives what the store said, if an error holds that.
	answer func(error) error
	// respelled are the printable characters that blob would store under another spelling, where no reader finds them.
	respelled string
	advice    string
	// putWhole, if it is set, sends a file of up to largestWhole bytes straight from the disk.
	putWhole func(ctx context.Context, key string, body *io.SectionReader) error
}

const contentType = "application/octet-stream"

// largestWhole is above the size of a lake's files. An upload in parts through the S3 SDK takes about 100 MB of memory.
var largestWhole int64 = 1 << 30

func (b *blobBucket) Advice() string { return b.advice }

func (b *blobBucket) explain(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(b.answer(err), unanswered(err))
}

func (b *blobBucket) Upload(ctx context.Context, key string, body *io.SectionReader) error {
	if strings.ContainsAny(key, b.respelled) || strings.ContainsFunc(key, unicode.IsControl) {
		return &store.NameError{Unfit: b.respelled}
	} else if b.putWhole != nil && body.Size() <= largestWhole {
		return b.explain(b.putWhole(ctx, key, body))
	}
	// Each part that is under way is in memory.
	return b.explain(b.bucket.Upload(ctx, key, body, &blob.WriterOptions{ContentType: contentType, MaxConcurrency: 2}))
}

func (b *blobBucket) Download(ctx context.Context, key string) (io.ReadCloser, error) {
	content, err := b.bucket.NewReader(ctx, key, nil)
	if err != nil {
		return nil, b.explain(err)
	}
	return download{content}, nil
}

// download takes blob's stack trace off the error of a read.
type download struct{ io.ReadCloser }

func (d download) Read(into []byte) (int, error) {
	n, err := d.ReadCloser.Read(into)
	return n, cmp.Or(errors.Unwrap(err), err)
}

func (b *blobBucket) List(ctx context.Context, prefix, marker string) (page []store.Object, next string, err error) {
	const pageSize = 1000
	objects, token, err := b.bucket.ListPage(ctx, []byte(cmp.Or(marker, string(blob.FirstPageToken))), pageSize, &blob.ListOptions{Prefix: prefix})
	for _, object := range objects {
		page = append(page, store.Object{Name: object.Key, Size: object.Size})
	}
	return page, string(token), b.explain(err)
}

func (b *blobBucket) Delete(ctx context.Context, key string) error {
	return b.explain(b.bucket.Delete(ctx, key))
}
