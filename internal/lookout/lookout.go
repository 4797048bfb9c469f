// Package lookout finds the tables that appear while a run follows the log. A statement in the log only says where to
// look, and the server's own list decides. That list is also read now and then, for what the log does not show: a grant, a
// view, or a table that was made while no stream read the log.
package lookout

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tap-mysql/catalog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Lookout serves one session. Hear is safe from any goroutine, and the rest is for one. A nil Lookout finds nothing.
type Lookout struct {
	scout *catalog.Scout
	pool  *source.Pool

	mu sync.Mutex
	// heard has the names that statements have given to tables since the last look.
	heard map[table.Name]bool

	// listing is nil unless a list is being read.
	listing chan listing
	// lastWhole is when the last list of all databases ended, and wholeCost is how long it took.
	lastWhole time.Time
	wholeCost time.Duration
}

type listing struct {
	tables  []source.Listed
	isWhole bool
	cost    time.Duration
}

// New gives nil if the scout is nil.
func New(scout *catalog.Scout, pool *source.Pool) *Lookout {
	if scout == nil {
		return nil
	}
	return &Lookout{scout: scout, pool: pool, heard: map[table.Name]bool{}}
}

// Hear takes the steps of a statement in the log.
func (l *Lookout) Hear(steps []ddl.Step) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range steps {
		switch s.Kind {
		case ddl.Create, ddl.CreateLike, ddl.Unreadable:
			l.heard[s.Table] = true
		case ddl.Rename:
			l.heard[s.Other] = true
		default:
		}
	}
}

// IsBusy reports whether Look should be called again soon.
func (l *Lookout) IsBusy() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listing != nil || len(l.heard) > 0
}

// Look gives the tables that have been found since the last call, and never waits. Lists are read in the group, so that the
// log is read meanwhile. All databases are listed at the first call, and then no more often than the interval.
func (l *Lookout) Look(ctx context.Context, group *errgroup.Group, interval time.Duration) (found []spec.Stream) {
	if l == nil {
		return nil
	}
	select {
	case done := <-l.listing:
		if l.listing, found = nil, l.scout.Take(done.tables); done.isWhole {
			l.lastWhole, l.wholeCost = time.Now(), done.cost
		}
	default:
	}
	if l.listing != nil {
		return found
	}
	// The whole list costs more the more tables the server has, and may take this share of its time.
	const share = 200
	if databases := l.takeHeard(); time.Since(l.lastWhole) >= max(interval, share*l.wholeCost) {
		l.list(ctx, group, nil)
	} else if len(databases) > 0 {
		l.list(ctx, group, databases)
	}
	return found
}

// takeHeard gives the databases in which a table that would be taken has been heard of.
func (l *Lookout) takeHeard() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	databases := map[string]bool{}
	for name := range l.heard {
		if l.scout.MayTake(name) {
			databases[name.Database] = true
		}
	}
	clear(l.heard)
	return slices.Collect(maps.Keys(databases))
}

func (l *Lookout) list(ctx context.Context, group *errgroup.Group, databases []string) {
	result := make(chan listing, 1)
	l.listing = result
	group.Go(func() error {
		return l.pool.Use(ctx, func(conn *source.Conn) error {
			began := time.Now()
			tables, err := l.scout.List(ctx, conn, databases)
			if err == nil {
				result <- listing{tables, databases == nil, time.Since(began)}
			}
			return err
		})
	})
}
