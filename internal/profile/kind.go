package profile

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
)

// Kind is as much of a property's schema as a loader's choice of a column type rests on.
type Kind struct {
	Family Family
	// Size counts a decimal's digits or a text's characters. It is 0 for text of any length.
	Size, Scale int64
}

// Family is a Kind without its size. The values are stored in bookmarks.
type Family string

// The families. Number is any JSON number, and Decimal one that is sent as a string.
const (
	Boolean  Family = "boolean"
	Int16    Family = "int16"
	Int32    Family = "int32"
	Int64    Family = "int64"
	Uint64   Family = "uint64"
	Number   Family = "number"
	Decimal  Family = "decimal"
	Date     Family = "date"
	DateTime Family = "datetime"
	Text     Family = "text"
	JSON     Family = "json"
	Object   Family = "object"
	Array    Family = "array"
)

// integerDigits gives the digits of each integer family's largest value, which also puts them in order.
var integerDigits = map[Family]int64{Int16: 5, Int32: 10, Int64: 19, Uint64: 20}

// property is the part of a JSON Schema that decides the Kind.
type property struct {
	Type                        []string
	Format                      string
	Minimum, Maximum            float64
	MaxLength, Precision, Scale int64
}

// KindOf classifies the schema of one of the tap's properties.
func KindOf(schema json.RawMessage) Kind {
	known, ok := kinds.Load(string(schema))
	if !ok {
		known, _ = kinds.LoadOrStore(string(schema), classify(schema))
	}
	return known.(Kind)
}

// kinds remembers each schema's Kind, since thousands of columns share a few schemas.
var kinds sync.Map

func classify(schema json.RawMessage) Kind {
	var p property
	_ = json.Unmarshal(schema, &p) // The tap wrote it.
	types := slices.DeleteFunc(p.Type, func(name string) bool { return name == "null" })
	switch {
	case len(types) != 1:
		return Kind{Family: JSON}
	case types[0] == "integer":
		return Kind{Family: p.integerFamily()}
	case types[0] != "string":
		return Kind{Family: Family(types[0])}
	case p.Format == "x-singer.decimal":
		return Kind{Decimal, p.Precision, p.Scale}
	case p.Format == "date":
		return Kind{Family: Date}
	case p.Format == "date-time":
		return Kind{Family: DateTime}
	}
	return Kind{Family: Text, Size: p.MaxLength}
}

func (p *property) integerFamily() Family {
	switch {
	case p.Maximum > math.MaxInt64:
		return Uint64
	case p.Maximum > math.MaxInt32 || p.Minimum < math.MinInt32 || p.Maximum == 0:
		return Int64
	case p.Maximum > math.MaxInt16 || p.Minimum < math.MinInt16:
		return Int32
	}
	return Int16
}

// String gives the form that bookmarks store, such as "int32", "text(20)" or "decimal(12,2)".
func (k Kind) String() string {
	switch {
	case k.Family == Decimal:
		return fmt.Sprintf("%s(%d,%d)", k.Family, k.Size, k.Scale)
	case k.Size > 0:
		return fmt.Sprintf("%s(%d)", k.Family, k.Size)
	}
	return string(k.Family)
}

// ParseKind reads what String wrote.
func ParseKind(text string) (k Kind, ok bool) {
	family, sizes, _ := strings.Cut(text, "(")
	k.Family = Family(family)
	_, _ = fmt.Sscanf(sizes, "%d,%d", &k.Size, &k.Scale) // A part that is absent stays 0.
	return k, family != "" && k.String() == text
}

// holds reports whether every value of the other kind is one of this kind too.
func (k Kind) holds(other Kind) bool {
	switch digits := integerDigits[other.Family]; {
	case k.Family == Decimal && other.Family == Decimal:
		return k.Scale >= other.Scale && k.Size-k.Scale >= other.Size-other.Scale
	case k.Family == Decimal:
		return digits > 0 && k.Size-k.Scale >= digits
	case k.Family == Text && other.Family == Text:
		return k.Size == 0 || other.Size > 0 && k.Size >= other.Size
	case digits > 0:
		return integerDigits[k.Family] >= digits
	}
	return k == other || k.Family == DateTime && other.Family == Date
}

// widensTo reports whether a cast to the other kind succeeds for every value, and loses nothing.
func (k Kind) widensTo(other Kind) bool {
	isWhole := k.Family == Boolean || integerDigits[k.Family] > 0
	switch {
	case other.holds(k), other.Family == Text:
		return true
	case other.Family == Number:
		return isWhole || k.Family == Decimal
	}
	return k.Family == Boolean && other.holds(Kind{Family: Int16})
}
