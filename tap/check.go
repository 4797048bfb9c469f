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
	job, err := t.job(ctx)
	if err != nil {
		return err
	}
	conn, err := t.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	c := &checkup{conn: conn, job: job}
	err = c.server(ctx)
	if err == nil {
		c.section("Selection")
		c.note("%s", t.describeInputs(len(job.Streams)))
		if len(job.Streams) == 0 {
			c.warn("a sync would send nothing; check filter_dbs, the selection and the account's SELECT grants")
		}
		err = c.streams(ctx)
	}
	// What was learned before an error is worth printing too.
	if _, writeErr := io.WriteString(out, c.text.String()); err != nil || writeErr != nil {
		return errors.Join(err, writeErr)
	}
	return c.verdict(out)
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

// report is the text of a check, with a tally of what it found.
type report struct {
	text     strings.Builder
	heading  string
	warnings int
	problems []error
}

func (r *report) section(heading string) {
	if r.heading != "" {
		r.text.WriteString("\n")
	}
	r.heading = heading
	r.text.WriteString(heading + "\n")
}

func (r *report) line(mark, text string) { fmt.Fprintf(&r.text, "  %-8s %s\n", mark, text) }

func (r *report) note(format string, args ...any) { r.line("ok", fmt.Sprintf(format, args...)) }

func (r *report) warn(format string, args ...any) {
	r.warnings++
	r.line("warning", fmt.Sprintf(format, args...))
}

// problem records something that would make a sync fail.
func (r *report) problem(err error) {
	r.problems = append(r.problems, fmt.Errorf("%s: %w", r.heading, err))
	r.line("PROBLEM", err.Error())
}

func (r *report) verdict(out io.Writer) error {
	if len(r.problems) > 0 {
		return fmt.Errorf("a sync would fail (%s). %w", counted(len(r.problems), "problem"), r.problems[0])
	}
	_, err := fmt.Fprintf(out, "\nReady to sync, with %s.\n", counted(r.warnings, "warning"))
	return err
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
