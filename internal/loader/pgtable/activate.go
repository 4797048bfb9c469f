package pgtable

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"tap-mysql/internal/loader/column"
	"tap-mysql/internal/pgclient"
	"tap-mysql/internal/singer"
)

// Activate retires the rows of lower versions, and those without one. A merged stream must name a member.
func (t *Table) Activate(ctx context.Context, c *Conn, version int64, member *singer.Member) error {
	retire, members, err := t.retirement(version, member)
	if err == nil {
		err = t.claim(ctx, c, members)
	}
	if err != nil {
		return c.explain(err)
	}
	// The statement casts nothing, so columns that another session has altered do no harm.
	if err = t.begin(ctx, c, members); errors.Is(err, errAltered) {
		err = nil
	}
	var retired int64
	if err == nil && (member != nil || !t.written || t.lowest < version) {
		results, failed := c.queryAll(ctx, retire)
		if err = failed; err == nil {
			retired = results[0].CommandTag.RowsAffected()
		}
	}
	if err == nil {
		err = t.enter(ctx, c, version)
	}
	if err := c.finish(ctx, err); err != nil {
		return c.explain(err)
	}
	if member == nil {
		t.lowest = max(t.lowest, version)
	}
	if retired > 0 {
		slog.Info(fmt.Sprintf("%s: version %d retires %d rows", t.stream, version, retired))
	}
	return nil
}

// retirement gives the statement, and the claims that it needs.
func (t *Table) retirement(version int64, member *singer.Member) (retire statement, members []string, err error) {
	now := "now()"
	if t.plan.fields[t.plan.deletedAt].pgType.Kind == column.Timestamp {
		now += " AT TIME ZONE 'UTC'"
	}
	text := fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[2]s IS NULL AND", t.name.quoted(), deletedAt, now)
	if t.db.settings.HardDelete {
		text = "DELETE FROM " + t.name.quoted() + " WHERE"
	}
	text += fmt.Sprintf(" (%s < $1 OR %[1]s IS NULL)", tableVersion)
	args := []string{strconv.FormatInt(version, 10)}
	if member == nil {
		if t.layout.filledBy(singer.SourceDatabase) != nil && t.layout.filledBy(singer.SourceTable) != nil {
			return statement{}, nil, fmt.Errorf("%s holds the rows of several tables, and ACTIVATE_VERSION would retire them all; "+
				"set the tap's target to target-pg, or set activate_version to false", t.name)
		}
		return sql(text, args...), t.wholeClaim(), nil
	}
	if !t.schema.isMerged() || t.schema.declares(singer.SourceName) != (member.Name != "") {
		return statement{}, nil, errors.New("the member does not have the same _sdc_source fields as the stream's SCHEMA; report it to the tap's authors")
	}
	for _, part := range [][2]string{{singer.SourceName, member.Name}, {singer.SourceDatabase, member.Database}, {singer.SourceTable, member.Table}} {
		switch c := t.layout.filledBy(part[0]); {
		case t.schema.declares(part[0]):
			args = append(args, part[1])
			text += fmt.Sprintf(" AND %s = $%d", pgclient.Quote(c.Name), len(args))
		case c != nil:
			text += " AND " + pgclient.Quote(c.Name) + " IS NULL"
		}
	}
	return sql(text, args...), []string{jsonList(args[1:])}, nil
}
