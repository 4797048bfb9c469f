package keyset

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"tap-mysql/internal/table"
)

// Comparison orders two tokens of a column as the server orders their values.
type Comparison func(a, b []byte) int

// ComparisonFor gives the comparison for a number or a time, and nil for a column that only the server can order.
func ComparisonFor(column *table.Column) Comparison {
	switch {
	case column.IsPointInTime():
		return bytes.Compare
	case column.IsInteger(), slices.Contains([]string{"decimal", "year", "bit", "time"}, column.Type):
		return compareFixedPoint
	case column.Type == "float", column.Type == "double":
		return compareFloats
	}
	return nil
}

// compareFixedPoint relies on one column's tokens having the same number of digits after the point.
func compareFixedPoint(a, b []byte) int {
	a, aNegative := bytes.CutPrefix(a, []byte("-"))
	b, bNegative := bytes.CutPrefix(b, []byte("-"))
	a, b = bytes.TrimLeft(a, "0"), bytes.TrimLeft(b, "0")
	magnitude := cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b))
	switch {
	case aNegative && bNegative:
		return -magnitude
	case aNegative:
		return -1
	case bNegative:
		return 1
	}
	return magnitude
}

func compareFloats(a, b []byte) int {
	// A float's token always parses.
	x, _ := strconv.ParseFloat(string(a), 64)
	y, _ := strconv.ParseFloat(string(b), 64)
	return cmp.Compare(x, y)
}

// SharesTokens reports whether a value that a column held before an ALTER has the same token after it.
func SharesTokens(before, after *table.Column) bool {
	switch {
	case before.IsInteger() && after.IsInteger():
		return true
	case before.Type != after.Type:
		return before.IsText() && after.IsText() && before.Type != "char" && after.Type != "char"
	case before.HasLabels():
		return len(before.Labels) <= len(after.Labels) && slices.Equal(before.Labels, after.Labels[:len(before.Labels)])
	case before.Type == "binary":
		return before.Length == after.Length
	case before.Type == "decimal":
		return before.Scale == after.Scale
	}
	return before.Scale <= after.Scale
}
