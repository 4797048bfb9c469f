package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tap-mysql/internal/source"
)

// ErrLocked says that a table gave no answer, and was passed over so that the others could go on.
var ErrLocked = fmt.Errorf("%w, so it waits while the other streams go on", source.ErrHeldUp)

// askPastLocks is QueryEach for quick queries on one table each. One that takes long has source.ErrHeldUp for its answer.
func askPastLocks(ctx context.Context, pool *source.Pool, queries []string) (all []source.Answer, err error) {
	for len(all) < len(queries) {
		var flight source.Flight
		some := queries[len(all):]
		if full := slices.IndexFunc(some, func(sql string) bool { return !flight.Takes(sql) }); full >= 0 {
			some = some[:full]
		}
		answers, err := source.Briefly(ctx, func(ctx context.Context) ([]source.Answer, error) { return pool.QueryEach(ctx, some) })
		if errors.Is(err, source.ErrHeldUp) {
			answers, err = askOneByOne(ctx, pool, some)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, answers...)
	}
	return all, nil
}

// askOneByOne times only the queries, since connecting may be slow too.
func askOneByOne(ctx context.Context, pool *source.Pool, queries []string) ([]source.Answer, error) {
	answers := make([]source.Answer, len(queries))
	for i, sql := range queries {
		a := &answers[i]
		a.Rows, a.Err = source.Ask(ctx, pool, func(conn *source.Conn) ([]source.Row, error) {
			return source.Briefly(ctx, func(ctx context.Context) ([]source.Row, error) { return conn.Query(ctx, sql) })
		})
		if a.Err != nil && !errors.Is(a.Err, source.ErrHeldUp) && !source.IsRefusal(a.Err) {
			return nil, a.Err
		}
	}
	return answers, nil
}
