package masks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/convert"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Columns says what is done to each column of one table.
type Columns struct {
	rules *Rules
	// own holds the stream patterns that match the stream, and inherited those that matched its table under another name.
	own, inherited []string
	// links holds each column's, by its name in lower case.
	links map[string][]memo.Link
	// renamed gives, by its name in lower case, a column's name at the stream's bookmark.
	renamed map[string]string
	// isSelected reports whether a person has named a column in the selection. It may be nil.
	isSelected func(column string) bool
}

func (r *Rules) columnsOf(own []string, noted *memo.Columns) *Columns {
	c := &Columns{rules: r, own: own, links: map[string][]memo.Link{}}
	c.adopt(noted.Inherited, noted.Links)
	return c
}

// ColumnsOf gives what the config alone says of a stream with these names.
func (r *Rules) ColumnsOf(names ...string) *Columns {
	return r.columnsOf(r.patternsFor(names...), new(memo.Columns))
}

func (c *Columns) adopt(patterns []string, links []memo.Link) {
	c.inherited = slices.DeleteFunc(c.rules.configured(slices.Concat(c.inherited, patterns)), func(p string) bool { return slices.Contains(c.own, p) })
	for _, link := range links {
		c.link(link.Column, link.Kind, link.Origin)
	}
}

// link reports whether the link is new. A column is withheld for one origin of each kind at most.
func (c *Columns) link(column string, kind memo.LinkKind, origin string) bool {
	isKnown := slices.ContainsFunc(c.linksOf(column), func(l memo.Link) bool {
		return l.Kind == kind && (kind != memo.Renamed || table.SameName(l.Origin, origin))
	})
	if isKnown || kind == memo.Renamed && table.SameName(column, origin) {
		return false
	}
	c.links[strings.ToLower(column)] = append(c.linksOf(column), memo.Link{Column: column, Kind: kind, Origin: origin})
	return true
}

func (c *Columns) linksOf(column string) []memo.Link { return c.links[strings.ToLower(column)] }

// direct gives what the config says of a name, in this stream and then in those that the table was before.
func (c *Columns) direct(name string) []ruling {
	rulings := []ruling{c.rules.rulingFor(c.own, name)}
	if len(c.inherited) > 0 {
		rulings = append(rulings, c.rules.rulingFor(c.inherited, name))
	}
	return rulings
}

// rulings gives what the config says of a column under each name that it has had. The first is for its present names.
func (c *Columns) rulings(column string) []ruling {
	rulings := c.direct(column)
	for _, link := range c.linksOf(column) {
		if link.Kind == memo.Renamed {
			rulings = append(rulings, c.direct(link.Origin)...)
		}
	}
	return rulings
}

// mask gives "" for none. Where different masks meet in a column, only blank shows no more than any of them.
func (c *Columns) mask(column string) (mask spec.Mask) {
	for _, r := range c.rulings(column) {
		if mask = cmp.Or(mask, r.mask()); r.mask() != "" && r.mask() != mask {
			return spec.Blank
		}
	}
	return mask
}

// IsMasked reports whether the column has a mask.
func (c *Columns) IsMasked(column string) bool { return c.mask(column) != "" }

// IsAnyMasked reports whether the config has a mask, for this stream or another.
func (c *Columns) IsAnyMasked() bool { return c.rules.hasMask }

// IsPrivate reports whether the column is masked or withheld.
func (c *Columns) IsPrivate(column string) bool {
	return c.IsMasked(column) || c.WhyWithheld(column) != ""
}

// isSettled reports whether the config has decided on a column that would otherwise be withheld.
func (c *Columns) isSettled(link memo.Link) bool {
	isSelected := link.Kind == memo.Generated && c.isSelected != nil && c.isSelected(link.Column)
	return isSelected || c.IsMasked(link.Column) || slices.ContainsFunc(c.direct(link.Column), ruling.names)
}

