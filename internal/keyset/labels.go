package keyset

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Servers use the index of an ENUM or SET only for equality. Paging by one as by any other column would read the
// table from its start for every chunk.

// AscendingWithin gives the ORDER BY list for a range. It leaves out a column that is pinned, since servers
// would sort all the rows by it instead of reading the index.
func (o Order) AscendingWithin(r Range) string {
	if o.isPinned(r) {
		return o[1:].AscendingWithin(r.inner())
	}
	return o.Ascending()
}

// FirstLeg gives the part of a range to read first. Where the key starts with an ENUM or SET, that is the rest
// of the present value, because MySQL may scan a whole index to find a list of values. The next leg starts after
// this one's Last.
func (o Order) FirstLeg(r Range) (leg Range, isAll bool) {
	pinned := 0
	for pinned < min(len(r.After), len(o))-1 && countValues(o[pinned]) > 0 {
		pinned++
	}
	if pinned == 0 || len(r.Last) >= pinned && slices.Equal(r.Last[:pinned], r.After[:pinned]) {
		return r, true
	}
	return Range{After: r.After, Last: r.After[:pinned]}, false
}

// isPinned reports whether the range lies within one value of a leading ENUM or SET.
func (o Order) isPinned(r Range) bool {
	return len(r.After) > 1 && len(o) > 1 && len(r.Last) > 0 && r.After[0] == r.Last[0] && countValues(o[0]) > 0
}

// inner drops the first column.
func (r Range) inner() Range { return Range{After: r.After[1:], Last: r.Last[1:]} }

// comparison lists the values of an ENUM or SET that pass.
func comparison(column *table.Column, operator, literal string) string {
	bound, err := strconv.Atoi(literal)
	count := countValues(column)
	if count == 0 || err != nil {
		return value.Operand(column) + " " + operator + " " + literal
	}
	var passing []string
	for n := range count {
		if sign := "<=>"[1+cmp.Compare(n, bound)]; strings.IndexByte(operator, sign) >= 0 {
			passing = append(passing, strconv.Itoa(n))
		}
	}
	if passing == nil {
		return "FALSE"
	}
	return value.Operand(column) + " IN (" + strings.Join(passing, ", ") + ")"
}

// countValues gives how many numbers an ENUM or SET can hold, or 0 for another column or a SET with too many to list.
func countValues(column *table.Column) int {
	const mostMembers = 12
	switch {
	case column.Type == "enum":
		return len(column.Labels) + 1 // 0 is the invalid value.
	case column.Type == "set" && len(column.Labels) <= mostMembers:
		return 1 << len(column.Labels)
	}
	return 0
}
