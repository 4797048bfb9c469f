package ddl

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"tap-mysql/internal/table"
)

// harmless is the effect of a change after which every row reads as it did.
const harmless Effect = 0

var (
	integerTypes = []string{"tinyint", "smallint", "mediumint", "int", "bigint"}
	shapeTypes   = []string{
		"point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection",
	}
)

// Holds reports whether every value of one type is the same value in another.
func Holds(now, old *table.Column) bool { return retyped(old, now, false) != Rewritten }

// retyped judges a change of type. Whatever is not known to keep every value is Rewritten. padsChar is true if the
// server read CHAR with its trailing spaces.
func retyped(old, now *table.Column, padsChar bool) Effect {
	switch {
	case old.SameStorage(now):
		return harmless
	case widens(old, now):
		return Widened
	case keepsValues(old, now, padsChar):
		return harmless
	default:
		return Rewritten
	}
}

func widens(old, now *table.Column) bool {
	if old.Length == 1 || now.Length == 1 {
		return false // TINYINT(1) and BIT(1) are booleans.
	}
	if old.Type == "bit" && now.Type == "bit" {
		return now.Length > old.Length
	}
	return old.IsInteger() && now.IsInteger() && (old.Unsigned || !now.Unsigned) &&
		slices.Index(integerTypes, now.Type) > slices.Index(integerTypes, old.Type)
}

func keepsValues(old, now *table.Column, padsChar bool) bool {
	switch {
	case now.IsText():
		return (old.IsText() || old.HasLabels()) && keepsText(old, now, padsChar)
	case isBytes(now):
		// BINARY pads to its length.
		return isBytes(old) && now.Type != "binary" && capacity(now) >= capacity(old)
	case now.Type == "geometry":
		return slices.Contains(shapeTypes, old.Type)
	case now.Type != old.Type || now.Unsigned && !old.Unsigned:
		return false
	}
	switch now.Type {
	case "decimal", "vector":
		return now.Scale == old.Scale && now.Length >= old.Length
	case "float", "double":
		return now.Length == 0 || old.Length > 0 && now.Length >= old.Length && now.Scale == old.Scale
	case "time", "datetime", "timestamp":
		return now.Scale >= old.Scale
	case "enum", "set":
		return holdsAllOf(now.Charset, old.Charset) && keepsLabels(old, now)
	case "json":
		return holdsAllOf(now.Charset, old.Charset)
	default:
		return false
	}
}

func keepsText(old, now *table.Column, padsChar bool) bool {
	switch {
	case !holdsAllOf(now.Charset, old.Charset):
		return false
	case now.Type == "char" && old.Type != "char" && !old.HasLabels():
		return false // CHAR drops trailing spaces.
	case old.Type == "char" && now.Type != "char" && padsChar:
		return false
	case now.Type == "longtext":
		return true
	case largeBytes(now.Type) == 0:
		return capacity(now) >= capacity(old)
	case largeBytes(old.Type) == 0:
		return capacity(now) >= capacity(old)*widestCharacter(now.Charset)
	case sameBytes(now.Charset, old.Charset):
		return capacity(now) >= capacity(old)
	default:
		// TEXT counts bytes, and the new character set may need more of them. Even strict mode cuts trailing spaces.
		return capacity(now) >= capacity(old)*widestCharacter(now.Charset)
	}
}

// capacity gives the longest value: in bytes for TEXT and the binary types, and else in characters.
func capacity(column *table.Column) int64 {
	longest := max(largeBytes(column.Type), int64(column.Length))
	values := column.Labels
	if column.Type == "set" {
		values = []string{strings.Join(column.Labels, ",")}
	}
	for _, value := range values {
		longest = max(longest, int64(utf8.RuneCountInString(value)))
	}
	return longest
}

func describeRetyping(old, now *table.Column) string {
	from, to := typeText(old), typeText(now)
	switch {
	case old.Charset != now.Charset && old.Charset != "" && now.Charset != "":
		return fmt.Sprintf("changed from %s in %s to %s in %s", from, old.Charset, to, now.Charset)
	case from == to:
		return "had labels removed, renamed or reordered"
	default:
		return fmt.Sprintf("changed from %s to %s", from, to)
	}
}

func typeText(column *table.Column) string {
	text := column.Type
	switch {
	case column.Length > 0 && column.Scale > 0:
		text += fmt.Sprintf("(%d,%d)", column.Length, column.Scale)
	case column.Length+column.Scale > 0:
		text += fmt.Sprintf("(%d)", column.Length+column.Scale)
	}
	if column.Unsigned {
		text += " unsigned"
	}
	return text
}
