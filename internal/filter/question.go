package filter

import (
	"strings"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Question gives a condition on literals alone that is true exactly if the row passes. It lets the server
// judge a row that the table no longer holds. The columns and tokens are in the order of Filter.Columns.
func (b *Bound) Question(columns []*table.Column, tokens [][]byte) (string, error) {
	return b.root.question(columns, tokens)
}

func (n *node) question(columns []*table.Column, tokens [][]byte) (string, error) {
	if settled, ok := map[truth]string{isTrue: "TRUE", isFalse: "FALSE", isNull: "NULL"}[n.evaluate(tokens)]; ok {
		return settled, nil
	}
	if len(n.children) == 0 {
		return n.questionOfText(columns, tokens)
	}
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		var err error
		if parts[i], err = child.question(columns, tokens); err != nil {
			return "", err
		}
	}
	if n.op == opNot {
		return "(NOT " + parts[0] + ")", nil
	}
	return "(" + strings.Join(parts, " "+string(n.op)+" ") + ")", nil
}

// questionOfText spells out a comparison that is in doubt, which only one of text can be.
func (n *node) questionOfText(columns []*table.Column, tokens [][]byte) (sql string, err error) {
	sql = n.text(func(o operand) string {
		if o.kind != columnOperand || err != nil {
			return o.sql
		}
		column := columns[o.column]
		var literal string
		literal, err = value.Literal(column, string(tokens[o.column]))
		return "CONVERT(" + literal + " USING " + table.Quote(column.Charset) + ") COLLATE " + table.Quote(column.Collation)
	})
	return sql, err
}
