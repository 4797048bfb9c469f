package scan

import (
	"context"
	"slices"

	"tap-mysql/internal/repkey"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// exactAsText are the usual types of a replication key, whose values lose nothing outside a prepared statement.
var exactAsText = []string{"int", "bigint", "datetime", "timestamp"}

// readHighestAhead asks many tables at once for their highest keys, which spares each two round trips. A table that gives
// no plain answer is asked again on its own.
func readHighestAhead(ctx context.Context, pool *source.Pool, questions []*KeyQuestion) error {
	var asked []*KeyQuestion
	var queries []string
	for _, q := range questions {
		if query := q.highestQuery(); query != "" {
			asked, queries = append(asked, q), append(queries, query)
		}
	}
	if len(asked) < 2 {
		return nil
	}
	answers, err := pool.QueryEach(ctx, queries)
	for i, answer := range answers {
		if q := asked[i]; answer.Err == nil && len(answer.Rows) == 1 {
			if token, err := value.TokenOf(q.Work.Key.Column, singer.Quote(answer.Rows[0].Text(0))); err == nil {
				q.ahead = []byte(token)
			}
		}
	}
	return err
}

// highestQuery is "" where the answer would not be quick and exact.
func (q *KeyQuestion) highestQuery() string {
	shape, column := q.Work.Shape, q.Work.Key.Column
	if q.Sent != nil || !slices.Contains(exactAsText, column.Type) || shape.Table.IndexLedBy(column.Name) == nil {
		return ""
	}
	conditions, err := q.Work.Key.Between(repkey.Bound{Operator: ">=", Token: q.Saved})
	if err != nil {
		return ""
	}
	name := table.Quote(column.Name)
	query, err := shape.SQL(name, rows.Query{Where: conditions, OrderBy: name + " DESC", Limit: 1})
	if err != nil {
		return ""
	}
	return query
}
