package convert

import "tap-mysql/internal/table"

// Discovery is what the columns' options change in a catalog. The zero value changes nothing.
type Discovery struct {
	// HidesLabels leaves out the labels of every ENUM and SET, since discovery cannot tell which masked column was renamed.
	HidesLabels bool
	// Conversion gives a column's, or nil.
	Conversion func(owner table.Name, column *table.Column, inKey bool) *Conversion
}
