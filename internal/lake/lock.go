package lake

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tap-mysql/internal/filelock"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/store"
)

// lock keeps other runs out of a lake. Only the parts of a split share it.
type lock interface {
	// guard makes a write. It fails, and ends the write and its retries, as soon as another run may have the lake.
	guard(ctx context.Context, write func(context.Context) error) error
	release()
}

func acquire(ctx context.Context, s *store.Store, isShared bool) (lock, error) {
	if s.IsLocal() {
		return lockFolder(ctx, s, isShared)
	}
	return takeLease(ctx, s, isShared)
}

func inUse(s *store.Store) error {
	return fmt.Errorf("the lake %s is in use by another run; wait for that to end, or give this job a lake of its own", s)
}

// folderLock ends with its process.
type folderLock struct{ file *os.File }

func lockFolder(ctx context.Context, s *store.Store, isShared bool) (lock, error) {
	err := os.MkdirAll(s.Path, 0o777)
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(s.Place("_lock"), os.O_RDWR|os.O_CREATE, 0o666)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the lake: %w; give --lake a folder that may be written", err)
	}
	isOurs, err := filelock.Lock(ctx, file, isShared)
	if isOurs {
		return folderLock{file}, nil
	}
	if _ = file.Close(); err != nil {
		return nil, fmt.Errorf("the lake %s cannot be locked: %w; put it on a file system that has locks", s, err)
	}
	return nil, inUse(s)
}

func (folderLock) guard(ctx context.Context, write func(context.Context) error) error {
	return write(ctx)
}

func (l folderLock) release() { _ = l.file.Close() }

const (
	leaseFolder = "_leases"
	// leaseTerm is how long a lease must stay the same until its run counts as dead. The run itself stops writing after
	// two thirds of that.
	leaseTerm = 30 * time.Second
)

// lease is the lock of a bucket: an object that its run keeps rewriting. A run writes its own and then looks for others, so
// of two that start together at least one sees the other. No clocks are compared.
type lease struct {
	store *store.Store
	name  string
	stop  context.CancelFunc
	ended chan struct{}

	mu sync.Mutex
	// renewed is when the last write that succeeded began.
	renewed   time.Time
	hasLapsed bool
}

func takeLease(ctx context.Context, s *store.Store, isShared bool) (lock, error) {
	kind := "run-"
	if isShared {
		kind = "part-"
	}
	l := &lease{store: s, name: path.Join(leaseFolder, kind+rand.Text()), ended: make(chan struct{})}
	if err := s.Put(ctx, l.name, []byte("0")); err != nil {
		return nil, err
	}
	// However long that took, a run that has watched the lease meanwhile has one of its own, which awaitOthers finds.
	l.renewed = time.Now()
	var renewing context.Context
	renewing, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	go l.renew(renewing)
	if err := l.awaitOthers(ctx, isShared); err != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

func (l *lease) renew(ctx context.Context) {
	defer close(l.ended)
	for count := 1; retry.Pause(ctx, leaseTerm/10) == nil && l.check() == nil; count++ {
		began := time.Now()
		attempt, cancel := context.WithTimeout(ctx, leaseTerm/5)
		if l.store.Put(attempt, l.name, []byte(strconv.Itoa(count))) == nil && l.check() == nil {
			l.mu.Lock()
			l.renewed = began
			l.mu.Unlock()
		}
		cancel()
	}
}

// awaitOthers fails if another lease is being renewed, and removes those that are not.
func (l *lease) awaitOthers(ctx context.Context, isShared bool) error {
	objects, err := l.store.List(ctx, leaseFolder)
	if err != nil {
		return err
	} else if !slices.ContainsFunc(objects, func(o store.Object) bool { return o.Name == l.name }) {
		return fmt.Errorf("the store does not list %s, which it has just taken, so it cannot keep two runs apart; "+
			"check the endpoint, and take away any cache before it", l.store.Place(l.name))
	}
	others := map[string]string{}
	for _, object := range objects {
		if object.Name != l.name && (!isShared || !strings.HasPrefix(path.Base(object.Name), "part-")) {
			others[object.Name] = ""
		}
	}
	if len(others) == 0 {
		return nil
	}
	slog.Info(fmt.Sprintf("another run has a lease on the lake; waiting up to %s to see whether that is alive", leaseTerm))
	var since time.Time
	for len(others) > 0 {
		isLast := !since.IsZero() && time.Since(since) > leaseTerm
		if err := l.watch(ctx, others); err != nil {
			return err
		} else if isLast {
			break
		} else if since.IsZero() {
			since = time.Now()
		}
		if err := retry.Pause(ctx, leaseTerm/30); err != nil {
			return err
		}
	}
	for name := range others {
		if err := l.store.Remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// watch compares each lease with its content at the last look, and forgets those that are gone.
func (l *lease) watch(ctx context.Context, others map[string]string) error {
	for name, before := range others {
		switch now, err := l.store.Get(ctx, name); {
		case errors.Is(err, fs.ErrNotExist):
			delete(others, name)
		case err != nil:
			return err
		case before != "" && before != string(now):
			return inUse(l.store)
		default:
			others[name] = string(now)
		}
	}
	return nil
}

func (l *lease) guard(ctx context.Context, write func(context.Context) error) error {
	if err := l.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for l.check() == nil {
			if retry.Pause(ctx, leaseTerm/100) != nil {
				return
			}
		}
	}()
	err := write(ctx)
	return cmp.Or(l.check(), err)
}

// check also goes by the wall clock, since the other stands still while a machine sleeps.
func (l *lease) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hasLapsed = l.hasLapsed || max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) > leaseTerm*2/3; l.hasLapsed {
		return fmt.Errorf("the lease on the lake %s could not be renewed in time, so another run may have it; check the store, then run again", l.store)
	}
	return nil
}

func (l *lease) release() {
	l.stop()
	<-l.ended
	ctx, cancel := context.WithTimeout(context.Background(), leaseTerm/5)
	defer cancel()
	_ = l.store.Remove(ctx, l.name) // One that stays only makes the next run wait.
}
