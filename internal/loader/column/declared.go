package column

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Declared is what a SCHEMA says of a property's values.
type Declared struct {
	// Type is that of a new column.
	Type Type
	// ParsesStrings is true if a string holds the text of a JSON document, and is not itself the document.
	ParsesStrings bool

	// definite is true if the values need Type. Otherwise a narrower type of its family lasts until a value needs more.
	definite bool
	// allows lists the JSON types other than null. It is empty if the schema names none.
	allows []string
	// anyString is true if a string need not have a format.
	anyString bool
	isHex     bool
}

// property is the part of a JSON Schema that decides a type.
type property struct {
	Type       stringList  `json:"type"`
	Format     string      `json:"format"`
	Minimum    json.Number `json:"minimum"`
	Maximum    json.Number `json:"maximum"`
	Precision  int         `json:"precision"`
	Scale      *int        `json:"scale"`
	Encoding   string      `json:"contentEncoding"`
	MediaType  string      `json:"contentMediaType"`
	SourceType string      `json:"x-source-type"`
	AnyOf      []property  `json:"anyOf"`
	OneOf      []property  `json:"oneOf"`
}

type stringList []string

func (l *stringList) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	*l = stringList{one}
	return nil
}

// Declare reads a property's JSON Schema. With hexAsBytes, a contentEncoding of base16 makes a bytea.
func Declare(schema json.RawMessage, hexAsBytes bool) Declared {
	var p property
	// A keyword that cannot be read only leaves the type wider, since each value is checked against its column.
	_ = json.Unmarshal(schema, &p)
	d := p.declare(hexAsBytes)
	d.refine(strings.ToLower(p.SourceType))
	return d
}

func (p *property) declare(hexAsBytes bool) Declared {
	var choices []Declared
	for _, name := range p.Type {
		if name != "null" && name != "" {
			choices = append(choices, p.declareType(name, hexAsBytes))
		}
	}
	if len(choices) == 0 {
		for _, branch := range slices.Concat(p.AnyOf, p.OneOf) {
			if !slices.Equal(branch.Type, stringList{"null"}) {
				choices = append(choices, branch.declare(hexAsBytes))
			}
		}
	}
	if len(choices) == 0 {
		return Declared{Type: Type{Kind: JSONB}, anyString: true}
	}
	d := choices[0]
	for _, other := range choices[1:] {
		d = d.or(other)
	}
	// pipelinewise-tap-mysql declares an object and sends its text.
	d.ParsesStrings = d.ParsesStrings || d.Type.Kind == JSONB && !d.anyString && !d.can("string")
	return d
}

func (p *property) declareType(name string, hexAsBytes bool) Declared {
	d := Declared{Type: Type{Kind: JSONB}, allows: []string{name}}
	switch name {
	case "boolean":
		d.Type.Kind = Boolean
	case "integer":
		d.Type.Kind, d.definite = p.integerKind()
	case "number":
		d.Type.Kind = Numeric
	case "string":
		d.Type, d.isHex = p.stringType(), p.Encoding == "base16" || p.Format == "binary"
		d.definite, d.ParsesStrings = d.Type.Length > 0, d.Type.Kind == JSONB
		// Taps give the format time to durations too.
		d.anyString = d.Type.Kind == Text || d.Type.Kind == Time
		if hexAsBytes && p.Encoding == "base16" {
			d.Type, d.anyString = Type{Kind: Bytea}, false
		}
	}
	return d
}

// integerKind stops at Bigint, which is the quicker key. Few unsigned 64-bit columns ever outgrow it.
func (p *property) integerKind() (kind Kind, definite bool) {
	low, lowErr := p.Minimum.Float64()
	high, highErr := p.Maximum.Float64()
	switch {
	case lowErr != nil || highErr != nil:
		return Bigint, false
	case low >= math.MinInt16 && high <= math.MaxInt16:
		return Smallint, true
	case low >= math.MinInt32 && high <= math.MaxInt32:
		return Integer, true
	}
	return Bigint, true
}

func (p *property) stringType() Type {
	kind, known := map[string]Kind{"date-time": Timestamptz, "date": Date, "time": Time, "uuid": UUID}[p.Format]
	switch {
	case known:
		return Type{Kind: kind}
	case p.Format == "x-singer.decimal" && p.Scale != nil:
		return numeric(p.Precision, *p.Scale)
	case p.Format == "x-singer.decimal" || p.Format == "singer.decimal":
		return Type{Kind: Numeric}
	case p.MediaType == "application/json":
		return Type{Kind: JSONB}
	}
	return Type{Kind: Text}
}

// numeric has no limit if PostgreSQL cannot state this one.
func numeric(precision, scale int) Type {
	if precision < 1 || precision > 1000 || scale < 0 || scale > precision {
		return Type{Kind: Numeric}
	}
	return Type{Kind: Numeric, Length: precision, Scale: scale}
}

func (d Declared) can(jsonType string) bool { return slices.Contains(d.allows, jsonType) }

func (d Declared) isOnly(jsonType string) bool {
	return len(d.allows) > 0 && !slices.ContainsFunc(d.allows, func(name string) bool { return name != jsonType })
}

// or declares the values of both.
func (d Declared) or(other Declared) Declared {
	a, b := d.Type.Kind, other.Type.Kind
	both := Declared{
		Type: Type{Kind: Text}, allows: slices.Concat(d.allows, other.allows),
		anyString: d.anyString || other.anyString, ParsesStrings: d.ParsesStrings && other.ParsesStrings,
	}
	switch {
	case a == JSONB || b == JSONB:
		both.Type.Kind = JSONB
	case a.isNumber() && b.isNumber(), a.isInstant() && b.isInstant():
		both.Type.Kind = max(a, b)
	case both.isOnly("string") && (a.isInstant() && b == Text || b.isInstant() && a == Text):
		// This is how many taps declare a time that they do not vouch for.
		both.Type.Kind = min(a, b)
	}
	return both
}

// refine applies the source's type, but only where it agrees with the schema, which also follows the tap's options.
func (d *Declared) refine(sourceType string) {
	name, _, _ := strings.Cut(strings.Replace(sourceType, "(", " ", 1), " ")
	kind := d.Type.Kind
	d.definite = d.definite || name != ""
	switch {
	case name == "decimal" && kind == Numeric:
		var precision, scale int
		if _, err := fmt.Sscanf(sourceType, "decimal(%d,%d)", &precision, &scale); err == nil {
			d.Type = numeric(precision, scale)
		}
	case name == "float" && kind == Numeric:
		d.Type = Type{Kind: Real}
	case name == "double" && kind == Numeric:
		d.Type = Type{Kind: Double}
	case name == "date" && kind == Timestamptz:
		d.Type.Kind = Date
	case name == "datetime" && kind == Timestamptz:
		d.Type.Kind = Timestamp
	case name == "time" && (kind == Text || kind == Time):
		d.Type.Kind = Interval
	case name == "uuid" && kind == Text:
		d.Type.Kind = UUID
	case d.isHex && (strings.HasSuffix(name, "binary") || strings.HasSuffix(name, "blob")):
		d.Type.Kind, d.anyString = Bytea, false
	case name == "json" && d.MayBeJSONText():
		d.ParsesStrings = true
	}
}

// MayBeJSONText reports whether the schema is that of JSON sent as text, which only a source type can confirm.
func (d Declared) MayBeJSONText() bool { return d.can("string") && d.can("object") && !d.can("array") }
