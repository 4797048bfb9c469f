package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Relative is a database that speaks MySQL's protocol and SQL, and has no binary log that covers its tables.
type Relative string

// The relatives that the tap knows. PlanetScale is Vitess.
const (
	Vitess Relative = "Vitess"
	TiDB   Relative = "TiDB"
)

// recognize finds out what answers, from the version in its greeting and the words in which it describes itself.
func (c *Conn) recognize(ctx context.Context, greeting string) error {
	m := c.manners
	var comment *string
	if m.change(func() { comment = m.comment }); comment == nil {
		// Proxies answer this question themselves, if it is spelled as the mysql client spells it.
		rows, err := c.Query(ctx, "select @@version_comment limit 1")
		if err != nil && !isRefusal(err) {
			return err
		}
		if comment = new(string); len(rows) > 0 {
			*comment = rows[0].Text(0)
		}
		m.change(func() { m.comment = comment })
	}
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(greeting+c.server.Version+*comment, word) })
	}
	switch {
	case says("TiDB"):
		c.server.Relative = TiDB
	case says("Vitess", "PlanetScale", "(Git revision"):
		c.server.Relative = Vitess
		m.skip("timestamp", selectLimit, statisticsAge, generatedKeys, resultsCharset)
	case says("(ProxySQL)"):
		m.refusesPipelining.Store(true)
		// Its rules may route only the queries on some tables, and then no trial would show that these pin the session.
		m.skip("timestamp", "net_write_timeout", "sql_quote_show_create", statisticsAge, generatedKeys, versioningPoint)
	}
	return nil
}

// querySchemas runs a query on information_schema whose first column is a database. The query is made for a list of
// databases. Vitess answers for one keyspace at a time, and with the name under which one of its shards stores it.
func (c *Conn) querySchemas(ctx context.Context, databases []string, query func(databases []string) string) ([]Row, error) {
	if c.server.Relative != Vitess {
		return c.Query(ctx, query(databases))
	}
	var all []Row
	for _, keyspace := range slices.Compact(slices.Sorted(slices.Values(databases))) {
		rows, err := c.Query(ctx, query([]string{keyspace}))
		if err != nil {
			return nil, fmt.Errorf("keyspace %s: %w", keyspace, err)
		}
		for _, row := range rows {
			row[0].text = keyspace
		}
		all = append(all, rows...)
	}
	return all, nil
}
