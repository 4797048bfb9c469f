package typed

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/value/jsontext"

	"tap-mysql/internal/table"
)

// Layout says what a stream's files hold. One with no columns is for lines of JSON.
type Layout struct {
	Stream  string   `json:"stream"`
	Columns []Column `json:"columns"`
	Key     []string `json:"key"`
	// Departed names the columns that the table no longer has, and that only old changes fill.
	Departed []string `json:"departed,omitempty"`
	// IsMerged says that the _sdc_source_ columns are the tap's, and not those of a table that a loader has filled.
	IsMerged bool `json:"merged,omitempty"`
}

// IsTyped reports whether the layout is for Parquet.
func (l *Layout) IsTyped() bool { return len(l.Columns) > 0 }

// Find gives the place of a column, or -1.
func (l *Layout) Find(name string) int {
	return slices.IndexFunc(l.Columns, func(c Column) bool { return table.SameName(c.Name, name) })
}

const layoutFormat = 1

type storedLayout struct {
	Format int `json:"format"`
	*Layout
}

// Stored gives the layout as JSON, with the number of its format.
func (l *Layout) Stored() []byte {
	stored, _ := json.Marshal(storedLayout{layoutFormat, l}) // It holds only text and numbers.
	return stored
}

// ParseLayout reads what Stored gave.
func ParseLayout(data []byte) (*Layout, error) {
	stored := storedLayout{Layout: new(Layout)}
	if err := json.Unmarshal(data, &stored); stored.Format > layoutFormat {
		return nil, fmt.Errorf("a later release of tap-mysql wrote it, in format %d", stored.Format)
	} else if err != nil || !stored.IsTyped() || slices.ContainsFunc(stored.Key, func(name string) bool { return stored.Find(name) < 0 }) {
		return nil, errors.New("tap-mysql did not write it")
	}
	return stored.Layout, nil
}

// AppendRecord appends a row as a record, with the values spelt as the options say.
func (l *Layout) AppendRecord(dst, row []byte, values spec.Values) []byte {
	opening := byte('{')
	for _, column := range l.Columns {
		var field []byte
		field, row = CutField(row)
		dst, _ = jsontext.AppendString(append(dst, opening), []byte(column.Name)) // A name is UTF-8.
		switch dst, opening = append(dst, ':'), ','; {
		case field != nil && values.DecimalAsString && (column.Kind == Decimal || column.Kind == Digits):
			dst = append(column.AppendJSON(append(dst, '"'), field), '"')
		case field != nil && values.DateAsDatetime && column.Kind == Date:
			dst = column.AppendJSON(dst, field)
			dst = append(dst[:len(dst)-1], `T00:00:00+00:00"`...)
		default:
			dst = column.AppendJSON(dst, field)
		}
	}
	return append(dst, '}')
}
