package baseline

import (
	"context"
	"sync"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// routines caches what the server's triggers, views and functions mean for writes that are logged as text.
type routines struct {
	functions source.Functions

	mu sync.Mutex
	// writes holds the further steps that a write to a table stands for.
	writes map[table.Name][]ddl.Step
}

// ForgetRoutines is for a statement that is newer than the cache, and may have changed what it holds.
func (s *Source) ForgetRoutines() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routines = nil
}

// WithIndirectWrites adds the tables that a statement's writes reach through views, triggers and stored functions. Where
// those cannot be named, it adds a write with no table: to the written table's database, or for a function to any.
func (s *Source) WithIndirectWrites(ctx context.Context, steps []ddl.Step, text []byte) ([]ddl.Step, error) {
	for _, step := range steps {
		// Hosted servers write their own heartbeats as statements, to tables of the mysql database.
		if step.Kind != ddl.Write || step.Table.Table == "" || step.Table.Database == "mysql" {
			continue
		}
		known, err := s.readRoutines(ctx)
		if err != nil {
			return nil, err
		}
		further, err := known.writesThrough(ctx, s.pool, step.Table)
		if err != nil {
			return nil, err
		}
		if steps = append(steps, further...); known.functions.AreCalledBy(text) {
			steps = append(steps, ddl.Step{Kind: ddl.Write})
		}
	}
	return steps, nil
}

func (s *Source) readRoutines(ctx context.Context) (*routines, error) {
	s.mu.Lock()
	known := s.routines
	s.mu.Unlock()
	if known != nil {
		return known, nil
	}
	functions, err := source.Ask(ctx, s.pool, func(conn *source.Conn) (source.Functions, error) { return conn.StoredFunctions(ctx) })
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routines = &routines{functions: functions, writes: map[table.Name][]ddl.Step{}}
	return s.routines, nil
}

func (r *routines) writesThrough(ctx context.Context, pool *source.Pool, written table.Name) ([]ddl.Step, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	steps, isCached := r.writes[written]
	if isCached {
		return steps, nil
	}
	var reached []table.Name
	var isAll bool
	err := pool.Use(ctx, func(conn *source.Conn) (err error) {
		reached, isAll, err = conn.IndirectWrites(ctx, written)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, name := range reached {
		steps = append(steps, ddl.Step{Kind: ddl.Write, Table: name})
	}
	if !isAll {
		steps = append(steps, ddl.Step{Kind: ddl.Write, Table: table.Name{Database: written.Database}, Other: written})
	}
	r.writes[written] = steps
	return steps, nil
}
