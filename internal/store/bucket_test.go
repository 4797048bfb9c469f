package store

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/retry"
)

// slowClient moves a megabyte in each pause, and its listing never ends.
type slowClient struct {
	Client
	pause time.Duration
	key   string
}

const largeFile = 64 << 20

type slowReader struct {
	ctx   context.Context
	pause time.Duration
}

func (r slowReader) Read(into []byte) (int, error) {
	return len(into), retry.Pause(r.ctx, r.pause*time.Duration(len(into)>>10)>>10)
}

func (c *slowClient) Upload(ctx context.Context, key string, body *io.SectionReader) error {
	c.key = key
	for part := make([]byte, 1<<20); ; {
		if _, err := body.Read(part); err != nil {
			return nil
		} else if err := retry.Pause(ctx, c.pause); err != nil {
			return err
		}
	}
}

func (c *slowClient) Download(ctx context.Context, _ string) (io.ReadCloser, error) {
	return io.NopCloser(io.LimitReader(slowReader{ctx, c.pause}, 8<<20)), nil
}

func (*slowClient) List(context.Context, string, string) ([]Object, string, error) {
	return nil, "more", nil
}

func (*slowClient) Advice() string { return "" }

func TestSlowStoreIsWaitedForAndAStalledOneIsNot(t *testing.T) {
	for pause, isStalled := range map[time.Duration]bool{20 * time.Second: false, 100 * time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			s := InBucket(Root{Scheme: "s3", Bucket: "b"}, &slowClient{pause: pause})
			expect := func(limit time.Duration, request func() error) {
				t.Helper()
				began, err := time.Now(), request()
				if isStalled != (err != nil) || isStalled && (!strings.Contains(err.Error(), "did not answer in time") || time.Since(began) > limit) {
					t.Errorf("with pauses of %s, got %v after %s", pause, err, time.Since(began))
				}
			}
			expect(20*time.Minute, func() error { return s.Put(t.Context(), "a", make([]byte, largeFile)) })
			expect(4*time.Minute, func() error { _, err := s.Get(t.Context(), "a"); return err })
		})
	}
}

func TestFileIsWhereItsURLSays(t *testing.T) {
	for _, prefix := range []string{"", "p"} {
		for _, name := range []string{"a", "/in/a", "in//a", "./a", "../../a"} {
			client := &slowClient{}
			s := InBucket(Root{Scheme: "s3", Bucket: "b", Path: prefix}, client)
			if err := s.Put(t.Context(), name, []byte("x")); err != nil || s.URL(name) != "s3://b/"+client.key {
				t.Errorf("%s is stored as %q: %v", s.URL(name), client.key, err)
			}
		}
	}
}

func TestListingThatRepeatsAPageEnds(t *testing.T) {
	if _, err := InBucket(Root{Scheme: "s3", Bucket: "b"}, &slowClient{}).List(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "same page") {
		t.Errorf("got %v", err)
	}
}
