// Package filter reads a row filter, and applies it both as SQL and to the rows of the log, so that the
// two choose the same rows.
package filter

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"vitess.io/vitess/go/vt/sqlparser"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/table"
)

const (
	maxLength = 1 << 20
	// Grammar says what a filter may hold.
	Grammar = "use comparisons, IN, BETWEEN, IS NULL, AND, OR and NOT over columns and literals"
)

// Filter is a condition that is not yet tied to a table.
type Filter struct {
	root    *node
	columns []string
}

// Parse reads the text that would follow WHERE.
func Parse(where string) (*Filter, error) {
	expression, err := parseCondition(where)
	if err != nil {
		return nil, fault.Input("the row filter %.80q is not one SQL condition (%v); %s", where, err, Grammar)
	}
	f := &Filter{}
	if f.root, err = f.condition(expression); err != nil {
		return nil, fault.Input("the row filter cannot use %v; %s", err, Grammar)
	}
	return f, nil
}

// Columns names the columns that the filter reads, each once.
func (f *Filter) Columns() []string { return slices.Clone(f.columns) }

// String gives a text that stays the same when only spacing, quoting or the case of names differs.
func (f *Filter) String() string { return f.root.text(canonical) }

func parseCondition(where string) (sqlparser.Expr, error) {
	if len(where) > maxLength {
		return nil, errors.New("it is longer than 1 MiB")
	}
	parser, err := sqlparser.New(sqlparser.Options{})
	if err != nil {
		return nil, err
	}
	const lead = "select 1 from t where "
	statement, err := parser.ParseStrictDDL(lead + quoteOddNames(where))
	if err != nil {
		// The parser's position counts the lead, so only the place it names is of use.
		if _, near, found := strings.Cut(err.Error(), " near "); found {
			return nil, fmt.Errorf("syntax error near %.40s", near)
		}
		return nil, errors.New("syntax error")
	}
	query, ok := statement.(*sqlparser.Select)
	if !ok || query.Where == nil || sqlparser.String(query) != lead+sqlparser.String(query.Where.Expr) {
		return nil, errors.New("another clause follows it")
	}
	return query.Where.Expr, nil
}

