package filter

import (
	"fmt"
	"strings"

	"tap-mysql/internal/table"
)

type operator string

const (
	opAnd     operator = "AND"
	opOr      operator = "OR"
	opNot     operator = "NOT"
	opIn      operator = "IN"
	opSame    operator = "<=>"
	opEqual   operator = "="
	opUnequal operator = "<>"
	opLess    operator = "<"
	opAtMost  operator = "<="
	opGreater operator = ">"
	opAtLeast operator = ">="
)

// accepts gives the orders for which a comparison is true.
func (op operator) accepts() order {
	switch op {
	case opUnequal:
		return unequal
	case opLess:
		return less
	case opAtMost:
		return less | equal
	case opGreater:
		return greater
	case opAtLeast:
		return greater | equal
	default:
		return equal
	}
}

func (op operator) needsOrder() bool { return op.accepts() != equal && op.accepts() != unequal }

// mirrored gives the operator that says the same of swapped sides.
func (op operator) mirrored() operator {
	if !op.needsOrder() {
		return op
	}
	return operator(strings.NewReplacer("<", ">", ">", "<").Replace(string(op)))
}

type operandKind int

const (
	columnOperand operandKind = iota
	nullOperand
	numberOperand
	stringOperand
	bytesOperand
)

type operand struct {
	kind operandKind
	// text is a column's name or a literal's value.
	text string
	// column is a column's place in Filter.Columns.
	column int
	// Binding fills the rest. A column and NULL have no token.
	token []byte
	sql   string
}

// node is AND, OR or NOT over children, or a comparison of a column with the operands after it.
type node struct {
	op       operator
	children []*node
	operands []operand
	// compare is set by binding.
	compare func(a, b []byte) order
}

func (n *node) text(spell func(operand) string) string {
	var parts []string
	for _, child := range n.children {
		parts = append(parts, child.text(spell))
	}
	for _, o := range n.operands {
		parts = append(parts, spell(o))
	}
	switch n.op {
	case opNot:
		return "(NOT " + parts[0] + ")"
	case opIn:
		return "(" + parts[0] + " IN (" + strings.Join(parts[1:], ", ") + "))"
	default:
		return "(" + strings.Join(parts, " "+string(n.op)+" ") + ")"
	}
}

func canonical(o operand) string {
	switch o.kind {
	case columnOperand:
		return table.Quote(strings.ToLower(o.text))
	case nullOperand:
		return "NULL"
	case stringOperand:
		return "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(o.text) + "'"
	case bytesOperand:
		return fmt.Sprintf("X'%X'", o.text)
	default:
		return o.text
	}
}
