package pgtable

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"tap-mysql/internal/loader/column"
	"tap-mysql/internal/pgclient"
)

// takeOver readies a table for which the loader has no layout.
func (m *migration) takeOver(ctx context.Context) error {
	m.notes = append(m.notes, fmt.Sprintf("the table %s is taken over", m.name))
	for _, p := range m.schema.properties(false) {
		lowered := strings.ToLower(p.name)
		if c := m.layout.named(columnName(p.name)); c != nil {
			c.Field = p.name // It differs if the name was shortened.
		} else if m.layout.named(lowered) != nil && !m.schema.declares(lowered) && p.was != lowered {
			return fmt.Errorf("%s has a column %s where the stream has %s; run ALTER TABLE %s RENAME COLUMN %s TO %s",
				m.name, lowered, p.name, m.name.quoted(), pgclient.Quote(lowered), pgclient.Quote(columnName(p.name)))
		}
	}
	// Only a hint that moves columns is worth a scan to learn whether the table is beyond its version.
	if hint := m.schema.Columns; hint != nil && len(hint.Changed) > 0 && m.layout.named(tableVersion) != nil {
		highest, err := m.conn.value(ctx, "SELECT max("+tableVersion+") FROM "+m.name.quoted())
		if err != nil {
			return err
		}
		m.layout.Version, _ = strconv.ParseInt(highest, 10, 64) // No row has one, if this fails.
	}
	return m.keepInstants(ctx)
}

// keepInstants deals with a server whose zone is not UTC. The loader writes a timestamp without a zone in UTC.
// meltanolabs-target-postgres writes it in the session's zone, unless it has use_copy on.
func (m *migration) keepInstants(ctx context.Context) error {
	var zoneless []*storedColumn
	for _, c := range m.layout.Columns {
		if c.pgType().Kind == column.Timestamp {
			zoneless = append(zoneless, c)
		}
	}
	if len(zoneless) == 0 {
		return nil
	}
	zone, err := m.conn.value(ctx, `SELECT current_setting('TimeZone') FROM (VALUES (timestamp '2024-01-01'), ('2024-07-01')) AS days (day)
		WHERE day::timestamptz <> day AT TIME ZONE 'UTC' AND EXISTS (SELECT FROM `+m.name.quoted()+`)`)
	if err != nil || zone == "" {
		return err
	}
	switch local, err := m.holdsLocalTimes(ctx); {
	case err != nil || local == "f":
		return err
	case local == "":
		m.warnings = append(m.warnings, fmt.Sprintf("the times that %s already holds may be in the server's zone, %s, "+
			"and new ones are in UTC; tap-mysql verify --repair finds and mends such rows", m.name, zone))
		return nil
	}
	var changes []string
	for _, c := range zoneless {
		changes = append(changes, m.retype(c, column.Type{Kind: column.Timestamptz})...)
	}
	m.warnings = append(m.warnings, fmt.Sprintf("the times in %s were stored in the zone %s, and now carry it; "+
		"those in an hour that the clocks repeated may be an hour off, which tap-mysql verify --repair mends", m.name, zone))
	return m.alter(ctx, changes...)
}

// holdsLocalTimes gives "t", "f", or "" if it cannot tell. A row's metadata has one moment both as a time and as a number.
func (m *migration) holdsLocalTimes(ctx context.Context) (string, error) {
	received, sequence := m.layout.named("_sdc_received_at"), m.layout.named("_sdc_sequence")
	if received == nil || sequence == nil || sequence.pgType().Kind != column.Bigint {
		return "", nil
	}
	if received.pgType().Kind != column.Timestamp {
		return "f", nil
	}
	return m.conn.value(ctx, `SELECT as_local FROM (SELECT
			abs(extract(epoch FROM _sdc_received_at::timestamptz) - _sdc_sequence / 1000) < 60 AS as_local,
			abs(extract(epoch FROM _sdc_received_at) - _sdc_sequence / 1000) < 60 AS as_utc
		FROM `+m.name.quoted()+` LIMIT 10000) AS readings WHERE as_local <> as_utc LIMIT 1`)
}