// quotedOrWord finds text in quotes, a comment, or else a bare word.
var quotedOrWord = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\x60[^\x60]*\x60|/\*.*?\*/|(?:--\s|#)[^\n]*|[$_\pL\pM\pN]+`)

// quoteOddNames puts backticks around the names that the server takes bare and the parser does not.
func quoteOddNames(where string) string {
	reserved := []string{"escape", "next", "off", "savepoint"}
	return quotedOrWord.ReplaceAllStringFunc(where, func(token string) string {
		isWord := !strings.ContainsAny(token[:1], "'\"`/-#")
		if isWord && (utf8.RuneCountInString(token) < len(token) || slices.Contains(reserved, strings.ToLower(token))) {
			return "`" + token + "`"
		}
		return token
	})
}

var operators = map[sqlparser.ComparisonExprOperator]operator{
	sqlparser.EqualOp: opEqual, sqlparser.NotEqualOp: opUnequal, sqlparser.NullSafeEqualOp: opSame,
	sqlparser.LessThanOp: opLess, sqlparser.LessEqualOp: opAtMost,
	sqlparser.GreaterThanOp: opGreater, sqlparser.GreaterEqualOp: opAtLeast,
}

func (f *Filter) condition(expression sqlparser.Expr) (*node, error) {
	switch e := expression.(type) {
	case *sqlparser.AndExpr:
		return f.logic(opAnd, e.Left, e.Right)
	case *sqlparser.OrExpr:
		return f.logic(opOr, e.Left, e.Right)
	case *sqlparser.NotExpr:
		return f.logic(opNot, e.Expr)
	case *sqlparser.ColName:
		return f.comparison(opUnequal, e, sqlparser.NewIntLiteral("0"))
	case *sqlparser.BetweenExpr:
		return f.between(e)
	case *sqlparser.IsExpr:
		if e.Right == sqlparser.IsNullOp || e.Right == sqlparser.IsNotNullOp {
			// Not IS NULL, which on the server also matches a zero date in a NOT NULL column.
			n, err := f.comparison(opSame, e.Left, &sqlparser.NullVal{})
			return negatedIf(e.Right == sqlparser.IsNotNullOp, n), err
		}
	case *sqlparser.ComparisonExpr:
		if op, ok := operators[e.Operator]; ok && e.Modifier == sqlparser.Missing {
			return f.comparison(op, e.Left, e.Right)
		}
		list, isList := e.Right.(sqlparser.ValTuple)
		if isList && (e.Operator == sqlparser.InOp || e.Operator == sqlparser.NotInOp) {
			n, err := f.comparison(opIn, append([]sqlparser.Expr{e.Left}, list...)...)
			return negatedIf(e.Operator == sqlparser.NotInOp, n), err
		}
	}
	return nil, unusable(expression)
}

func unusable(expression sqlparser.Expr) error {
	return fmt.Errorf("%.80q", sqlparser.String(expression))
}

func negatedIf(negate bool, n *node) *node {
	if negate {
		return &node{op: opNot, children: []*node{n}}
	}
	return n
}

func (f *Filter) logic(op operator, parts ...sqlparser.Expr) (*node, error) {
	n := &node{op: op}
	for _, part := range parts {
		child, err := f.condition(part)
		if err != nil {
			return nil, err
		}
		if child.op == op && op != opNot {
			n.children = append(n.children, child.children...)
		} else {
			n.children = append(n.children, child)
		}
	}
	return n, nil
}

func (f *Filter) between(e *sqlparser.BetweenExpr) (*node, error) {
	n, err := f.logic(opAnd,
		&sqlparser.ComparisonExpr{Operator: sqlparser.GreaterEqualOp, Left: e.Left, Right: e.From},
		&sqlparser.ComparisonExpr{Operator: sqlparser.LessEqualOp, Left: e.Left, Right: e.To})
	return negatedIf(!e.IsBetween, n), err
}

// comparison always puts a column first.
func (f *Filter) comparison(op operator, sides ...sqlparser.Expr) (*node, error) {
	n := &node{op: op}
	for _, side := range sides {
		o, err := f.operand(side)
		if err != nil {
			return nil, err
		}
		n.operands = append(n.operands, o)
	}
	if n.operands[0].kind != columnOperand {
		if op == opIn || n.operands[1].kind != columnOperand {
			return nil, fmt.Errorf("%w where a column is needed", unusable(sides[0]))
		}
		slices.Reverse(n.operands)
		n.op = op.mirrored()
	}
	return n, nil
}

func (f *Filter) operand(expression sqlparser.Expr) (operand, error) {
	switch e := expression.(type) {
	case *sqlparser.ColName:
		if e.Qualifier.IsEmpty() {
			return f.column(e.Name.String()), nil
		}
	case *sqlparser.NullVal:
		return operand{kind: nullOperand}, nil
	case sqlparser.BoolVal:
		if e {
			return operand{kind: numberOperand, text: "1"}, nil
		}
		return operand{kind: numberOperand, text: "0"}, nil
	case *sqlparser.UnaryExpr:
		if inner, ok := e.Expr.(*sqlparser.Literal); ok && e.Operator == sqlparser.UMinusOp {
			if o, ok := literal(inner); ok && o.kind == numberOperand && o.text[0] != '-' {
				return operand{kind: numberOperand, text: "-" + o.text}, nil
			}
		}
	case *sqlparser.Literal:
		if o, ok := literal(e); ok {
			return o, nil
		}
	}
	return operand{}, unusable(expression)
}

func (f *Filter) column(name string) operand {
	at := slices.IndexFunc(f.columns, func(known string) bool { return table.SameName(known, name) })
	if at < 0 {
		at = len(f.columns)
		f.columns = append(f.columns, name)
	}
	return operand{kind: columnOperand, text: name, column: at}
}

func literal(l *sqlparser.Literal) (operand, bool) {
	switch l.Type {
	case sqlparser.IntVal, sqlparser.DecimalVal, sqlparser.FloatVal:
		return operand{kind: numberOperand, text: l.Val}, true
	case sqlparser.StrVal, sqlparser.DateVal, sqlparser.TimeVal, sqlparser.TimestampVal:
		return operand{kind: stringOperand, text: l.Val}, true
	case sqlparser.HexVal, sqlparser.HexNum:
		data, err := hex.DecodeString(strings.TrimPrefix(l.Val, "0x"))
		return operand{kind: bytesOperand, text: string(data)}, err == nil
	default:
		return operand{}, false
	}
}
