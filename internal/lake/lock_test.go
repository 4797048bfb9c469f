package lake

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/store"
)

func newStore(t *testing.T) *store.Store {
	t.Helper()
	return store.InFolder(store.Root{Scheme: "file", Path: t.TempDir()}, store.Handed)
}

func mustLease(t *testing.T, s *store.Store, isShared bool) lock {
	t.Helper()
	l, err := takeLease(t.Context(), s, isShared)
	if err != nil {
		t.Fatal(err)
	}
	return l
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
		killed := mustLease(t, s, false).(*lease)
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

func TestStreamsHaveFoldersOfTheirOwn(t *testing.T) {
	for stream, want := range map[string]string{
		"shop-order_items": "shop-order_items", "thé.v2": "thé.v2", "..": "~2E~2E", "_lock": "~5Flock", "a/b *?": "a~2Fb~20~2A~3F", "a~2Fb": "a~7E2Fb",
	} {
		if got := folderOf(stream); got != want {
			t.Errorf("%s goes to %s, want %s", stream, got, want)
		}
	}
}
