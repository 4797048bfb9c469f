// Package convert applies a column's options to its values: time_zone, as and mask. A conversion works on what a codec of
// package value writes, so it gives the same bytes from SELECT and from the log.
package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
	"tap-mysql/internal/value/jsontext"
)

// form is what a value's text stands for on its way through the options.
type form int

const (
	textForm form = iota
	bytesForm
	wholeForm
	fractionForm
	booleanForm
	dateForm
	instantForm
	documentForm
	nullForm
)

func formOf(column *table.Column) form {
	switch column.Type {
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return bytesForm
	case "bit":
		if column.Length == 1 {
			return booleanForm
		}
		return wholeForm
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year":
		return wholeForm
	case "decimal", "float", "double":
		return fractionForm
	case "date":
		return dateForm
	case "datetime", "timestamp":
		return instantForm
	case "json", "vector", "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection":
		return documentForm
	}
	return textForm
}

// A stage appends what it makes of a value's text. Its error completes "the value is ...", and never holds the value.
type stage func(dst, text []byte) ([]byte, error)

// Conversion is the options of one column, checked against its type. It is safe for concurrent use.
type Conversion struct {
	column  *table.Column
	options spec.ColumnOptions
	secret  Secret
	inKey   bool
	// stages makes those of one codec, which may keep state.
	stages []func() stage
	// from and to are the forms before and after the stages.
	from, to form
	// unpads is true if the zero bytes that fill a BINARY are dropped.
	unpads bool
}

// New checks that the options fit the column. It gives nil if they leave its values as they are.
func New(column *table.Column, o spec.ColumnOptions, secret Secret, inKey bool) (*Conversion, error) {
	if !o.Mask.Hides() {
		o.Mask = ""
	}
	c := &Conversion{column: column, options: o, secret: secret, inKey: inKey, from: formOf(column), to: formOf(column)}
	for _, add := range []func() error{c.addZone, c.addAs, c.addMask} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	if c.options == (spec.ColumnOptions{}) {
		return nil, nil //nolint:nilnil // There is nothing to convert.
	}
	return c, nil
}

// For gives the same conversion for the column as it was at another time, or nil if that would write other values.
func (c *Conversion) For(earlier *table.Column) *Conversion {
	then, err := New(earlier, c.options, c.secret, c.inKey)
	if err != nil || then.Fingerprint() != c.Fingerprint() {
		return nil
	}
	return then
}

func (c *Conversion) add(to form, s stage) {
	c.stages, c.to = append(c.stages, func() stage { return s }), to
}

func (c *Conversion) misfit(option, needs string) error {
	return fmt.Errorf("%s needs %s, and the column is a %s", option, needs, c.column.Type)
}

// ErrMergesKeys is wrapped by the error for an option that a key column cannot take.
var ErrMergesKeys = errors.New("could give two rows the same key")

// Options gives the options that have an effect. A nil Conversion has none.
func (c *Conversion) Options() spec.ColumnOptions {
	if c == nil {
		return spec.ColumnOptions{}
	}
	return c.options
}

// String describes the conversion for a person.
func (c *Conversion) String() string {
	parts := c.words(" ")
	if c.options.Mask == spec.Hash && c.secret.IsSet() {
		parts[len(parts)-1] += " (HMAC-SHA-256 with mask_secret)"
	} else if c.options.Mask == spec.Hash {
		parts[len(parts)-1] += " (SHA-256, no mask_secret)"
	}
	return strings.Join(parts, ", ")
}

func (c *Conversion) words(separator string) (words []string) {
	for _, option := range [][2]string{{"time_zone", c.options.TimeZone}, {"as", string(c.options.As)}, {"mask", string(c.options.Mask)}} {
		if option[1] != "" {
			words = append(words, option[0]+separator+option[1])
		}
	}
	return words
}

// Fingerprint is equal for conversions that write the same values, and empty for none. Bookmarks keep it.
type Fingerprint string

// Fingerprint gives words such as "as=text mask=hash secret=1a2b3c4d".
func (c *Conversion) Fingerprint() Fingerprint {
	if c == nil {
		return ""
	}
	words := c.words("=")
	if c.unpads {
		words = append(words, "unpadded")
	}
	if c.options.Mask == spec.Hash && c.secret.IsSet() {
		words = append(words, "secret="+c.secret.Check())
	}
	return Fingerprint(strings.Join(words, " "))
}

// Masks reports whether the conversion had a mask.
func (f Fingerprint) Masks() bool { return strings.Contains(string(f), "mask=") }

// HasSecret reports whether it hashed with a secret.
func (f Fingerprint) HasSecret() bool { return strings.Contains(string(f), " secret=") }

