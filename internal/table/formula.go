package table

import "slices"

// Formula is what is known of a generated column's expression. The text is left out, since it can hold secrets.
type Formula struct {
	// Digest is equal for expressions that the server takes for the same. It is empty if it is not known.
	Digest string
	// Inputs names the columns that the expression reads.
	Inputs []string
	// BySession is true if two sessions can get different values from the same inputs, as by their time zones.
	BySession bool
	// Volatile is true if the value also changes with no write, as NOW() does.
	Volatile bool
	// ReadsDefaults is true if the expression calls DEFAULT().
	ReadsDefaults bool
	// HasLooseText is true if it holds text whose meaning depends on the character set that the server gives it.
	HasLooseText bool
}

// Computes reports whether the column has a formula that passes the test, or reads a virtual column that has.
// A stored input does not count, since every session sees the same value in it.
func (d *Definition) Computes(column *Column, test func(*Formula) bool) bool {
	for pending, next := []*Column{column}, 0; next < len(pending); next++ {
		formula := pending[next].Formula
		if formula == nil {
			continue
		}
		if test(formula) {
			return true
		}
		for _, name := range formula.Inputs {
			if input := d.Column(name); input != nil && input.Virtual && !slices.Contains(pending, input) {
				pending = append(pending, input)
			}
		}
	}
	return false
}

// MayLogAnotherValue reports whether the value that a writer logs for the column may not be the one that SELECT gives.
func (t *Table) MayLogAnotherValue(column *Column) bool {
	// A formula may read columns that the user cannot see.
	return column.Virtual && (t.LogsVirtualsEarly || t.IsOpen || t.Computes(column, func(f *Formula) bool { return f.BySession }))
}
