package streams

import (
	"context"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/rows"
)

// settleVerdicts has the server judge the images that cannot be read again by key: a row's old values, and
// any row of a table with no key. So no key from outside the filter is sent as a delete.
func (f *follower) settleVerdicts(ctx context.Context, c *change) (err error) {
	if c.was != filter.AskServer && (c.is != filter.AskServer || len(f.shape.Key) > 0) {
		return nil
	}
	if c.was == filter.AskServer {
		if c.was, err = f.askServer(ctx, c.decoder, c.before); err != nil {
			return err
		}
	}
	if c.is == filter.AskServer {
		c.is, err = f.askServer(ctx, c.decoder, c.after)
	}
	return err
}

func (f *follower) askServer(ctx context.Context, decoder *rows.Decoder, image *binlog.Image) (filter.Verdict, error) {
	question, err := decoder.Question(image)
	if err != nil || question == "" {
		return filter.AskServer, err
	}
	conn, err := f.tail.Conn(ctx)
	if err != nil {
		return filter.AskServer, err
	}
	answer, err := conn.Query(ctx, question)
	if err != nil || answer[0].Int(0) != 1 {
		return filter.Out, err
	}
	return filter.In, nil
}
