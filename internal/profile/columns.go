package profile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Columns says which columns a loader makes, and what it does when a property's type changes.
type Columns struct {
	Retyping Retyping `json:"retyping"`
	// Types gives the SQL type of each family. It may hold {size} and {scale}.
	Types map[Family]string `json:"types"`
	// Takes lists, for the column of a family, other families whose values the loader stores in it exactly.
	Takes map[Family][]Family `json:"takes"`
	// Convert is the statement that changes a column's type in place, if the destination has one that always works.
	Convert string `json:"convert"`
	// Values gives Convert its {value} for the families whose columns cannot simply be cast.
	Values map[Family]string `json:"values"`

	// JSONTypes and JSONTextTypes replace the types of a JSON property, without and with json_as_string.
	JSONTypes     []string `json:"json_types"`
	JSONTextTypes []string `json:"json_text_types"`
	// MostDigits is the destination's limit for a decimal. A longer one is declared as plain text.
	MostDigits int64 `json:"most_digits"`
}

// Retyping is what a loader does with an existing column when its property asks for another type.
type Retyping string

// The three habits.
const (
	// Widens makes room for the new values, or has no types.
	Widens Retyping = "widens"
	// Keeps leaves the column as it is, and then rounds, cuts or rejects what does not fit.
	Keeps Retyping = "keeps"
	// StartsAnew renames the column, and adds an empty one.
	StartsAnew Retyping = "starts_anew"
)

// Adapt rewrites the schema of a property that the loader would make the wrong column for. Its values stay the same.
func (c *Columns) Adapt(schema json.RawMessage) json.RawMessage {
	if c.JSONTypes == nil && c.JSONTextTypes == nil && c.MostDigits == 0 {
		return schema
	}
	var types []string
	switch kind := KindOf(schema); {
	case kind.Family == Decimal && c.MostDigits > 0 && kind.Size > c.MostDigits:
		types = []string{"string"}
	case kind.Family == JSON && strings.Contains(string(schema), `"array"`):
		types = c.JSONTypes
	case kind.Family == JSON:
		types = c.JSONTextTypes
	}
	if types == nil {
		return schema
	}
	return fmt.Appendf(nil, `{"type":["null","%s"]}`, strings.Join(types, `","`))
}

// Type gives the SQL type of the column that the loader makes for a kind.
func (c *Columns) Type(k Kind) string {
	sized := strings.NewReplacer("{size}", strconv.FormatInt(k.Size, 10), "{scale}", strconv.FormatInt(k.Scale, 10)).Replace(c.Types[k.Family])
	return strings.TrimSuffix(sized, "(0)")
}

// Serves reports whether the column that was made for one kind goes on taking the values of another, exactly.
func (c *Columns) Serves(held, sent Kind) bool {
	if c.Retyping == Widens || c.Type(held) == c.Type(sent) {
		return true
	}
	return c.Retyping == Keeps && (held.holds(sent) || slices.Contains(c.Takes[held.Family], sent.Family))
}

// Retype is a column that no longer serves.
type Retype struct {
	Column     string
	Held, Sent Kind
}

// Widest gives the retyping to the widest column of numbers, if that takes the new values. It narrows nothing, whatever
// the column has become in the meantime.
func (c *Columns) Widest(r Retype) Retype {
	if slices.Contains(c.Takes[Number], r.Sent.Family) {
		r.Sent = Kind{Family: Number}
	}
	return r
}

// Mend gives the statements that ready a stream's table for new kinds of values, and reports whether they leave it to be
// filled again. What cannot be converted is put aside under a name with the suffix, so that the loader makes it anew.
func (p *Profile) Mend(stream string, key []string, retypes []Retype, suffix string) (statements []string, needsCopy bool) {
	names, columns := p.Tables, &p.Columns
	table := names.Table(stream)
	// The shortest limit is PostgreSQL's 63 bytes.
	aside := func(name string) string {
		return names.Quoted(strings.ToValidUTF8(name[:min(len(name), 63-len(suffix))], "") + suffix)
	}
	for _, r := range retypes {
		column := names.Column(r.Column)
		switch {
		case columns.Convert != "" && r.Held.widensTo(r.Sent):
			value := strings.ReplaceAll(cmp.Or(columns.Values[r.Held.Family], "{column}"), "{column}", names.Quoted(column))
			statements = append(statements, strings.NewReplacer(
				"{table}", names.Quoted(table), "{column}", names.Quoted(column), "{type}", columns.Type(r.Sent), "{value}", value,
			).Replace(columns.Convert))
		case slices.Contains(key, r.Column):
			return []string{fmt.Sprintf("ALTER TABLE %s RENAME TO %s;", names.Quoted(table), aside(table))}, true
		default:
			needsCopy = true
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO %s;", names.Quoted(table), names.Quoted(column), aside(column)))
		}
	}
	return statements, needsCopy
}
