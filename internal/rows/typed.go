package rows

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/typed"
	"tap-mysql/internal/value"
)

// Layout gives the declared columns and the marks, with the types that hold their values exactly. AsInRecords is for a loader
// that makes a record of each row: bytes are then hex, a FLOAT has the digits that JSON gives it, and a DATE may be a time.
// Every time is then in UTC.
func (s *Shape) Layout(stream string, asInRecords bool) *typed.Layout {
	layout := &typed.Layout{Stream: stream, Key: s.keyProperties(), IsMerged: s.Member.IsSet()}
	for _, column := range slices.Concat(s.Columns, s.Departed) {
		t := s.typeOf(column)
		switch {
		case !asInRecords:
		case t.Kind == typed.Bytes:
			t.Kind = typed.Text
		case t.Kind == typed.Float:
			t.Kind = typed.Double
		case t.Kind == typed.Datetime, t.Kind == typed.Date && s.Values.DateAsDatetime:
			t.Kind = typed.Timestamp
		}
		repeats := column.Type == "enum" && s.Conversion(column.Name) == nil
		layout.Columns = append(layout.Columns, typed.Column{Name: column.Name, Type: t, Repeats: repeats})
	}
	for _, column := range s.Departed {
		layout.Departed = append(layout.Departed, column.Name)
	}
	for _, mark := range Marks(s.Member) {
		layout.Columns = append(layout.Columns, typed.Column{Name: mark.Name, Type: typed.Type{Kind: typed.Text}, Repeats: true})
	}
	return layout
}

// typeOf goes by the JSON Schema, so that it follows every option.
func (s *Shape) typeOf(column *table.Column) typed.Type {
	property, _ := s.Property(column) // A shape whose columns have none is refused with its SCHEMA.
	allows := func(name string) bool { return slices.Contains(property.Type, name) }
	kind := typed.Text
	switch {
	case property.Format == "binary":
		kind = typed.Bytes
	case property.Format == "date", property.Format == "date-time" && column.Type == "date":
		kind = typed.Date
	case property.Format == "date-time" && (column.Type == "timestamp" || s.Conversion(column.Name).Options().TimeZone != ""):
		kind = typed.Timestamp
	case property.Format == "date-time":
		kind = typed.Datetime
	case allows("array"), allows("object") && !allows("string"):
		kind = typed.JSON
	case allows("boolean"):
		kind = typed.Boolean
	case allows("integer"):
		kind = integerKind(property)
	case property.Format == "x-singer.decimal", allows("number") && column.Type == "decimal":
		return typed.DecimalOf(column.Length, column.Scale)
	case allows("number") && column.Type == "float":
		kind = typed.Float
	case allows("number"):
		kind = typed.Double
	}
	return typed.Type{Kind: kind}
}

func integerKind(property value.Property) typed.Kind {
	switch most, _ := strconv.ParseUint(string(property.Maximum), 10, 64); { // Each integer has one.
	case most <= math.MaxInt32:
		return typed.Int32
	case most <= math.MaxInt64:
		return typed.Int64
	}
	return typed.Uint64
}

// typing binds an Encoder's fields to a layout's columns.
type typing struct {
	layout  *typed.Layout
	fields  []typedField
	scratch []byte
}

type typedField struct {
	// field is nil for a column that these rows do not have.
	field *field
	typed.Type
	// native, unless it is nil, gives an ordinary value without going by way of its JSON.
	native func(dst, cell []byte) ([]byte, bool)
	// keepsNull is true if a null in the value's JSON is a document, which Parquet can tell from NULL.
	keepsNull bool
}

func (e *Encoder) bindLayout(layout *typed.Layout) {
	e.typing = typing{layout: layout}
	rest := e.fields
	for _, column := range layout.Columns[:len(e.shape.Columns)+len(e.shape.Departed)] {
		bound := typedField{Type: column.Type}
		if len(rest) > 0 && rest[0].name == column.Name {
			bound.field, bound.native, rest = &rest[0], nativeFor(&rest[0].Cell, column.Type), rest[1:]
			options := e.shape.Conversion(column.Name).Options()
			bound.keepsNull = column.Kind == typed.JSON && options.Mask == "" && (bound.field.column.Type == "json" || options.As == spec.AsJSON)
		}
		e.typing.fields = append(e.typing.fields, bound)
	}
}

func nativeFor(cell *Cell, t typed.Type) func(dst, cell []byte) ([]byte, bool) {
	switch native := cell.codec.Native; {
	case native.Form == value.IntegerForm && t.IsInteger(),
		native.Form == value.DoubleForm && string(t.Kind) == cell.column.Type,
		native.Form == value.MicrosForm && (t.Kind == typed.Datetime || t.Kind == typed.Timestamp),
		native.Form == value.TextForm && t.Kind == typed.Text,
		native.Form == value.BytesForm && t.Kind == typed.Bytes:
		return native.Append
	case native.Form == value.MicrosForm && t.Kind == typed.Date:
		return func(dst, cell []byte) ([]byte, bool) {
			dst, ok := native.Append(dst, cell)
			micros := dst[len(dst)-8:]
			binary.LittleEndian.PutUint64(micros, uint64(typed.Int(micros)/typed.MicrosPerDay))
			return dst, ok
		}
	}
	return nil
}

// AppendTyped is Append for Parquet. It writes the fields of the declared columns, with which the shape's layout begins.
func (e *Encoder) AppendTyped(dst []byte, layout *typed.Layout, cells [][]byte) ([]byte, error) {
	if e.typing.layout != layout {
		e.bindLayout(layout)
	}
	for i := range e.typing.fields {
		t := &e.typing.fields[i]
		f := t.field
		if f == nil || f.at < 0 || cells[f.at] == nil {
			if f != nil && f.inKey {
				return nil, e.nullKeyError(f.column)
			}
			dst = typed.AppendNull(dst)
			continue
		}
		if t.native != nil {
			begun, place := typed.BeginField(dst)
			if whole, ok := t.native(begun, cells[f.at]); ok {
				typed.EndField(whole, place)
				dst = whole
				continue
			}
		}
		json, err := f.codec.JSON(e.typing.scratch, cells[f.at])
		if e.typing.scratch = value.Reusable(json); err == nil && t.keepsNull {
			dst = typed.AppendBytes(dst, json)
		} else if err == nil {
			dst, err = t.AppendFromJSON(dst, json)
		}
		if err != nil {
			return nil, fmt.Errorf("column %s of %s%s: %w", f.column.Name, e.shape.Table.Name, e.Locate(cells), err)
		}
	}
	return dst, nil
}

// AppendSentKey appends the JSON of the key's values, each before a comma. It leaves out any that has none, since the
// row's own encoding then says why.
func (e *Encoder) AppendSentKey(dst []byte, cells [][]byte) []byte {
	for i := range e.key {
		if cell := &e.key[i]; cell.at >= 0 && cells[cell.at] != nil {
			if longer, err := cell.codec.JSON(dst, cells[cell.at]); err == nil {
				dst = longer
				dst = append(dst, ',')
			}
		}
	}
	return dst
}

// PagesByKey reports whether a copy meets each key once at most, however the table changes meanwhile.
func (s *Shape) PagesByKey() bool {
	index := s.PagingIndex()
	return index != nil && !slices.ContainsFunc(index.Columns, func(name string) bool { return !holds(s.Key, name) })
}
