// Package keyset writes the SQL conditions that page through a table by key. Only the server compares keys.
package keyset

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Key holds one token for each column of an Order, or for its first few.
type Key []string

// Range holds the keys above After, up to and including Last. A nil Key leaves that side open.
type Range struct {
	After, Last Key
}

// Order is a list of columns that sorts rows.
type Order []*table.Column

// OrderOf gives the named columns of a definition, or nil if one is missing.
func OrderOf(definition *table.Definition, names []string) Order {
	order := make(Order, len(names))
	for i, name := range names {
		if order[i] = definition.Column(name); order[i] == nil {
			return nil
		}
	}
	return order
}

// Names gives the columns' names.
func (o Order) Names() []string {
	names := make([]string, len(o))
	for i, column := range o {
		names[i] = column.Name
	}
	return names
}

// IsUniqueIn reports whether a unique index keeps two of the table's rows from sharing these columns' values.
func (o Order) IsUniqueIn(t *table.Table) bool {
	isOutside := func(name string) bool {
		return !slices.ContainsFunc(o, func(column *table.Column) bool { return column.Name == name })
	}
	return slices.ContainsFunc(t.Indexes, func(index table.Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Columns, isOutside)
	})
}

// Ascending gives the ORDER BY list.
func (o Order) Ascending() string {
	names := o.Names()
	for i, name := range names {
		names[i] = table.Quote(name)
	}
	return strings.Join(names, ", ")
}

// SortsLike reports whether a Key taken under one order marks the same place in the other.
func (o Order) SortsLike(other Order) bool {
	if len(o) != len(other) {
		return false
	}
	for i, column := range o {
		if column.Name != other[i].Name || column.Collation != other[i].Collation || !SharesTokens(column, other[i]) {
			return false
		}
	}
	return true
}

// Within gives the conditions for a range.
func (o Order) Within(r Range) ([]string, error) {
	if o.isPinned(r) {
		pin, err := o[:1].Among([]Key{r.After[:1]})
		if err != nil {
			return nil, err
		}
		rest, err := o[1:].Within(r.inner())
		return append(rest, pin), err
	}
	var conditions []string
	for _, side := range []struct {
		key         Key
		early, last string
	}{{r.After, ">", ">"}, {r.Last, "<", "<="}} {
		if len(side.key) == 0 {
			continue
		}
		condition, err := o.beyond(side.key, side.early, side.last)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	return conditions, nil
}

// beyond spells out a comparison of tuples, since servers do not use an index for (a, b) > (x, y).
func (o Order) beyond(key Key, early, last string) (string, error) {
	literals, err := o.literals(key)
	if err != nil {
		return "", err
	}
	terms := make([]string, len(key))
	equal := ""
	for i, literal := range literals {
		operator := early
		if i == len(key)-1 {
			operator = last
		}
		terms[i] = equal + comparison(o[i], operator, literal)
		equal += value.Operand(o[i]) + " = " + literal + " AND "
	}
	return "(" + strings.Join(terms, " OR ") + ")", nil
}

// Among gives the condition that finds the rows with these whole keys.
func (o Order) Among(keys []Key) (string, error) {
	// IN does not convert its values as = does: MySQL finds no TIME(1) by a literal with six digits.
	asList := len(o) == 1 && (o[0].IsInteger() || o[0].IsText())
	terms := make([]string, len(keys))
	for i, key := range keys {
		literals, err := o.literals(key)
		if err != nil {
			return "", err
		}
		if !asList {
			for at, literal := range literals {
				literals[at] = value.Operand(o[at]) + " = " + literal
			}
		}
		terms[i] = strings.Join(literals, " AND ")
	}
	if asList {
		return value.Operand(o[0]) + " IN (" + strings.Join(terms, ", ") + ")", nil
	}
	return "(" + strings.Join(terms, " OR ") + ")", nil
}

// Condition compares one column with a token.
func Condition(column *table.Column, operator, token string) (string, error) {
	literals, err := Order{column}.literals(Key{token})
	if err != nil {
		return "", err
	}
	return comparison(column, operator, literals[0]), nil
}

func (o Order) literals(key Key) ([]string, error) {
	if len(key) > len(o) {
		return nil, fmt.Errorf("a key of %d values does not fit the columns %s", len(key), o.Ascending())
	}
	literals := make([]string, len(key))
	for i, token := range key {
		var err error
		if literals[i], err = value.Literal(o[i], token); err != nil {
			return nil, err
		}
	}
	return literals, nil
}

// Describe gives a key for messages, such as "id=7".
func (o Order) Describe(key Key) string {
	parts := make([]string, len(key))
	for i, token := range key {
		parts[i] = fmt.Sprintf("%s=%.80s", o[i].Name, value.TokenText(o[i], []byte(token)))
	}
	return strings.Join(parts, ", ")
}

// Identity gives one string for each distinct key. No token holds a NUL.
func (k Key) Identity() string { return strings.Join(k, "\x00") }
