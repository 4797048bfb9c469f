package lake

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// ReadAhead reads the folders of some streams side by side. Declare would read one after the other, in four requests each. A failure
// is left for Declare to meet.
func (l *Lake) ReadAhead(ctx context.Context, streams []string) {
	// Where two names share a local folder, the second must find what the first has declared.
	if l.store.IsLocal() {
		return
	}
	l.declaring.Lock()
	defer l.declaring.Unlock()
	streams = slices.Compact(slices.Sorted(slices.Values(streams)))
	tables := make([]*table, len(streams))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(10) // The S3 and Azure clients keep that many connections open.
	for i, stream := range streams {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil && l.tables[stream] == nil {
				tables[i], err = l.loadTable(ctx, stream)
			}
			return err
		})
	}
	_ = group.Wait()
	for i, t := range tables {
		if t != nil {
			l.tables[streams[i]] = t
		}
	}
}
