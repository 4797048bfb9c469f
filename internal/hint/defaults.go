package hint

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"unicode"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// FindDefaults settles what a record holds for each new column's constant. It reads a row that has the constant, so that
// the value is written by the same code as any other.
func (t *Trail) FindDefaults(ctx context.Context, from rows.Source) error {
	for _, c := range t.columns {
		isFiltered := t.shape.Filter != nil && table.HasName(t.shape.Filter.Columns(), c.Name)
		condition := c.hasConstant()
		switch {
		case !t.isWhole || isFiltered || condition == "" || !t.shape.Emits(c.Name):
		case c.constant.IsNull:
			c.isCarried = true
		default:
			if err := t.findDefault(ctx, from, c, condition); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Trail) findDefault(ctx context.Context, from rows.Source, c *column, condition string) error {
	alone := *t.shape
	alone.Columns, alone.Key = []*table.Column{c.Column}, nil
	// If no row has the constant, every old one has been written since. But other text than ASCII may have been mangled on
	// its way to the table.
	c.isCarried = !strings.ContainsFunc(c.constant.Text, func(r rune) bool { return r > unicode.MaxASCII })
	return alone.Select(ctx, from, rows.Query{Where: []string{condition}, Limit: 1}, func(encoder *rows.Encoder, cells [][]byte) error {
		record, err := encoder.Append(nil, cells)
		if c.isCarried = err == nil; c.isCarried {
			c.filling = json.RawMessage(bytes.TrimPrefix(record[len("{"):], append(singer.Quote(c.Name), ':')))
		}
		return nil
	})
}

// DoubtDefaults serves a stream that does not read the log, and so misses a backfill. A constant is left to the loader only
// if all the rows that meet the conditions still have it.
func (t *Trail) DoubtDefaults(ctx context.Context, from rows.Source, conditions ...string) error {
	if t == nil {
		return nil
	}
	for _, c := range t.columns {
		if !c.isCarried || c.was != "" {
			continue
		}
		differs, err := t.shape.Any(ctx, from, append([]string{"(" + c.hasConstant() + ") IS NOT TRUE"}, conditions...)...)
		if err != nil {
			return err
		}
		c.isCarried = !differs
	}
	return nil
}

// hasConstant gives the condition for the rows that hold exactly the constant, or "" if there is none.
func (c *column) hasConstant() string {
	name := table.Quote(c.Name)
	switch {
	case c.constant == nil:
		return ""
	case c.constant.IsNull:
		return name + " IS NULL"
	case c.Type == "json":
		return "CAST(" + name + " AS CHAR) = " + source.Literal(c.constant.Text)
	case c.constant.Text == "" && !c.HasLabels():
		return "LENGTH(" + name + ") = 0"
	}
	written := singer.Quote(c.constant.Text)
	if c.Type == "bit" {
		written = []byte(c.constant.Text)
	}
	token, err := value.TokenOf(c.Column, written)
	if err != nil {
		return ""
	}
	condition, err := keyset.Condition(c.Column, "=", token)
	if literal, _ := value.Literal(c.Column, token); err == nil && c.IsText() {
		condition += " AND HEX(" + name + ") = HEX(" + literal + ")" // A collation takes other text for equal.
	}
	return condition
}
