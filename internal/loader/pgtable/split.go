package pgtable

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
)

// The loaders of one split's parts claim under one name, so that they let each other in and keep any other out. Each
// claim leaves a second row as a trace. A part that finds the trace, and the claim in other hands, has come too late.

// owner gives the name in the table's claims. That of a split is negative, and so no loader's own.
func (t *Table) owner() string {
	if t.split == "" {
		return t.db.id
	}
	return strconv.Itoa(-1 - int(crc32.ChecksumIEEE([]byte(t.split))>>2))
}

func (t *Table) takeForSplit(ctx context.Context, c *Conn, members []string) error {
	claims, trace := t.name.beside(claimsTable), "split "+t.split+" "
	results, err := c.queryAll(ctx, recurring("SELECT pg_advisory_lock_shared($1::integer, $2::integer)", loaderLocks, t.owner()),
		recurring(`SELECT c.member, c.loader = $3 FROM `+claims+` c JOIN `+claims+` trace ON trace.name = c.name AND trace.member = $4 || c.member
			WHERE c.name = $1 AND c.member IN (SELECT json_array_elements_text($2))`, t.name.Table, jsonList(members), t.owner(), trace))
	if err != nil {
		return err
	}
	// To take a claim again would wait for a moment at which none of the other parts is in a transaction.
	free := slices.Clone(members)
	for _, row := range results[1].Rows {
		if string(row[1]) != "t" {
			return fmt.Errorf("another job has written to %s since the parts of this split began, so this part is void; "+
				"go on from the state that `tap-mysql state merge` printed, or if there was no merge, stop that job and split again", t.name)
		}
		free = slices.DeleteFunc(free, func(member string) bool { return member == string(row[0]) })
	}
	if len(free) == 0 {
		return nil
	}
	if err := t.take(ctx, c, free); err != nil {
		return err
	}
	return c.exec(ctx, `INSERT INTO `+claims+` SELECT $1, $4 || member, $3 FROM json_array_elements_text($2) AS member ORDER BY member
		ON CONFLICT DO NOTHING`, t.name.Table, jsonList(free), t.owner(), trace)
}
