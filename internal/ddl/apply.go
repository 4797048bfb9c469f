package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"tap-mysql/internal/table"
)

// ErrDiverged means that the definition was not the one the server had, since the server accepted the statement.
var ErrDiverged = errors.New("the statement does not fit the columns that the table was known to have")

// Apply gives the definition after a Create, an Alter or a Reindex, and the changes that a reader of the old
// rows can notice. before is left as it is. For a Create it is nil, or the table whose rows the new one is to get.
// An error means that the step cannot be followed.
func (s *Step) Apply(before *table.Definition) (*table.Definition, []Change, error) {
	switch {
	case s.Kind == Reindex && s.edits == nil && before != nil:
		return before, nil, nil
	case s.edits == nil, s.Kind != Create && (before == nil || s.Kind != Alter && s.Kind != Reindex):
		return nil, nil, fmt.Errorf("a step of kind %s gives no definition here", s.Kind)
	case s.Kind != Create && before.IsOpen:
		return s.applyToOpen(before)
	}
	d := &draft{edits: s.edits, today: s.edits.context.today(s.Table)}
	d.fillsShadow = d.today != nil && d.context.Today(s.Table) == nil
	if s.Kind != Create {
		d.before = before
	}
	if err := d.build(s.Table.Database); err != nil {
		return nil, nil, err
	}
	if before == nil {
		return d.definition(), nil, nil
	}
	if s.Kind == Create {
		d.modelOn(before)
	}
	after, changes := d.finish()
	return after, changes, nil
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
	// today is the table as the server describes it now, or nil.
	today *table.Table
	// fillsShadow is true if an online schema change copies the rows to the new definition.
	fillsShadow bool
}

func (d *draft) build(database string) error {
	if d.err != nil {
		return d.err
	}
	creating := d.before == nil
	d.before = cmp.Or(d.before, &table.Definition{})
	if err := d.chooseEncodings(database, creating); err != nil {
		return err
	}
	for _, stage := range []func() error{d.arrange, d.define, d.constrain} {
		if err := stage(); err != nil {
			return err
		}
	}
	for i, s := range d.slots {
		if d.find(s.Name) != i {
			return ErrDiverged
		}
	}
	return nil
}

// modelOn takes each column of a new table for the one of its name in another.
func (d *draft) modelOn(model *table.Definition) {
	d.before = new(*model)
	d.before.IsOpen, d.before.RowEnd = false, ""
	for i := range d.slots {
		d.slots[i].was = model.Column(d.slots[i].Name)
	}
}

// finish gives the new definition and the changes. Only the server can tell a new formula, so none is made here.
func (d *draft) finish() (*table.Definition, []Change) {
	for i := range d.slots {
		if s := &d.slots[i]; s.Generated && s.was != nil {
			s.Formula = s.was.Formula
		}
	}
	changes := d.changes()
	for i := range d.slots {
		if isRewritten(changes, d.slots[i].Name) {
			d.slots[i].Formula = nil
		}
	}
	return d.definition(), changes
}

func (d *draft) definition() *table.Definition {
	after := &table.Definition{Charset: d.inherited.charset, Collation: d.inherited.collation, Partial: d.before.Partial}
	after.InnoDB = d.engine == "innodb" || d.engine == "" && d.before.InnoDB
	after.IsOpen, after.RowEnd = d.before.IsOpen, cmp.Or(d.rowEnd, d.before.RowEnd)
	if at := d.findOld(after.RowEnd); at >= 0 {
		after.RowEnd = d.slots[at].Name
	}
	for _, s := range d.slots {
		after.Columns = append(after.Columns, s.Column)
	}
	return after
}

func (d *draft) columnToday(name string) *table.Column {
	if d.today == nil {
		return nil
	}
	return d.today.Column(name)
}

// primaryKeyToday gives the columns of today's primary key.
func (d *draft) primaryKeyToday() []string {
	if d.today == nil || len(d.today.Indexes) == 0 || d.today.Indexes[0].Name != table.PrimaryIndex {
		return nil
	}
	return d.today.Indexes[0].Columns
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
	return slices.IndexFunc(d.slots, func(s slot) bool { return table.SameName(s.Name, name) })
}

// findOld finds a column by its name before the statement.
func (d *draft) findOld(name string) int {
	return slices.IndexFunc(d.slots, func(s slot) bool { return s.was != nil && table.SameName(s.was.Name, name) })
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
			return ErrDiverged
		}
	}
	for _, rename := range d.renames {
		if at := d.findOld(rename.from); at >= 0 {
			d.slots[at].Name = rename.to
		} else if !rename.optional {
			return ErrDiverged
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
	if at := d.findOld(generatedKey); at > 0 && d.hasGeneratedKey() {
		key := d.slots[at]
		d.slots = slices.Insert(slices.Delete(d.slots, at, at+1), 0, key)
	}
	return nil
}

// generatedKey is the column that MySQL gives a table with no primary key, under sql_generate_invisible_primary_key.
const generatedKey = "my_row_id"

// hasGeneratedKey reports whether the server keeps that column first. It goes by the looks of the old table alone.
func (d *draft) hasGeneratedKey() bool {
	first := d.before.Columns[0]
	looksSo := table.SameName(first.Name, generatedKey) && first.Type == "bigint" && first.Unsigned && !first.Nullable &&
		(first.AutoIncrement && first.Invisible || d.before.Partial)
	if !looksSo || d.context.MariaDB || d.context.version() < 80030 {
		return false
	}
	return d.columnToday(generatedKey) == nil || d.today.InnoDB && slices.Equal(d.primaryKeyToday(), []string{first.Name})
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
			return ErrDiverged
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
			return ErrDiverged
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

// constrain applies what keys, checks, visibilities and the first TIMESTAMP imply.
func (d *draft) constrain() error {
	for _, column := range d.required {
		at := d.find(column)
		if at < 0 {
			return ErrDiverged
		}
		d.slots[at].Nullable = false
	}
	// The server keeps a primary key NOT NULL even when a MODIFY does not say so.
	if !d.dropsPrimaryKey {
		for _, column := range d.primaryKeyToday() {
			if at := d.findOld(column); at >= 0 && !d.slots[at].was.Nullable {
				d.slots[at].Nullable = false
			}
		}
	}
	for _, change := range d.visibilities {
		if at := d.find(change.column); at >= 0 {
			d.slots[at].Invisible = change.invisible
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
