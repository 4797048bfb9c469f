package lake

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/store"
)

func newStore(t *testing.T) *store.Store {
	t.Helper()
	return store.InFolder(store.Root{Scheme: "file", Path: t.TempDir()}, store.Handed)
}

func mustLease(t *testing.T, s *store.Store, isShared bool) *lease {
	t.Helper()
	l, err := takeLease(t.Context(), s, isShared)
	if err != nil {
		t.Fatal(err)
	}
	return l.(*lease)
}

func TestOnlyPartsShareALease(t *testing.T) {
	for _, c := range []struct{ first, second bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		synctest.Test(t, func(t *testing.T) {
			s := newStore(t)
			first := mustLease(t, s, c.first)
			second, err := takeLease(t.Context(), s, c.second)
			if isRefused := err != nil && strings.Contains(err.Error(), "in use"); isRefused == (c.first && c.second) {
				t.Errorf("%+v: got %v", c, err)
			}
			if err == nil {
				second.release()
			}
			time.Sleep(3 * leaseTerm)
			if err := first.check(); err != nil {
				t.Error(err)
			}
			first.release()
			began := time.Now()
			if mustLease(t, s, false).release(); time.Since(began) > 0 {
				t.Errorf("%+v: a lease was left behind", c)
			}
		})
	}
}

func TestLeaseOfAKilledRunIsTakenOnlyAfterThatHasStoppedWriting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		killed := mustLease(t, s, false)
		killed.stop()
		defer mustLease(t, s, false).release()
		if killed.check() == nil {
			t.Error("two runs may write")
		}
	})
}

func TestLeaseThatCouldNotBeRenewedStaysLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		l, folder := mustLease(t, s, false), s.Place(leaseFolder)
		defer l.release()
		if os.RemoveAll(folder) != nil || os.WriteFile(folder, nil, 0o600) != nil {
			t.Fatal("cannot put a file in the folder's place")
		}
		time.Sleep(leaseTerm)
		if err := os.Remove(folder); err != nil {
			t.Fatal(err)
		}
		if time.Sleep(leaseTerm); l.check() == nil {
			t.Error("the run goes on writing")
		}
	})
}

// fickleClient is a bucket that can be down. It knows only the last object that it took.
type fickleClient struct {
	store.Client
	upFrom  atomic.Pointer[time.Time]
	last    atomic.Pointer[string]
	isStale bool
}

func (c *fickleClient) goDown(length time.Duration) { c.upFrom.Store(new(time.Now().Add(length))) }

func (c *fickleClient) Upload(_ context.Context, key string, _ *io.SectionReader) error {
	if from := c.upFrom.Load(); from != nil && time.Now().Before(*from) {
		return errors.New("it is down")
	}
	c.last.Store(&key)
	return nil
}

func (c *fickleClient) List(context.Context, string, string) ([]store.Object, string, error) {
	if c.isStale {
		return nil, "", nil
	}
	return []store.Object{{Name: *c.last.Load()}}, "", nil
}

func (*fickleClient) Delete(context.Context, string) error { return nil }

func (*fickleClient) Advice() string { return "" }

func (c *fickleClient) open() *store.Store {
	return store.InBucket(store.Root{Scheme: "s3", Bucket: "b"}, c)
}

// A late marker would replace the next run's, whose rows would then outrank all later ones.
func TestWriteIsNotTriedAgainOnceTheLeaseIsLost(t *testing.T) {
	for outage, isLost := range map[time.Duration]bool{leaseTerm / 3: false, leaseTerm * 3 / 2: true} {
		synctest.Test(t, func(t *testing.T) {
			client := &fickleClient{}
			s := client.open()
			l := &Lake{ctx: t.Context(), store: s, lock: mustLease(t, s, false)}
			defer l.Close()
			client.goDown(outage)
			err := l.writeMarker(1)
			if isLost != (err != nil) || isLost && (!strings.Contains(err.Error(), "could not be renewed") || *client.last.Load() == markerName) {
				t.Errorf("after %s: got %v, and the last write was of %s", outage, err, *client.last.Load())
			}
		})
	}
}

func TestLeaseOutlastsAStoreThatIsDownAtTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &fickleClient{}
		client.goDown(leaseTerm)
		l := mustLease(t, client.open(), false)
		defer l.release()
		if err := l.check(); err != nil {
			t.Error(err)
		}
	})
}

func TestLeaseNeedsAListingThatIsUpToDate(t *testing.T) {
	if _, err := takeLease(t.Context(), (&fickleClient{isStale: true}).open(), false); err == nil || !strings.Contains(err.Error(), "does not list") {
		t.Errorf("got %v", err)
	}
}

func TestStreamsHaveFoldersOfTheirOwn(t *testing.T) {
	for stream, want := range map[string]string{
		"shop-order_items": "shop-order_items", "thé.v2": "thé.v2", "..": "~2E~2E", "_lock": "~5Flock", "a/b *?": "a~2Fb~20~2A~3F", "a~2Fb": "a~7E2Fb",
	} {
		if got := folderOf(stream); got != want {
			t.Errorf("%s goes to %s, want %s", stream, got, want)
		}
	}
}
