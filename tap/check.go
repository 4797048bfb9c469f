package tap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Check reports on the server and on each selected stream, and changes nothing. It fails if a sync would.
func (t *Tap) Check(ctx context.Context, out io.Writer) error {
	c := new(checkup)
	// What was learned before an error is worth printing too.
	return errors.Join(c.conclude(t.check(ctx, c)), c.writeText(out))
}

// CheckJSON is Check for programs. It writes one JSON object, whatever the outcome.
func (t *Tap) CheckJSON(ctx context.Context, out io.Writer) error {
	c := new(checkup)
	return errors.Join(c.conclude(t.check(ctx, c)), c.writeJSON(out))
}

func (t *Tap) check(ctx context.Context, c *checkup) (err error) {
	if c.job, err = t.job(ctx); err != nil {
		return err
	}
	if c.conn, err = t.dial(ctx); err != nil {
		return err
	}
	defer c.conn.Close()
	if err := c.server(ctx); err != nil {
		return err
	}
	c.section("Selection")
	c.note("%s", t.describeInputs(len(c.job.Streams)))
	if len(c.job.Streams) == 0 {
		c.warn("a sync would send nothing; check filter_dbs, the selection and the account's SELECT grants")
	}
	c.target()
	c.bucket(ctx, t.config.Batch)
	return c.streams(ctx)
}

func (c *checkup) target() {
	c.section("Target")
	switch target := &c.job.Run.Target; {
	case !target.IsKnown():
		c.note("no loader is named; set target, and the tap avoids that loader's known faults")
	case !c.job.Run.ActivateVersion:
		c.note("%s, without ACTIVATE_VERSION, so a copy removes no row that is gone", target.Name)
	default:
		c.note("%s", target.Name)
	}
	for _, note := range c.job.Run.Target.Notes {
		c.line("note", note)
	}
	// Whether the runner will be used is not known here, so what concerns only a pipe is left to the run.
	job := c.job
	job.Run.HasRunner = true
	for _, warning := range cautions(&job) {
		c.warn("%s", warning)
	}
}

// describeInputs matters under "meltano invoke", which passes a catalog and a state only if an earlier run
// left them behind.
func (t *Tap) describeInputs(streams int) string {
	selection, state := "the select setting, since no catalog is given", "no state is given, so the plans are for a first run"
	if t.inputs.Catalog != "" {
		selection = "the catalog " + t.inputs.Catalog
	}
	if t.inputs.State != "" {
		state = "the plans start from the state " + t.inputs.State
	}
	return fmt.Sprintf("%s chosen by %s; %s", counted(streams, "stream"), selection, state)
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// firstRow runs a query that gives one row.
func firstRow(ctx context.Context, conn *source.Conn, query string) (source.Row, error) {
	rows, err := conn.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("the server gave no row for %s", query)
	}
	return rows[0], nil
}

// quoteAccount turns CURRENT_USER()'s user@host into the form that GRANT takes.
func quoteAccount(account string) string {
	at := strings.LastIndex(account, "@")
	return table.Quote(account[:max(at, 0)]) + "@" + table.Quote(account[at+1:])
}