// Reading gives the options for the codec that Codec is to wrap. A value's text does not depend on the value options, so
// that a hash stays the same when they change.
func (c *Conversion) Reading(o value.Options) value.Options {
	o.Values, o.BareBytes = spec.Values{}, true
	return o
}

// Property gives the JSON Schema of the converted values.
func (c *Conversion) Property(o value.Options) (value.Property, error) {
	own, err := value.Schema(c.column, o)
	switch text := (value.Property{Type: []string{"null", "string"}}); {
	case err != nil:
		return own, err
	case c.options.Mask == spec.Hash:
		text.MaxLength = hashLength
		return text, nil
	case c.options.Mask == spec.Last4:
		return text, nil
	case c.options.As == "":
		return own, nil
	case c.options.As == spec.AsInteger && c.from == wholeForm:
		return value.Schema(c.column, c.Reading(o))
	case c.options.As == spec.AsInteger:
		return value.Schema(&table.Column{Type: "bigint"}, o)
	case c.options.As == spec.AsBoolean:
		return value.Property{Type: []string{"null", "boolean"}}, nil
	case c.options.As == spec.AsJSON:
		return value.Schema(&table.Column{Type: "json"}, o)
	case c.options.As == spec.AsUUID, c.options.As == spec.AsUUIDSwapped:
		text.MaxLength = uuidLength
		return text, nil
	default:
		return text, nil
	}
}

// KeepsType reports whether the values are still of the column's type, and mean what they do in it.
func (c *Conversion) KeepsType() bool {
	o := c.Options()
	return o.TimeZone == "" && o.As == "" && o.Mask != spec.Hash && o.Mask != spec.Last4
}

// MakesJSON reports whether the values become documents.
func (c *Conversion) MakesJSON() bool {
	o := c.Options()
	return o.As == spec.AsJSON && o.Mask != spec.Hash && o.Mask != spec.Last4
}

// Codec wraps a codec that was made with the Reading options. Tokens stay those of the stored values.
func (c *Conversion) Codec(base value.Codec, o value.Options) value.Codec {
	if c.to == nullForm {
		return value.Codec{Token: base.Token, JSON: func(dst, _ []byte) ([]byte, error) { return append(dst, "null"...), nil }}
	}
	w := &writer{Conversion: c, read: base.JSON, write: c.jsonWriter(o.Values), buffers: make([][]byte, len(c.stages)+1)}
	for _, newStage := range c.stages {
		w.stages = append(w.stages, newStage())
	}
	return value.Codec{Token: base.Token, JSON: w.appendJSON}
}

// writer is the state of one codec.
type writer struct {
	*Conversion
	read   func(dst, cell []byte) ([]byte, error)
	stages []stage
	write  func(dst, text []byte) []byte
	// buffers holds the value before each stage, and after the last.
	buffers [][]byte
}

func (w *writer) appendJSON(dst, cell []byte) ([]byte, error) {
	text, err := w.read(w.buffers[0], cell)
	if err != nil {
		return dst, err
	}
	w.buffers[0] = value.Reusable(text)
	switch {
	case w.from == bytesForm:
	case string(text) == "null":
		return append(dst, text...), nil
	case w.from != documentForm && text[0] == '"':
		text = jsontext.UnquoteInPlace(text)
	}
	for i, convert := range w.stages {
		if text, err = convert(w.buffers[i+1], text); err != nil {
			return dst, w.valueError(err)
		}
		w.buffers[i+1] = value.Reusable(text)
	}
	return w.write(dst, text), nil
}

func (c *Conversion) valueError(cause error) error {
	const remedy = "correct the row, or change the column's options"
	if c.inKey {
		return fmt.Errorf("the value is %w, so %w; %s", cause, value.ErrNoKey, remedy)
	}
	return fmt.Errorf("the value is %w; %s", cause, remedy)
}

func (c *Conversion) jsonWriter(values spec.Values) func(dst, text []byte) []byte {
	switch {
	case c.to == dateForm && values.DateAsDatetime:
		return func(dst, text []byte) []byte { return append(append(append(dst, '"'), text...), midnight+`"`...) }
	case c.options.Mask == spec.Hash, c.to == dateForm, c.to == instantForm:
		return func(dst, text []byte) []byte { return append(append(append(dst, '"'), text...), '"') }
	case slices.Contains([]form{wholeForm, booleanForm}, c.to), c.to == documentForm && !values.JSONAsString:
		return func(dst, text []byte) []byte { return append(dst, text...) }
	}
	return func(dst, text []byte) []byte {
		dst, _ = jsontext.AppendString(dst, text) // Each stage gives UTF-8.
		return dst
	}
}
