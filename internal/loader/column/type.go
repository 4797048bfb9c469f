// Package column decides which PostgreSQL type holds a property's values, and writes them in that type's binary form.
package column

import (
	"fmt"
	"strings"
)

// Kind is a PostgreSQL type without its length.
type Kind uint8

// The kinds that the loader writes. Numbers come in order of width.
const (
	Unknown Kind = iota
	Boolean
	Smallint
	Integer
	Bigint
	Numeric
	Real
	Double
	Date
	Timestamp
	Timestamptz
	Time
	Interval
	UUID
	Bytea
	Text
	JSONB
)

// kinds holds each kind's name, as format_type prints it, and its object id.
var kinds = [...]struct {
	name string
	oid  uint32
}{
	Boolean: {"boolean", 16}, Smallint: {"smallint", 21}, Integer: {"integer", 23}, Bigint: {"bigint", 20},
	Numeric: {"numeric", 1700}, Real: {"real", 700}, Double: {"double precision", 701}, Date: {"date", 1082},
	Timestamp: {"timestamp without time zone", 1114}, Timestamptz: {"timestamp with time zone", 1184},
	Time: {"time without time zone", 1083}, Interval: {"interval", 1186}, UUID: {"uuid", 2950}, Bytea: {"bytea", 17},
	Text: {"text", 25}, JSONB: {"jsonb", 3802},
}

func (k Kind) String() string { return kinds[k].name }

// OID gives the type's object id, which a binary array names.
func (k Kind) OID() uint32 { return kinds[k].oid }

func (k Kind) isNumber() bool  { return Boolean <= k && k <= Double }
func (k Kind) isFloat() bool   { return k == Real || k == Double }
func (k Kind) isInstant() bool { return Date <= k && k <= Timestamptz }

// Type is a column's type.
type Type struct {
	Kind Kind
	// Length counts the digits of a Numeric or the characters of a Text. Zero is no limit.
	Length, Scale int
	// Array is true for an array of Kind. The loader makes none, but other targets do.
	Array bool
}

// Parse reads what format_type prints. The Kind is Unknown for a type that the loader does not write.
func Parse(name string) Type {
	var t Type
	switch name {
	case "boolean[]", "bigint[]", "numeric[]", "text[]", "jsonb[]":
		name, t.Array = strings.TrimSuffix(name, "[]"), true
	case "character varying":
		name = "text"
	}
	for kind, known := range kinds {
		if known.name == name {
			t.Kind = Kind(kind)
			return t
		}
	}
	if !strings.HasSuffix(name, ")") {
		return Type{}
	}
	if _, err := fmt.Sscanf(name, "numeric(%d,%d)", &t.Length, &t.Scale); err == nil {
		t.Kind = Numeric
	} else if _, err := fmt.Sscanf(name, "character varying(%d)", &t.Length); err == nil {
		t.Kind = Text
	}
	return t
}

func (t Type) String() string {
	switch {
	case t.Array:
		return t.Kind.String() + "[]"
	case t.Length == 0:
		return t.Kind.String()
	case t.Kind == Numeric:
		return fmt.Sprintf("numeric(%d,%d)", t.Length, t.Scale)
	}
	return fmt.Sprintf("character varying(%d)", t.Length)
}

// Wire gives the kind in whose binary form the values are sent.
func (t Type) Wire() Kind {
	if t.Array {
		return JSONB
	}
	return t.Kind
}

// FromWire turns an SQL expression of the Wire kind into one of the type.
func (t Type) FromWire(expression string) string {
	if !t.Array {
		return expression
	}
	elements := "jsonb_array_elements_text"
	if t.Kind == JSONB {
		elements = "jsonb_array_elements"
	}
	return fmt.Sprintf("CASE WHEN %[1]s IS NOT NULL THEN ARRAY(SELECT %[2]s(%[1]s))::%[3]s END", expression, elements, t)
}
