//go:build linux

package bench

import (
	"fmt"
	"testing"
)

// BenchmarkColumns times the orders with one column masked or converted, beside the same run without.
func BenchmarkColumns(b *testing.B) {
	s := newSource(b)
	variants := []struct {
		name, column, secret string
		options              settings
	}{
		{name: "No options"},
		{"`email` hashed", "email", "", settings{"mask": "hash"}},
		{"`email` hashed with a secret", "email", "a secret", settings{"mask": "hash"}},
		{"`created_at` moved to UTC", "created_at", "", settings{"time_zone": "Europe/Berlin"}},
	}
	copies, logs := make([]command, len(variants)), make([]command, len(variants))
	for i, v := range variants {
		more := settings{"mask_secret": v.secret}
		if v.column != "" {
			more["streams"] = settings{"bench-orders": settings{"replication_key": "updated_at", "columns": settings{v.column: v.options}}}
		}
		_, empty := expectRows(b, s.tap("orders", logBased, nil, more), 0)
		copies[i], logs[i] = s.tap("orders", fullTable, nil, more), s.tap("orders", logBased, empty.state, more)
	}
	s.fill(million)
	for _, run := range []struct {
		method   string
		commands []command
	}{{fullTable, copies}, {logBased, logs}} {
		for _, c := range run.commands {
			expectRows(b, c, million)
		}
		took := timeInTurn(b, rounds, run.commands...)
		heading("One million orders with column options, "+run.method, timedColumns("Times the plain run", "Times its CPU")...)
		for i, v := range variants {
			row(v.name, took[i], ratio(took[i], took[0]), fmt.Sprintf("%.2f", took[i].cpuSeconds/took[0].cpuSeconds))
		}
	}
}
