package cascade

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
	"tap-mysql/internal/value/packed"
)

// parent is a table that some children watch, all of which began at one position.
type parent struct {
	name     table.Name
	from     position.Position
	children []*Child
	// definition is the table or its head at the reader's place, or nil if that is not known.
	definition *table.Definition
	// wasRead is true once a row has been read with a definition from a bookmark.
	wasRead bool

	// columns are those that the children depend on. It is nil when it has to be worked out again, along with what follows.
	columns []string
	// readsInserts and readsDeletes say whether a child needs the values of those. Updates are read if there are columns.
	readsInserts, readsDeletes, isIndexed bool
	// hasUnknownKey is true if a key may refer to any column.
	hasUnknownKey bool
	// tableMap is the last one that was met. cells has an entry for each column, and is nil if its rows cannot be read.
	tableMap *binlog.TableMap
	cells    []cell
	rowEnd   binlog.RowEnd

	before, after binlog.Image
}

// cell finds one column in the log's rows.
type cell struct {
	// column is nil if the table lacks it.
	column *table.Column
	at     int
	token  func(dst, cell []byte) ([]byte, error)
}

func (p *parent) setDefinition(definition *table.Definition) {
	p.definition, p.columns = definition, nil
	for _, c := range p.children {
		c.saved = nil
	}
}

func (p *parent) refresh() {
	if p.columns != nil {
		return
	}
	p.columns, p.tableMap, p.readsInserts, p.readsDeletes, p.isIndexed, p.hasUnknownKey = []string{}, nil, false, false, false, false
	for _, c := range p.children {
		c.outcomes = nil
		holdsLinks := slices.ContainsFunc(c.parts, func(part *part) bool { return part.holdsLinks() && part.name() == p.name })
		if !holdsLinks && !slices.ContainsFunc(c.keys, func(key table.ForeignKey) bool { return key.Parent == p.name }) {
			continue
		}
		p.columns = union(p.columns, c.columnsOf(p.name))
		p.readsInserts, p.isIndexed = p.readsInserts || holdsLinks, p.isIndexed || len(c.parts) > 0
		p.hasUnknownKey = p.hasUnknownKey || slices.ContainsFunc(c.keys, func(key table.ForeignKey) bool { return key.Parent == p.name && key.ParentColumns == nil })
		p.readsDeletes = p.isIndexed || p.readsDeletes || c.isVersioned(p.name)
	}
}

// findCells prepares for an event's table map.
func (p *parent) findCells(ctx context.Context, event *binlog.Event) error {
	tableMap := event.Rows.Map
	if p.tableMap == tableMap && p.cells != nil {
		return nil
	}
	if p.cells = nil; p.definition != nil && p.bind(tableMap, p.definition) && !slices.ContainsFunc(p.cells, p.isStillThere) {
		p.wasRead = true
		return nil
	}
	// The live table serves from the last statement that may have changed its columns.
	c := p.children[0]
	live := c.liveTable(p.name)
	switch {
	case live == nil, c.isAtStart && p.cells != nil:
		return nil
	case c.isAtStart:
		return fault.ErrTableChanged
	}
	entries, err := c.base.Entries(ctx, p.name, p.from)
	last, hasChanged := baseline.Journal{p.name: entries}.LastChange(p.name)
	if err == nil && (!hasChanged || event.Start.Compare(last) >= 0) && p.bind(tableMap, &live.Definition) {
		columns := p.columns
		p.setDefinition(&live.Definition)
		p.columns = columns
	}
	return err
}

// isStillThere holds for a column that the definition lacks although the live table has it, as when it has only now become needed.
func (p *parent) isStillThere(c cell) bool {
	live := p.children[0].liveTable(p.name)
	return c.column == nil && live != nil && p.definition != &live.Definition && live.Column(p.columns[c.at]) != nil
}

func (p *parent) bind(tableMap *binlog.TableMap, definition *table.Definition) (fits bool) {
	if tableMap.Fit(definition) != nil {
		return false
	}
	cells := make([]cell, len(p.columns))
	for i, name := range p.columns {
		at := definition.Find(name)
		if at < 0 || definition.Columns[at].Type == "" {
			cells[i].at = i
			continue
		}
		cells[i] = cell{column: &definition.Columns[at], at: definition.Place(at), token: appendLabelNumber}
		if !cells[i].column.HasLabels() {
			codec, err := value.FromLog(cells[i].column, tableMap.Columns[cells[i].at], value.Options{})
			if err != nil {
				return false
			}
			cells[i].token = codec.Token
		}
	}
	p.tableMap, p.cells, p.rowEnd = tableMap, cells, tableMap.RowEnd(definition)
	for _, c := range p.children {
		c.outcomes = nil
	}
	return true
}

// appendLabelNumber gives the token of an ENUM or SET, whose labels a head does not keep.
func appendLabelNumber(dst, cell []byte) ([]byte, error) {
	return strconv.AppendUint(dst, packed.LittleEndian(cell), 10), nil
}

// A row's signature has one of these for each of the parent's columns.
const (
	// The value is known, before and after.
	sameValue    = '='
	changedValue = '*'
	// The old value is NULL, so that nothing refers to it.
	sameNull    = '0'
	changedNull = '+'
	// The log leaves out the old value or the new.
	sameUnknown    = '-'
	changedUnknown = '?'
)

func isChange(mark byte) bool {
	return mark == changedValue || mark == changedNull || mark == changedUnknown
}

// sign appends a row's signature. Its after image is nil for a delete.
func (p *parent) sign(dst []byte, before, after *binlog.Image) []byte {
	for _, c := range p.cells {
		isKnown := c.column != nil && !before.Absent[c.at]
		isChanged := after != nil && (c.column == nil || !after.Absent[c.at] && (!isKnown || !isSameCell(before.Cells[c.at], after.Cells[c.at])))
		marks := [2]byte{sameUnknown, changedUnknown}
		if isKnown && before.Cells[c.at] == nil {
			marks = [2]byte{sameNull, changedNull}
		} else if isKnown {
			marks = [2]byte{sameValue, changedValue}
		}
		if dst = append(dst, marks[0]); isChanged {
			dst[len(dst)-1] = marks[1]
		}
	}
	return dst
}

func isSameCell(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// values reads the columns of an image. One that it leaves out is taken from the older image, which may be nil.
func (p *parent) values(h hasher, image, older *binlog.Image) ([]datum, error) {
	data := make([]datum, len(p.cells))
	for i, c := range p.cells {
		from := image
		if c.column != nil && from.Absent[c.at] {
			from = older
		}
		switch {
		case c.column == nil || from == nil || from.Absent[c.at]:
			data[i].hash = unknownHash
		case from.Cells[c.at] != nil:
			token, err := c.token([]byte{}, from.Cells[c.at])
			if err != nil {
				return nil, err
			}
			data[i] = h.datumOf(c.column, token)
		}
	}
	return data, nil
}

// fields gives those of some columns as the last table map had them, or nil.
func (p *parent) fields(names []string) (fields []field) {
	for _, name := range names {
		at := indexOfName(p.columns, name)
		if at < 0 || p.cells == nil || p.cells[at].column == nil {
			return nil
		}
		fields = append(fields, fieldOf(p.cells[at].column))
	}
	return fields
}
