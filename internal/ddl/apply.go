package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// errDiverged means that the definition was not the one the server had, since the server accepted the statement.
var errDiverged = errors.New("the statement does not fit the columns that the table was known to have")

// Apply gives the definition after a Create, an Alter or a Reindex, and the changes that a reader of the old
// rows can notice. before is nil for a Create, and is left as it is. An error means that the step cannot be followed.
func (s *Step) Apply(before *table.Definition) (*table.Definition, []Change, error) {
	switch {
	case s.Kind == Reindex && before != nil:
		return before, nil, nil
	case s.Kind == Create && s.edits != nil:
		after, _, err := s.edits.apply(s.Table, nil)
		return after, nil, err
	case s.Kind == Alter && s.edits != nil && before != nil:
		return s.edits.apply(s.Table, before)
	default:
		return nil, nil, fmt.Errorf("a step of kind %s gives no definition here", s.Kind)
	}
}

// slot is a column of the new definition, and where it came from.
type slot struct {
	table.Column
	// was is nil for a new column.
	was *table.Column
	// edit is nil for a column that the statement does not define.
	edit *columnEdit
}

// draft is a definition being built. As on the server, the old names in DROP, CHANGE, MODIFY and RENAME COLUMN
// all refer to the table before the statement, while AFTER refers to the new names.
type draft struct {
	*edits
	before            *table.Definition
	slots             []slot
	inherited, forced encoding
}

func (e *edits) apply(name table.Name, before *table.Definition) (*table.Definition, []Change, error) {
	if e.err != nil {
		return nil, nil, e.err
	}
	d := draft{edits: e, before: cmp.Or(before, &table.Definition{})}
	if err := d.chooseEncodings(name.Database, before == nil); err != nil {
		return nil, nil, err
	}
	if err := d.arrange(); err != nil {
		return nil, nil, err
	}
	if err := d.define(); err != nil {
		return nil, nil, err
	}
	if err := d.constrain(name); err != nil {
		return nil, nil, err
	}
	after := &table.Definition{Charset: d.inherited.charset, Collation: d.inherited.collation}
	for i, s := range d.slots {
		if d.find(s.Name) != i {
			return nil, nil, errDiverged
		}
		after.Columns = append(after.Columns, s.Column)
	}
	return after, d.changes(), nil
}

func (d *draft) chooseEncodings(database string, creating bool) error {
	d.inherited = encoding{d.before.Charset, d.before.Collation}
	// The database is asked only when it matters, since the caller may need a query to answer.
	base := func(clause charsetClause) (from encoding) {
		if clause.charset != "default" && (!creating || clause.charset != "") {
			return d.inherited
		}
		if d.context.DatabaseDefaults != nil {
			from.charset, from.collation = d.context.DatabaseDefaults(database)
		}
		return from
	}
	if d.conversion != (charsetClause{}) {
		if d.forced = d.context.resolve(d.conversion, base(d.conversion)); d.forced.charset == "" {
			return errNoDefaults
		}
		d.inherited = d.forced
	}
	d.inherited = d.context.resolve(d.defaults, base(d.defaults))
	return nil
}

func (d *draft) find(name string) int {
	return slices.IndexFunc(d.slots, func(s slot) bool { return strings.EqualFold(s.Name, name) })
}

// findOld finds a column by its name before the statement.
func (d *draft) findOld(name string) int {
	return slices.IndexFunc(d.slots, func(s slot) bool { return s.was != nil && strings.EqualFold(s.was.Name, name) })
}

// arrange gives every column its name and its place.
func (d *draft) arrange() error {
	for i, column := range d.before.Columns {
		d.slots = append(d.slots, slot{Column: column, was: &d.before.Columns[i]})
	}
	for _, drop := range d.drops {
		if at := d.findOld(drop.name); at >= 0 {
			d.slots = slices.Delete(d.slots, at, at+1)
		} else if !drop.optional {
			return errDiverged
		}
	}
	for _, rename := range d.renames {
		if at := d.findOld(rename.from); at >= 0 {
			d.slots[at].Name = rename.to
		} else if !rename.optional {
			return errDiverged
		}
	}
	for i := range d.columns {
		edit := &d.columns[i]
		if at := d.findOld(edit.replaces); at >= 0 {
			d.slots[at].Name, d.slots[at].edit = edit.column.Name, edit
		}
	}
	for i := range d.columns {
		if err := d.place(&d.columns[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) place(edit *columnEdit) error {
	moved := slot{Column: edit.column, edit: edit}
	at := slices.IndexFunc(d.slots, func(s slot) bool { return s.edit == edit })
	switch {
	case at >= 0 && !edit.first && edit.after == "":
		return nil
	case at >= 0:
		moved = d.slots[at]
	case edit.replaces == "":
		if edit.optional && (d.before.Find(moved.Name) >= 0 || d.find(moved.Name) >= 0) {
			return nil
		}
	case edit.optional:
		return nil
	default:
		// MariaDB can modify a column that the same statement added.
		if at = d.find(edit.replaces); at < 0 || d.slots[at].was != nil {
			return errDiverged
		}
	}
	if at >= 0 {
		d.slots = slices.Delete(d.slots, at, at+1)
	}
	to := len(d.slots)
	if edit.first {
		to = 0
	} else if edit.after != "" {
		if to = d.find(edit.after) + 1; to == 0 {
			return errDiverged
		}
	}
	d.slots = slices.Insert(d.slots, to, moved)
	return nil
}

// define gives every column its type.
func (d *draft) define() (err error) {
	for i := range d.slots {
		s := &d.slots[i]
		if s.edit != nil {
			s.Column, err = s.edit.complete(d.context, d.inherited, d.forced)
		} else if d.forced.charset != "" {
			err = convert(&s.Column, d.forced)
		}
		if err != nil {
			return err
		}
		if d.sizedByOldColumn(s) {
			return fmt.Errorf("the server chose the size of column %s, which was both redefined and converted", s.Name)
		}
	}
	return nil
}

// sizedByOldColumn reports whether MySQL 8 ignored the declared TEXT or BLOB type, as it does next to CONVERT TO.
func (d *draft) sizedByOldColumn(s *slot) bool {
	return d.forced.charset != "" && !d.context.MariaDB && d.context.version() >= 80000 &&
		s.was != nil && s.edit != nil && s.edit.size == 0 && largeBytes(s.Type) > 0
}

// constrain applies what keys, checks and the first TIMESTAMP imply.
func (d *draft) constrain(name table.Name) error {
	for _, column := range d.required {
		at := d.find(column)
		if at < 0 {
			return errDiverged
		}
		d.slots[at].Nullable = false
	}
	if len(d.before.Columns) > 0 && d.context.PrimaryKey != nil && !d.dropsPrimaryKey {
		for _, column := range d.context.PrimaryKey(name) {
			if at := d.findOld(column); at >= 0 && !d.slots[at].was.Nullable {
				d.slots[at].Nullable = false
			}
		}
	}
	for _, column := range d.documents {
		if at := d.find(column); at >= 0 && d.slots[at].Type == "longtext" {
			d.slots[at].Type = "json"
		}
	}
	if at := slices.IndexFunc(d.slots, func(s slot) bool { return s.Type == "timestamp" }); at >= 0 {
		s := &d.slots[at]
		if !d.context.ExplicitTimestamps && s.edit != nil && !s.edit.hasDefault && !s.Nullable && !s.Generated {
			s.OnUpdateNow = true
		}
	}
	return nil
}
