// Package typed holds rows on their way to a Parquet file. A row is a run of fields in a form of this package's own, so that
// rows can be gathered, set aside and replaced as plain bytes.
package typed

import "fmt"

// Kind is a family of types. Files store these names.
type Kind string

// The kinds.
const (
	Boolean Kind = "boolean"
	Int32   Kind = "int32"
	Int64   Kind = "int64"
	Uint64  Kind = "uint64"
	Float   Kind = "float"
	Double  Kind = "double"
	Decimal Kind = "decimal"
	// Digits is a number that is stored as its text.
	Digits Kind = "digits"
	Date   Kind = "date"
	// Datetime is a wall time in no zone, and Timestamp an instant. Both count microseconds.
	Datetime  Kind = "datetime"
	Timestamp Kind = "timestamp"
	Text      Kind = "text"
	JSON      Kind = "json"
	Bytes     Kind = "bytes"
)

// Type is the type of a column. Only a Decimal has a precision and a scale.
type Type struct {
	Kind      Kind `json:"type"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
}

// The most digits of a decimal that fits in 64 bits, and of one that the common engines read.
const (
	ShortDigits = 18
	MostDigits  = 38
)

// DecimalOf gives the type that holds such numbers exactly.
func DecimalOf(precision, scale int) Type {
	if precision > MostDigits {
		return Type{Kind: Digits}
	}
	return Type{Kind: Decimal, Precision: max(precision, scale, 1), Scale: scale}
}

func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return string(t.Kind)
}

// IsInteger reports whether the type is one of the three for whole numbers.
func (t Type) IsInteger() bool { return t.Kind == Int32 || t.Kind == Int64 || t.Kind == Uint64 }

// Column is one column of a file. Each may be null.
type Column struct {
	Name string `json:"name"`
	Type
	// Repeats says that the column has few distinct values, so that a dictionary pays.
	Repeats bool `json:"repeats,omitempty"`
}
