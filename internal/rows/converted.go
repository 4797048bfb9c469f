package rows

import (
	"encoding/json"
	"slices"
	"strings"

	"tap-mysql/internal/convert"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Conversion gives the options of a declared column, or nil if its values are sent as they are stored. With one, only
// the codec's JSON may reach a record: neither the cell, nor the column's type, nor its default.
func (s *Shape) Conversion(name string) *convert.Conversion {
	return s.Conversions[strings.ToLower(name)]
}

// IsPrivate reports whether the column's stored values, and so its tokens, must stay out of all output and files. It
// need not be emitted.
func (s *Shape) IsPrivate(name string) bool { return table.HasName(s.Private, name) }

// Property gives the JSON Schema of a declared column, after its options.
func (s *Shape) Property(column *table.Column) (value.Property, error) {
	if conversion := s.Conversion(column.Name); conversion != nil {
		return conversion.Property(s.Options(column.Name))
	}
	return value.Schema(column, s.Options(column.Name))
}

// codec makes a column's codec from that of its stored values.
func (s *Shape) codec(name string, conversion *convert.Conversion, stored func(value.Options) (value.Codec, error)) (value.Codec, error) {
	options := s.Options(name)
	if conversion == nil {
		return stored(options)
	}
	base, err := stored(conversion.Reading(options))
	return conversion.Codec(base, options), err
}

// ConvertsKey reports whether a record's key differs from the row's, so that the source cannot be asked for it.
func (s *Shape) ConvertsKey() bool {
	return slices.ContainsFunc(s.Key, func(column *table.Column) bool { return s.Conversion(column.Name) != nil })
}

// SentKey is Key, with the text that a record has in place of the token of each converted column.
func (e *Encoder) SentKey(cells [][]byte) (keyset.Key, error) {
	key, err := e.Key(cells)
	for i := 0; err == nil && i < len(key); i++ {
		if cell := &e.key[i]; e.shape.Conversion(cell.column.Name) != nil {
			var sent []byte
			sent, err = cell.codec.JSON(nil, cells[cell.at])
			key[i] = SentText(sent)
		}
	}
	return key, err
}

// SentText gives a JSON value as SentKey has it.
func SentText(sent []byte) string {
	text := string(sent)
	_ = json.Unmarshal(sent, &text) // A number stays as it is.
	return text
}

// Describe gives a key for messages, such as "id=7", without the values of private columns.
func (s *Shape) Describe(order keyset.Order, key keyset.Key) string {
	return s.describe(order, key, func(int) string { return hidden })
}

const hidden = "(masked)"

func (s *Shape) describe(order keyset.Order, key keyset.Key, standIn func(at int) string) string {
	parts := make([]string, len(key))
	for i := range key {
		if parts[i] = order[i : i+1].Describe(key[i : i+1]); s.IsPrivate(order[i].Name) {
			parts[i] = order[i].Name + "=" + standIn(i)
		}
	}
	return strings.Join(parts, ", ")
}

// Locate gives words that name a row in a message, such as " at id=7", or nothing if it has no key. A masked key is given
// as the record has it.
func (e *Encoder) Locate(cells [][]byte) string {
	key, err := e.Key(cells)
	if err != nil || len(key) == 0 {
		return ""
	}
	return " at " + e.shape.describe(e.shape.Key, key, func(at int) string {
		if sent, err := e.key[at].codec.JSON(nil, cells[e.key[at].at]); err == nil {
			return SentText(sent)
		}
		return hidden
	})
}

// Discreet takes out of an error what the server may have quoted of the table's values, if some are private.
func (s *Shape) Discreet(err error) error {
	if len(s.Private) == 0 {
		return err
	}
	return source.WithoutValues(err)
}
