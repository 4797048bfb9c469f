package pgtable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"slices"
	"strconv"
	"time"
)

// A table, or each member of a merged one, is claimed by one loader at a time. A claim is a row that names the
// loader, and holds while one of its sessions has the advisory lock of that name. A lock for each table would
// exhaust the server's lock table at a few thousand.

// The first keys of the advisory locks: "tpgl" and "tpgd" as numbers.
const (
	loaderLocks     = "1953523564"
	definitionLocks = "1953523556"
)

// wholeTable is the member that stands for a table that is not merged.
const wholeTable = ""

const liveLoaders = `SELECT objid::integer AS loader, pid FROM pg_locks
	WHERE locktype = 'advisory' AND classid = ` + loaderLocks + ` AND objsubid = 2
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`

// lockDefinition makes the loaders take turns at changing the named thing, until the transaction ends.
func lockDefinition(name string) statement {
	return recurring("SELECT pg_advisory_xact_lock($1::integer, $2::integer)", definitionLocks, strconv.Itoa(int(crc32.ChecksumIEEE([]byte(name))>>1)))
}

// claim waits for other loaders to leave the members. It runs outside a transaction.
func (t *Table) claim(ctx context.Context, c *Conn, members []string) error {
	members = slices.DeleteFunc(slices.Clone(members), func(member string) bool { return t.claimed[member] })
	if len(members) == 0 {
		return nil
	}
	claimFor := t.take
	if t.split != "" {
		claimFor = t.takeForSplit
	}
	if err := claimFor(ctx, c, members); err != nil {
		return err
	}
	for _, member := range members {
		t.claimed[member] = true
	}
	return nil
}

func (t *Table) take(ctx context.Context, c *Conn, members []string) error {
	claims, list := t.name.beside(claimsTable), jsonList(members)
	take := recurring(`INSERT INTO `+claims+` AS c SELECT $1, member, $3 FROM json_array_elements_text($2) AS member ORDER BY member
		ON CONFLICT (name, member) DO UPDATE SET loader = excluded.loader
		WHERE c.loader = excluded.loader OR c.loader NOT IN (SELECT loader FROM (`+liveLoaders+`) AS live)`, t.name.Table, list, t.owner())
	deadline := time.Now().Add(t.db.settings.LockTimeout)
	for tries := 0; ; tries++ {
		results, err := c.queryAll(ctx, take)
		if err != nil {
			return err
		}
		if int(results[0].CommandTag.RowsAffected()) == len(members) {
			return nil
		}
		if time.Now().After(deadline) {
			return t.rivalError(ctx, c, list)
		}
		if tries == 20 {
			slog.Info(fmt.Sprintf("%s: waiting for another loader to leave %s", t.stream, t.name))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (t *Table) rivalError(ctx context.Context, c *Conn, members string) error {
	rival, err := c.value(ctx, `SELECT CASE member WHEN '' THEN '' ELSE ', the member ' || member END || ', from server process ' || pid
		FROM `+t.name.beside(claimsTable)+` JOIN (`+liveLoaders+`) AS live USING (loader)
		WHERE name = $1 AND member IN (SELECT json_array_elements_text($2)) AND loader <> $3`, t.name.Table, members, t.owner())
	if err != nil {
		return err
	}
	return fmt.Errorf("another loader is writing to %s%s; wait for it to end or stop it, then run again with the last saved state", t.name, rival)
}

// fence counts the claims that still hold, and keeps them until the transaction ends.
func (t *Table) fence(members []string) statement {
	return recurring(`SELECT FROM `+t.name.beside(claimsTable)+`
		WHERE name = $1 AND member = ANY (ARRAY(SELECT json_array_elements_text($2))) AND loader = $3 FOR SHARE`,
		t.name.Table, jsonList(members), t.owner())
}

var errClaimLost = errors.New("another loader has taken the table over while this one was cut off; " +
	"let that one end, then run again with the state that it saved")

func jsonList(texts []string) string {
	list, _ := json.Marshal(append([]string{}, texts...)) // Strings always encode.
	return string(list)
}
