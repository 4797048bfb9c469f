package table

import (
	"cmp"
	"slices"
	"strings"
)

// Column holds what decides how a column's values are stored and read, spelled the same for every server.
type Column struct {
	Name string
	// Type is the bare type in lower case, as information_schema spells DATA_TYPE, except that MariaDB's
	// JSON is "json" and "geomcollection" is "geometrycollection".
	Type string
	// Length counts characters for CHAR and VARCHAR, bytes for BINARY and VARBINARY, bits for BIT, digits
	// for DECIMAL, FLOAT(M,D) and DOUBLE(M,D), and dimensions for VECTOR. It is 1 for a signed TINYINT(1)
	// and 0 for everything else.
	Length int
	// Scale counts the digits after the point, in numbers and in seconds.
	Scale    int
	Unsigned bool
	// Zerofill is the width to which an expression sees a ZEROFILL number padded, and 0 for any other column.
	Zerofill int
	Nullable bool
	// Charset and Collation are set for text, ENUM, SET and MariaDB's JSON. "utf8" is spelled "utf8mb3".
	Charset   string
	Collation string
	// Labels are the members of an ENUM or SET, in UTF-8.
	Labels []string
	// Generated is true for a column that the server computes, stored or virtual.
	Generated bool
	// Virtual is true for one that it computes at each read.
	Virtual bool
	// Formula is nil for a generated column whose expression is not known, as after a statement that changed it.
	Formula       *Formula
	AutoIncrement bool
	Invisible     bool
	// OnUpdateNow is true for ON UPDATE CURRENT_TIMESTAMP.
	OnUpdateNow bool
	// Skipped counts the columns just before this one that an open Definition leaves out.
	Skipped int
}

// IsInteger reports whether the column is one of the five integer types.
func (c *Column) IsInteger() bool {
	return slices.Contains([]string{"tinyint", "smallint", "mediumint", "int", "bigint"}, c.Type)
}

// IsText reports whether the column is CHAR, VARCHAR or one of the TEXT types.
func (c *Column) IsText() bool {
	return slices.Contains([]string{"char", "varchar", "tinytext", "text", "mediumtext", "longtext"}, c.Type)
}

// HasLabels reports whether the column is an ENUM or a SET.
func (c *Column) HasLabels() bool { return c.Type == "enum" || c.Type == "set" }

// IsPointInTime reports whether the column is a DATE, DATETIME or TIMESTAMP.
func (c *Column) IsPointInTime() bool {
	return c.Type == "date" || c.Type == "datetime" || c.Type == "timestamp"
}

// ZerofillWidth gives the Zerofill of a column whose type has this display width, or 0 for none.
func (c *Column) ZerofillWidth(given int) int {
	if !c.IsInteger() {
		return max(c.Length, 1)
	}
	return cmp.Or(given, map[string]int{"tinyint": 3, "smallint": 5, "mediumint": 8, "int": 10, "bigint": 20}[c.Type])
}

// SameStorage reports whether equal bytes mean equal values in both columns.
func (c *Column) SameStorage(other *Column) bool {
	return c.Type == other.Type && c.Length == other.Length && c.Scale == other.Scale &&
		c.Unsigned == other.Unsigned && c.Charset == other.Charset && slices.Equal(c.Labels, other.Labels)
}

// ModernName spells the name of a character set or a collation as a Column does: utf8 as utf8mb3.
func ModernName(name string) string {
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}
