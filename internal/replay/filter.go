package replay

import (
	"context"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/rows"
)

// Filter has the server apply the row filter to the images that cannot be read again by key: a row's old values, and
// any row of a table with no key. So no key from outside the filter is sent as a delete.
func (t *Table) Filter(ctx context.Context, c *rows.Change) (err error) {
	if c.Was != filter.AskServer && (c.Is != filter.AskServer || len(t.work.Shape.Key) > 0) {
		return nil
	}
	if c.Was == filter.AskServer {
		if c.Was, err = t.askServer(ctx, c.Decoder, c.Before); err != nil {
			return err
		}
	}
	if c.Is == filter.AskServer {
		c.Is, err = t.askServer(ctx, c.Decoder, c.After)
	}
	return err
}

func (t *Table) askServer(ctx context.Context, decoder *rows.Decoder, image *binlog.Image) (filter.Verdict, error) {
	question, err := decoder.Question(image)
	if err != nil || question == "" {
		return filter.AskServer, err
	}
	answer, err := t.base.Rows().Query(ctx, question)
	if err != nil || answer[0].Int(0) != 1 {
		return filter.Out, t.work.Shape.Discreet(err)
	}
	return filter.In, nil
}
