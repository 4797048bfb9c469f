package keyset_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/table"
)

var (
	id   = &table.Column{Name: "id", Type: "int"}
	odd  = &table.Column{Name: "a`b", Type: "bigint"}
	size = &table.Column{Name: "size", Type: "enum", Charset: "utf8mb4", Labels: []string{"small", "medium", "large"}}
)

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		order       keyset.Order
		after, last keyset.Key
		want        string
	}{
		{keyset.Order{id}, nil, nil, ""},
		{keyset.Order{id}, keyset.Key{"-1"}, keyset.Key{"5"}, "(`id` > -1) AND (`id` <= 5)"},
		{keyset.Order{id, odd}, keyset.Key{"1", "900"}, nil, "(`id` > 1 OR `id` = 1 AND `a``b` > 900)"},
		{keyset.Order{id, odd}, nil, keyset.Key{"1", "900"}, "(`id` < 1 OR `id` = 1 AND `a``b` <= 900)"},
		{keyset.Order{id, odd}, keyset.Key{"1"}, nil, "(`id` > 1)"},
		{keyset.Order{size}, keyset.Key{"1"}, keyset.Key{"2"}, "(`size` IN (2, 3)) AND (`size` IN (0, 1, 2))"},
		{keyset.Order{size, id}, keyset.Key{"2", "7"}, keyset.Key{"2"}, "(`id` > 7) AND (`size` = 2)"},
		{keyset.Order{size, id}, keyset.Key{"3", "7"}, nil, "(FALSE OR `size` = 3 AND `id` > 7)"},
	} {
		conditions, err := c.order.Within(keyset.Range{After: c.after, Last: c.last})
		if got := strings.Join(conditions, " AND "); got != c.want || err != nil {
			t.Errorf("%q to %q: got %s, %v; want %s", c.after, c.last, got, err, c.want)
		}
	}
}

func TestKeysThatDoNotFitAreRefused(t *testing.T) {
	for _, key := range []keyset.Key{{"1 OR 1"}, {""}, {"1", "2"}} {
		if conditions, err := (keyset.Order{id}).Within(keyset.Range{After: key}); err == nil {
			t.Errorf("%q gave %q", key, conditions)
		}
		if condition, err := (keyset.Order{id}).Among([]keyset.Key{key}); err == nil {
			t.Errorf("%q gave %q", key, condition)
		}
	}
}

func TestComparisonFollowsTheValues(t *testing.T) {
	for columnType, ascending := range map[string][]string{
		"bigint":   {"-9223372036854775808", "-10", "-9", "0", "9", "10", "18446744073709551615"},
		"decimal":  {"-10.00", "-0.01", "0.00", "0.09", "0.10", "9.99", "10.00"},
		"double":   {"-1e+300", "-2", "0", "1e-300", "9", "10", "1e+300"},
		"time":     {"-838:59:59.000000", "-09:00:00.000000", "00:00:00.000000", "00:00:00.500000", "99:00:00.000000", "100:00:00.000000"},
		"datetime": {"0000-00-00 00:00:00.000000", "2024-01-02 03:04:05.000000", "2024-01-02 03:04:05.000001"},
	} {
		compare := keyset.ComparisonFor(&table.Column{Type: columnType})
		for i, a := range ascending {
			for j, b := range ascending {
				if got := compare([]byte(a), []byte(b)); got != cmp.Compare(i, j) {
					t.Errorf("%s: %s against %s gave %d", columnType, a, b, got)
				}
			}
		}
	}
	if keyset.ComparisonFor(&table.Column{Type: "varchar"}) != nil {
		t.Error("only the server can order text")
	}
}

func TestSortsLike(t *testing.T) {
	text := &table.Column{Name: "id", Type: "varchar", Length: 5, Collation: "utf8mb4_bin"}
	altered := func(column *table.Column, change func(*table.Column)) *table.Column {
		clone := *column
		change(&clone)
		return &clone
	}
	for name, c := range map[string]struct {
		before, after *table.Column
		want          bool
	}{
		"wider integer":   {id, altered(id, func(c *table.Column) { c.Type = "bigint" }), true},
		"longer text":     {text, altered(text, func(c *table.Column) { c.Length = 9 }), true},
		"appended label":  {size, altered(size, func(c *table.Column) { c.Labels = append(slices.Clone(c.Labels), "huge") }), true},
		"inserted label":  {size, altered(size, func(c *table.Column) { c.Labels = append([]string{"tiny"}, c.Labels...) }), false},
		"other collation": {text, altered(text, func(c *table.Column) { c.Collation = "utf8mb4_general_ci" }), false},
		"integer to text": {id, text, false},
	} {
		if got := (keyset.Order{c.before}).SortsLike(keyset.Order{c.after}); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
