package tap

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/catalog"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/streams"
)

func (c *checkup) streams(ctx context.Context) error {
	names := make([]table.Name, len(c.job.Streams))
	for i, s := range c.job.Streams {
		names[i] = s.Table
	}
	tables, err := c.conn.Describe(ctx, names)
	if err != nil {
		return err
	}
	var outlooks []streams.Outlook
	err = c.makeWay(ctx, func() (err error) {
		outlooks, err = streams.Preview(ctx, c.job)
		return err
	})
	defer c.conn.Close()
	if err != nil {
		return err
	}
	c.connectionLimit(outlooks)
	byName := map[string]streams.Outlook{}
	for _, outlook := range outlooks {
		byName[outlook.Stream] = outlook
	}
	c.mergedStreams(tables, byName)
	for _, s := range c.job.Streams {
		c.section(s.Name)
		if err := c.stream(ctx, s, tables[s.Table], byName[s.Name]); err != nil {
			return err
		}
	}
	return nil
}

func (c *checkup) stream(ctx context.Context, s spec.Stream, t *table.Table, outlook streams.Outlook) error {
	grant := fmt.Sprintf("GRANT SELECT ON %s TO %s;", s.Table.Quoted(), c.account)
	if t == nil && outlook.Problem == nil {
		var nearest string
		// A name that has been synced is no typo, nor are many.
		const mostSuggestions = 10
		if !c.job.State.Has(s.Name) && c.suggestions < mostSuggestions {
			c.suggestions++
			nearest = catalog.SuggestTable(ctx, c.conn, s.Table)
		}
		c.warn("%s is gone or hidden from the account, and will be skipped%s", s.Table, cmp.Or(nearest, "; if it exists: "+grant))
		return nil
	}
	if outlook.Problem != nil {
		c.problem(outlook.Problem)
	} else {
		if err := c.readable(ctx, s.Table, outlook, grant); err != nil {
			return err
		}
		c.keys(t, outlook)
		c.columns(outlook)
		for _, cascade := range outlook.Cascades {
			c.note("%s", cascade)
		}
		c.line("next run", fmt.Sprintf("%s: %s", outlook.Method, outlook.Plan))
	}
	for _, warning := range outlook.Warnings {
		c.warn("%s", warning)
	}
	return nil
}

// readable queries a table as a sync does. Any privilege makes a table visible, so nothing less shows that it
// can be read.
func (c *checkup) readable(ctx context.Context, name table.Name, outlook streams.Outlook, grant string) error {
	query := "SELECT 1 FROM " + name.Quoted() + " WHERE FALSE"
	err := c.conn.Stream(ctx, query, func([]table.Field) error { return nil }, func([][]byte) error { return nil })
	switch code := source.ErrorCode(err); {
	case code == 0, code == mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED && source.IsTransient(err):
		return err // Every other stream would wait as long.
	case code == mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED && outlook.ReplicationKey == "" && strings.HasPrefix(outlook.Plan, "read the log"):
		c.warn("the log can be read, but a copy would fail: %v", err)
	case code == mysql.ER_TABLEACCESS_DENIED_ERROR:
		c.problem(fmt.Errorf("the account may not read the table; run %s", grant))
	default:
		c.problem(fmt.Errorf("the table cannot be read: %w", err))
	}
	return nil
}

func (c *checkup) keys(t *table.Table, outlook streams.Outlook) {
	switch {
	case len(outlook.Key) > 0:
		c.note("key: %s", strings.Join(outlook.Key, ", "))
	case t.IsView:
		c.warn("no key, so a target can only append; name one with view-key-properties in the catalog")
	default:
		c.warn("no key, so a target can only append and a copy cannot resume; to add one: "+
			"ALTER TABLE %s ADD PRIMARY KEY (...);", t.Name.Quoted())
	}
	switch column := outlook.ReplicationKey; {
	case column == "" && outlook.Method == spec.LogBased:
		c.note("no replication key, so a log gap costs a new copy")
	case column == "":
		c.note("no replication key")
	case t.IsView:
		c.note("replication key: %s", column)
	case t.IndexLedBy(column) != nil:
		c.note("replication key: %s, indexed", column)
	case outlook.Method == spec.FullTable:
		c.note("replication key: %s, not indexed", column)
	default:
		c.warn("replication key %s is not indexed, so a query by it scans the table; to index it: ALTER TABLE %s ADD INDEX (%s);",
			column, t.Name.Quoted(), table.Quote(column))
	}
}
