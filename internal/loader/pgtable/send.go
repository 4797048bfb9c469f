package pgtable

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/jackc/pgx/v5/pgconn"
)

// send copies rows straight into the table where it expects no conflict, and otherwise merges them. The key's
// index refuses a COPY that was wrong to expect that.
func (t *Table) send(ctx context.Context, c *Conn, r *rows, list []row) error {
	// Fewer rows than this gain little by COPY, and say little about those to come.
	const manyRows = 500
	p := r.plan
	if p.opaqueKey && len(list) > 1 {
		for i := range list {
			if err := t.send(ctx, c, r, list[i:i+1]); err != nil {
				return err
			}
		}
		return nil
	}
	if t.db.settings.HardDelete && len(p.key) > 0 && slices.ContainsFunc(list, func(r row) bool { return r.deleted }) {
		deleted := slices.DeleteFunc(slices.Clone(list), func(r row) bool { return !r.deleted })
		if _, err := c.staged(ctx, p.deleteSQL, r, deleted, true); err != nil {
			return err
		}
		list = slices.DeleteFunc(slices.Clone(list), func(r row) bool { return r.deleted })
	}
	switch {
	case len(list) == 0:
		return nil
	case p.copyable && (len(p.key) == 0 || t.expectsNew && len(list) >= manyRows):
		_, err := c.pg.CopyFrom(ctx, r.copyReader(list), p.copySQL)
		return err
	}
	allNew, err := c.staged(ctx, p.insertSQL, r, list, false)
	t.expectsNew = allNew && (t.expectsNew || len(list) >= manyRows)
	return err
}

// stageBytes is the size of one statement's rows. With megabytes, the server spends a quarter of its time on
// fetching memory and handing it back.
const stageBytes = 128 << 10

// staged runs a statement on the rows, or on their keys, a few at a time. It reports whether each run gave true.
func (c *Conn) staged(ctx context.Context, text string, r *rows, list []row, ofKey bool) (all bool, err error) {
	places := r.plan.key
	if !ofKey {
		places = r.plan.everyField()
	}
	pipeline := c.pg.StartPipeline(ctx)
	pipeline.SendPrepare("", text, nil)
	for len(list) > 0 {
		count := 1
		for size := 0; count < len(list) && size < stageBytes; count++ {
			size += list[count].end - list[count].start
		}
		pipeline.SendQueryPrepared("", r.asArrays(list[:count], places, ofKey), []int16{binaryFormat}, nil)
		list = list[count:]
	}
	all, err = true, pipeline.Sync()
	for err == nil {
		var answer any
		answer, err = pipeline.GetResults()
		if _, last := answer.(*pgconn.PipelineSync); last {
			break
		}
		if reader, ok := answer.(*pgconn.ResultReader); ok {
			result := reader.Read()
			all, err = all && firstCell(result) == "t", result.Err
		}
	}
	return all, cmp.Or(err, pipeline.Close())
}

// findRefused narrows the records down to the first that the server refuses, in transactions that it rolls back.
func (t *Table) findRefused(ctx context.Context, c *Conn, r *rows, records []record, members []string) []record {
	errTrial := errors.New("only a trial")
	slices.SortFunc(r.list, func(a, b row) int { return a.record - b.record })
	conclusive := true
	at := sort.Search(len(r.list), func(last int) bool {
		t.expectsNew = false
		err := t.begin(ctx, c, members)
		if err == nil {
			err = t.send(ctx, c, r, r.list[:last+1])
		}
		conclusive = conclusive && (err == nil || isRowsFault(err))
		_ = c.finish(ctx, errTrial)
		return err != nil
	})
	if !conclusive || at == len(r.list) {
		return records
	}
	return records[r.list[at].record:][:1]
}
