package lake

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/store"
)

// farClient is an empty bucket that takes a second to answer.
type farClient struct{ store.Client }

func (farClient) List(context.Context, string, string) ([]store.Object, string, error) {
	time.Sleep(time.Second)
	return nil, "", nil
}

func (farClient) Download(context.Context, string) (io.ReadCloser, error) {
	time.Sleep(time.Second)
	return nil, fs.ErrNotExist
}

func (farClient) Advice() string { return "" }

func TestFoldersInABucketAreReadSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Lake{ctx: t.Context(), store: store.InBucket(store.Root{Scheme: "s3"}, farClient{}), tables: map[string]*table{}}
		var streams []string
		for i := range 20 {
			streams = append(streams, fmt.Sprint("t", i))
		}
		began := time.Now()
		l.ReadAhead(t.Context(), streams)
		for _, stream := range streams {
			if found, err := l.findTable(stream, spec.Member{}, false); err != nil || found.folder != stream {
				t.Fatalf("%s gives %v, %v", stream, found, err)
			}
		}
		if took := time.Since(began); took > 6*time.Second {
			t.Errorf("it took %s", took)
		}
	})
}
