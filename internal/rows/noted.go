package rows

import (
	"slices"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Noted is a column whose token comes with every record, whether or not the column is emitted.
type Noted struct {
	Column *table.Column
	// Form, unless it is empty, is an expression that gives bytes, and that a SELECT reads in place of the column.
	Form string
}

// selection is the columns of a SELECT.
type selection struct {
	columns     []*table.Column
	expressions []string
	// noted has the place of each of the shape's noted columns.
	noted []int
}

// selectionOf lists the emitted columns first, and each further one once.
func (s *Shape) selectionOf(emitted []*table.Column, query *Query) (list selection) {
	add := func(column *table.Column, expression string) int {
		list.columns, list.expressions = append(list.columns, column), append(list.expressions, expression)
		return len(list.columns) - 1
	}
	include := func(column *table.Column) int {
		if at := slices.Index(list.columns, column); at >= 0 {
			return at
		}
		if s.Table.RoundsFloats && column.Type == "float" {
			return add(column, value.Expression(column)+" + 0e0")
		}
		return add(column, value.Expression(column))
	}
	for _, column := range slices.Concat(emitted, query.Extra) {
		include(column)
	}
	if query.Watched != nil {
		include(query.Watched)
	}
	for i := 0; i < len(s.Noted) && len(emitted) > 0; i++ {
		if noted := s.Noted[i]; noted.Form == "" {
			list.noted = append(list.noted, include(noted.Column))
		} else {
			list.noted = append(list.noted, add(&table.Column{Type: "varbinary"}, noted.Form))
		}
	}
	return list
}

// bindNoted has a row read again if a noted column then had other tokens, or compared otherwise.
func (d *Decoder) bindNoted() error {
	d.isLogged = true
	for _, noted := range d.shape.Noted {
		cell := Cell{column: noted.Column, at: -1}
		if at := d.definition.Find(noted.Column.Name); at >= 0 {
			then := &d.definition.Columns[at]
			if then.Collation != noted.Column.Collation || !keyset.SharesTokens(then, noted.Column) {
				d.exact = false
			} else if found, err := d.cellAt(at); err != nil {
				return err
			} else {
				cell = found
			}
		}
		d.noted = append(d.noted, cell)
	}
	return nil
}

// Notes reports whether the image holds the noted columns.
func (d *Decoder) Notes(image *binlog.Image) bool {
	return image.Whole || !slices.ContainsFunc(d.noted, func(c Cell) bool { return c.at >= 0 && image.Absent[c.at] })
}

// Noted gives the cells of the shape's noted columns. Only those of a SELECT are in their Form.
func (e *Encoder) Noted() (cells []Cell, areFormed bool) { return e.noted, !e.isLogged }

// KeyCells gives the cells of the key properties.
func (e *Encoder) KeyCells() []Cell { return e.key }

// JSON appends the column's value as a record has it. It must be emitted, and not be NULL.
func (c *Cell) JSON(dst []byte, cells [][]byte) ([]byte, error) {
	return c.codec.JSON(dst, cells[c.at])
}

// Column gives the column as it was when the row was written.
func (c *Cell) Column() *table.Column { return c.column }
