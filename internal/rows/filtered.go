package rows

import (
	"errors"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

func (d *Decoder) bindFilter() error {
	if d.shape.Filter == nil {
		return nil
	}
	// A filter that names a column added later is left to the server.
	if d.filter, _ = d.shape.Filter.Bind(d.definition); d.filter == nil {
		return nil
	}
	for _, name := range d.shape.Filter.Columns() {
		cell, err := d.cellAt(d.definition.Find(name))
		if err != nil {
			return err
		}
		d.filterCells = append(d.filterCells, cell)
	}
	d.filterTokens = make([][]byte, len(d.filterCells))
	d.tokenBuffers = make([][]byte, len(d.filterCells))
	return nil
}

// Judge says whether a row passes the stream's filter.
func (d *Decoder) Judge(image *binlog.Image) (filter.Verdict, error) {
	if d.shape.Filter == nil {
		return filter.In, nil
	}
	if d.filter == nil || !present(d.filterCells, image) {
		return filter.AskServer, nil
	}
	for i := range d.filterCells {
		token, err := d.filterCells[i].Token(d.tokenBuffers[i][:0], image.Cells)
		if errors.Is(err, value.ErrAskServer) {
			return filter.AskServer, nil
		} else if err != nil {
			return filter.Out, err
		}
		if d.filterTokens[i] = token; token != nil {
			d.tokenBuffers[i] = token
		}
	}
	return d.filter.Match(d.filterTokens), nil
}

// Question gives an expression that is 1 if the image passes the filter, for an image that Judge
// leaves to the server. It gives "" if the image lacks what the filter needs.
func (d *Decoder) Question(image *binlog.Image) (string, error) {
	if d.filter == nil || !present(d.filterCells, image) {
		return "", nil
	}
	columns, tokens := make([]*table.Column, len(d.filterCells)), make([][]byte, len(d.filterCells))
	for i := range d.filterCells {
		var err error
		if tokens[i], err = d.filterCells[i].Token(nil, image.Cells); err != nil {
			return "", err
		}
		columns[i] = d.filterCells[i].column
	}
	condition, err := d.filter.Question(columns, tokens)
	return "(" + condition + " IS TRUE)", err
}
