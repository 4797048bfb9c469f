package rows

import (
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/table"
)

// Question gives a query whose one value is 1 if the image passes the filter, for an image that Judge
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
	return "SELECT " + condition + " IS TRUE", err
}
