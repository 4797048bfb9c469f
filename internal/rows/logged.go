package rows

import (
	"bytes"
	"fmt"
	"slices"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/convert"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Decoder reads the row images of one table map, with the definition that held when they were logged.
type Decoder struct {
	Encoder
	definition *table.Definition
	stored     []table.Stored
	rowEnd     binlog.RowEnd
	// exact is false when these rows cannot give a record that fits today's SCHEMA.
	exact bool
	// findable is false when their keys cannot be looked up in today's table.
	findable bool
	// Unsteady names a virtual column whose logged values are sent, although SELECT may give others.
	Unsteady string

	filter       *filter.Bound
	filterCells  []Cell
	filterTokens [][]byte
	tokenBuffers [][]byte
}

// Past is a table as it was when some rows were logged.
type Past struct {
	// Renamed is Logged under today's names.
	Logged, Renamed *table.Definition
	// Filled names the columns that were added later with a value in every row.
	Filled []string
}

// Decoder gives the decoder for a table map. It fails if the map does not fit the definition.
func (s *Shape) Decoder(definition *table.Definition, tableMap *binlog.TableMap) (*Decoder, error) {
	return s.DecoderOf(Past{Logged: definition, Renamed: definition}, tableMap)
}

// DecoderOf is Decoder for rows that are still sent after a rename, or after a column with a default was added.
func (s *Shape) DecoderOf(past Past, tableMap *binlog.TableMap) (*Decoder, error) {
	if err := tableMap.Fit(past.Logged); err != nil {
		return nil, err
	}
	definition := past.Renamed
	d := &Decoder{Encoder: Encoder{shape: s}, definition: definition, stored: tableMap.Columns, rowEnd: tableMap.RowEnd(past.Logged), exact: true}
	for _, column := range s.Columns {
		cell, err := d.cellFor(column)
		if err != nil {
			return nil, err
		}
		// A nullable column that was added later read NULL at that time.
		addedLater := column.Nullable && !column.Generated && definition.Column(column.Name) == nil && !table.HasName(past.Filled, column.Name)
		d.exact = d.exact && (cell.at >= 0 || addedLater)
		d.addField(cell, column.Name)
	}
	for _, column := range s.Departed {
		cell, err := d.cellFor(column)
		if err != nil {
			return nil, err
		}
		if cell.at >= 0 {
			d.addField(cell, column.Name)
		}
	}
	d.findKey(s.Columns)
	d.findable = len(s.Key) > 0
	for i, cell := range d.key {
		// Text that fits today's column reads the same in it.
		d.findable = d.findable && cell.at >= 0 && (keyset.SharesTokens(cell.column, s.Key[i]) || cell.column.IsText() && s.Key[i].IsText())
	}
	if err := d.bindNoted(); err != nil {
		return nil, err
	}
	if leftToServer := d.distrustVirtualColumns(); leftToServer {
		return d, nil
	}
	return d, d.bindFilter()
}

// distrustVirtualColumns notes the columns whose logged values are those that the writer's session computed. It
// reports whether the filter reads one, and so cannot judge an image.
func (d *Decoder) distrustVirtualColumns() (blindsFilter bool) {
	s := d.shape
	for i := range s.Table.Columns {
		column := &s.Table.Columns[i]
		if !s.Table.MayLogAnotherValue(column) {
			continue
		}
		emitted := s.Emits(column.Name)
		filtered := s.Filter != nil && table.HasName(s.Filter.Columns(), column.Name)
		if s.canReread() {
			d.exact, blindsFilter = d.exact && !emitted, blindsFilter || filtered
		} else if emitted || filtered {
			d.Unsteady = column.Name
		}
	}
	return blindsFilter
}

// canReread reports whether a logged row can be found in the table by its key properties.
func (s *Shape) canReread() bool {
	return len(s.Key) > 0 && !slices.ContainsFunc(s.Key, s.Table.MayLogAnotherValue)
}

// cellFor finds a declared column in these rows, if its values of that time are those of today.
func (d *Decoder) cellFor(declared *table.Column) (Cell, error) {
	then := d.definition.Column(declared.Name)
	if then == nil || then.HasHiddenLabels() || !ddl.Holds(declared, then) {
		return Cell{column: declared, at: -1}, nil
	}
	conversion := d.shape.Conversion(declared.Name)
	if conversion != nil {
		if conversion = conversion.For(then); conversion == nil {
			return Cell{column: declared, at: -1}, nil
		}
	}
	return d.convertedCellAt(d.definition.Find(declared.Name), conversion)
}

// cellAt gives a cell that serves for tokens only.
func (d *Decoder) cellAt(at int) (Cell, error) {
	cell, err := d.convertedCellAt(at, nil)
	cell.codec.JSON = nil
	return cell, err
}

func (d *Decoder) convertedCellAt(at int, conversion *convert.Conversion) (Cell, error) {
	column := &d.definition.Columns[at]
	at = d.definition.Place(at)
	codec, err := d.shape.codec(column.Name, conversion, func(o value.Options) (value.Codec, error) { return value.FromLog(column, d.stored[at], o) })
	if err != nil {
		return Cell{}, fmt.Errorf("column %s: %w", column.Name, err)
	}
	return Cell{column: column, at: at, codec: codec}, nil
}

// Complete reports whether the image alone gives the row's record.
func (d *Decoder) Complete(image *binlog.Image) bool {
	return d.exact && d.Notes(image) && (image.Whole || !slices.ContainsFunc(d.fields, func(f field) bool {
		return f.at >= 0 && image.Absent[f.at]
	}))
}

// LacksOnlyVirtual names a virtual column if such are all that keeps the image from being complete, or gives "".
func (d *Decoder) LacksOnlyVirtual(image *binlog.Image) (name string) {
	for _, f := range d.fields {
		if image.Whole || f.at < 0 || !image.Absent[f.at] {
			continue
		}
		if !f.column.Virtual {
			return ""
		}
		name = f.column.Name
	}
	return name
}

// Identifies reports whether the image holds a key that means the same in today's table.
func (d *Decoder) Identifies(image *binlog.Image) bool {
	return d.findable && present(d.key, image)
}

// SameKey reports whether two images that both identify a row have the same key.
func (d *Decoder) SameKey(before, after *binlog.Image) bool {
	for i := range d.key {
		if at := d.key[i].at; !bytes.Equal(before.Cells[at], after.Cells[at]) {
			return false
		}
	}
	return true
}

// Cell finds one of today's columns in these rows. It gives nil if its tokens of that time, or in that session, differ.
func (d *Decoder) Cell(column *table.Column) *Cell {
	at := d.definition.Find(column.Name)
	if at < 0 || d.shape.Table.MayLogAnotherValue(column) || !keyset.SharesTokens(&d.definition.Columns[at], column) {
		return nil
	}
	cell, err := d.cellAt(at)
	if err != nil {
		return nil
	}
	return &cell
}

// InheritKey fills in the key columns that a minimal after image leaves out because they did not change.
func (d *Decoder) InheritKey(before, after *binlog.Image) {
	if after.Whole {
		return
	}
	for _, cell := range d.key {
		if cell.at >= 0 && after.Absent[cell.at] && !before.Absent[cell.at] {
			after.Cells[cell.at], after.Absent[cell.at] = before.Cells[cell.at], false
		}
	}
}

func present(cells []Cell, image *binlog.Image) bool {
	return image.Whole || !slices.ContainsFunc(cells, func(c Cell) bool { return image.Absent[c.at] })
}
