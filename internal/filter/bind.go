package filter

import (
	"errors"
	"fmt"
	"slices"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/table"
)

// Bound is a filter tied to one definition of a table. It is safe for concurrent use.
type Bound struct {
	root *node
	sql  string
}

// Bind checks the filter against a table. It refuses any comparison that the server would settle by
// converting a side, because the outcome then depends on the version and on the index that is used.
func (f *Filter) Bind(definition *table.Definition) (*Bound, error) {
	columns := make([]*table.Column, len(f.columns))
	for i, name := range f.columns {
		if columns[i] = definition.Column(name); columns[i] == nil {
			return nil, fault.Input("the row filter names the column %s, which the table does not have; "+
				"correct the name, or put text in single quotes", table.Quote(name))
		}
	}
	root, err := f.root.bind(columns)
	if err != nil {
		return nil, fault.Input("the row filter cannot compare %w", err)
	}
	return &Bound{root: root, sql: root.text(func(o operand) string { return o.sql })}, nil
}

// SQL gives the condition in parentheses. It is rebuilt from the tree, and reads the same in any sql_mode.
func (b *Bound) SQL() string { return b.sql }

func (n *node) bind(columns []*table.Column) (*node, error) {
	bound := &node{op: n.op, operands: slices.Clone(n.operands)}
	for _, child := range n.children {
		boundChild, err := child.bind(columns)
		if err != nil {
			return nil, err
		}
		bound.children = append(bound.children, boundChild)
	}
	if len(n.operands) == 0 {
		return bound, nil
	}
	column := columns[n.operands[0].column]
	d := domainOf(column)
	bound.compare = d.compare
	bound.operands[0].sql = table.Quote(column.Name)
	for i := 1; i < len(bound.operands); i++ {
		if err := bound.operands[i].bind(n.op, d, columns); err != nil {
			return nil, &MisfitError{column, canonical(n.operands[i]), err}
		}
	}
	if n.op == opIn && column.Type == "time" {
		// MySQL's IN goes wrong on long TIME values, where = does not.
		return bound.asAlternatives(), nil
	}
	return bound, nil
}

// MisfitError is a comparison that its column does not allow.
type MisfitError struct {
	Column  *table.Column
	operand string
	cause   error
}

func (m *MisfitError) Error() string {
	return fmt.Sprintf("the %s column %s with %.80s: %v", m.Column.Type, table.Quote(m.Column.Name), m.operand, m.cause)
}

// WithoutValues is Error without the operand, and without the column's labels.
func (m *MisfitError) WithoutValues() string {
	cause := m.cause
	if m.Column.HasLabels() {
		cause = errors.New("use =, <> or IN with its labels in single quotes")
	}
	return (&MisfitError{m.Column, "one of its operands", cause}).Error()
}

func (n *node) asAlternatives() *node {
	either := &node{op: opOr}
	for _, item := range n.operands[1:] {
		either.children = append(either.children, &node{op: opEqual, operands: []operand{n.operands[0], item}, compare: n.compare})
	}
	return either
}

func (o *operand) bind(op operator, d domain, columns []*table.Column) (err error) {
	switch {
	case o.kind == nullOperand && op != opSame:
		if op != opIn {
			return errors.New("that is never true; use IS NULL or IS NOT NULL")
		}
		fallthrough
	case o.kind == nullOperand:
		o.sql = "NULL"
	case d.compare == nil:
		return errors.New("this type allows only IS NULL and IS NOT NULL; filter on another column")
	case op.needsOrder() && d.unordered:
		return errors.New("this type has no dependable order; use =, <> or IN")
	case o.kind == columnOperand:
		other := columns[o.column]
		if op == opIn || d.family == "" || d.family != domainOf(other).family {
			return errors.New("two columns compare only outside IN, with the same kind of type and collation, and not as YEAR, BIT or ENUM; use a literal")
		}
		o.sql = table.Quote(other.Name)
	default:
		var token string
		token, o.sql, err = d.literal(*o)
		o.token = append([]byte{}, token...)
	}
	return err
}

// domain is how the values of one type compare.
type domain struct {
	// family is equal for columns that compare with each other exactly, and empty if there are none.
	family    string
	unordered bool
	// literal gives a literal in the form that compare takes on its right, and as SQL.
	literal func(operand) (token, sql string, err error)
	compare func(a, b []byte) order
}

func domainOf(column *table.Column) domain {
	switch {
	case column.IsInteger():
		return exactNumbers(column)
	case column.IsText():
		return texts(column)
	case column.IsPointInTime():
		return pointsInTime(column)
	}
	switch column.Type {
	case "decimal", "year", "bit":
		return exactNumbers(column)
	case "float", "double":
		return floats(column)
	case "time":
		return durations(column)
	case "enum":
		return labels(column)
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return byteStrings()
	case "uuid":
		return uuids()
	default:
		return domain{}
	}
}
