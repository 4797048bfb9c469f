package repkey

import (
	"strings"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/table"
)

// Bound is one side of a span of the key. With a nil token that side is open.
type Bound struct {
	Operator string
	Token    []byte
}

// Between gives the conditions for the rows whose key is not NULL and lies within the bounds.
func (k *Key) Between(bounds ...Bound) ([]string, error) {
	var conditions []string
	for _, side := range bounds {
		if side.Token == nil {
			continue
		}
		condition, err := keyset.Condition(k.Column, side.Operator, string(side.Token))
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	if conditions == nil {
		conditions = []string{table.Quote(k.Column.Name) + " IS NOT NULL"}
	}
	return conditions, nil
}

// From gives the conditions for the rows that may be new since a value, and lie below another unless that is nil.
// A row whose key is NULL or the zero date has no place in time, and so is always among them.
func (k *Key) From(from, below []byte) ([]string, error) {
	if from == nil && below == nil {
		return nil, nil
	}
	span, err := k.Between(Bound{">=", from}, Bound{"<", below})
	if err != nil {
		return nil, err
	}
	name := table.Quote(k.Column.Name)
	choices := []string{strings.Join(span, " AND "), name + " IS NULL"}
	if k.IsTime() {
		choices = append(choices, name+" = '0000-00-00 00:00:00'")
	}
	return []string{"(" + strings.Join(choices, " OR ") + ")"}, nil
}