// WhyWithheld completes "the column is left out because", with the remedy. It gives "" if the column may be sent.
func (c *Columns) WhyWithheld(column string) string {
	for _, link := range c.linksOf(column) {
		if link.Kind == memo.Renamed || c.isSettled(link) {
			continue
		}
		how := "is computed from"
		if link.Kind == memo.Suspected {
			how = "may hold the values of"
		}
		return fmt.Sprintf(`it %s the masked column %s; to send it, name it under columns with a mask, or with "mask": "none"`, how, link.Origin)
	}
	return ""
}

// Renamed gives, by its name in lower case, the name that a column had at the stream's bookmark, if that was another.
func (c *Columns) Renamed() map[string]string { return c.renamed }

// Secret gives the mask_secret.
func (c *Columns) Secret() convert.Secret { return c.rules.secret }

// Conversion gives the column's options, or nil if it has none. Its own name's mask must fit it, and so must any option
// that is given for that very name. A mask that no longer fits after a rename becomes blank.
func (c *Columns) Conversion(column *table.Column, inKey bool) (*convert.Conversion, error) {
	rulings := c.rulings(column.Name)
	options := spec.ColumnOptions{
		TimeZone: c.choose(rulings, column, func(o spec.ColumnOptions) spec.ColumnOptions { return spec.ColumnOptions{TimeZone: o.TimeZone} }).TimeZone,
		As:       c.choose(rulings, column, func(o spec.ColumnOptions) spec.ColumnOptions { return spec.ColumnOptions{As: o.As} }).As,
		Mask:     c.mask(column.Name),
	}
	conversion, err := convert.New(column, options, c.rules.secret, inKey)
	if err != nil && !inKey && options.Mask != "" && (rulings[0].mask() == "" || c.wasRenamed(column.Name)) {
		conversion, err = convert.New(column, spec.ColumnOptions{Mask: spec.Blank}, c.rules.secret, inKey)
	}
	switch {
	case errors.Is(err, convert.ErrMergesKeys):
		return nil, fault.Input("column %s is a key property, and %w; mask it with hash, or choose other options or key properties", column.Name, err)
	case err != nil:
		return nil, fault.Input("in the options of column %s, %w; correct them under streams", column.Name, err)
	}
	return conversion, nil
}

// wasRenamed reports whether the name has passed from one column to another, so that its options may not be meant for this one.
func (c *Columns) wasRenamed(name string) bool {
	for _, links := range c.links {
		if slices.ContainsFunc(links, func(l memo.Link) bool {
			return l.Kind == memo.Renamed && (table.SameName(l.Column, name) || table.SameName(l.Origin, name))
		}) {
			return true
		}
	}
	return false
}

// choose gives one option: the first that fits the column, or that is given for its present name.
func (c *Columns) choose(rulings []ruling, column *table.Column, only func(spec.ColumnOptions) spec.ColumnOptions) spec.ColumnOptions {
	for i, rules := range rulings {
		for _, r := range rules {
			option := only(r.ColumnOptions)
			if option == (spec.ColumnOptions{}) {
				continue
			}
			if _, err := convert.New(column, option, c.rules.secret, false); err == nil || i == 0 && r.isLiteral {
				return option
			}
		}
	}
	return spec.ColumnOptions{}
}

// Origins gives the other names by which a column has options that its present one would not give it.
func (c *Columns) Origins(column *table.Column, inKey bool) (origins []string) {
	followed, _ := c.Conversion(column, inKey)
	if own, err := (&Columns{rules: c.rules, own: c.own, inherited: c.inherited}).Conversion(column, inKey); err == nil && own.Fingerprint() == followed.Fingerprint() {
		return nil
	}
	for _, link := range c.linksOf(column.Name) {
		if link.Kind == memo.Renamed {
			origins = append(origins, link.Origin)
		}
	}
	return origins
}

// Inherited gives the keys under streams that apply because the table had, or may have had, another name.
func (c *Columns) Inherited() []string { return c.inherited }
