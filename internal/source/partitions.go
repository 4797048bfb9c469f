package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// Partitioning is a table's partitions, in the server's words.
type Partitioning struct {
	Method, Expression string
	// Partitions are in their order.
	Partitions []Partition
}

// Partition is one of them, with all of its subpartitions.
type Partition struct {
	Name string
	// Bound is what follows VALUES LESS THAN or VALUES IN.
	Bound string
	place int64
}

// Partitionings describes the partitions of the named tables. Names are folded if the server folds them.
func (c *Conn) Partitionings(ctx context.Context, names []table.Name) (map[table.Name]Partitioning, error) {
	const columns = "PARTITION_METHOD, PARTITION_EXPRESSION, PARTITION_NAME, PARTITION_DESCRIPTION, PARTITION_ORDINAL_POSITION"
	found := map[table.Name]Partitioning{}
	err := c.eachRow(ctx, tableScope(c.server, names), "PARTITIONS", columns, func(name table.Name, row Row) {
		if name = c.server.Fold(name); !row.IsNull(2) {
			found[name] = Partitioning{row.Text(0), row.Text(1), append(found[name].Partitions, Partition{row.Text(2), row.Text(3), row.Int(4)})}
		}
	})
	for name, p := range found {
		slices.SortFunc(p.Partitions, func(a, b Partition) int { return int(a.place - b.place) })
		p.Partitions = slices.Compact(p.Partitions)
		found[name] = p
	}
	return found, err
}

// AreEmpty says for each of some partitions whether it has no rows. It gives nil if the server refuses, as it does once one is gone.
func (c *Conn) AreEmpty(ctx context.Context, name table.Name, partitions []string) ([]bool, error) {
	questions := make([]string, len(partitions))
	for i, partition := range partitions {
		questions[i] = fmt.Sprintf("(SELECT 1 FROM %s PARTITION (%s) LIMIT 1) AS p%d", name.Quoted(), table.Quote(partition), i)
	}
	rows, err := c.Query(ctx, "SELECT "+strings.Join(questions, ", "))
	if isRefusal(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("looking for empty partitions of %s: %w", name, err)
	}
	answers := make([]bool, len(partitions))
	for i := range answers {
		answers[i] = rows[0].IsNull(i)
	}
	return answers, nil
}
