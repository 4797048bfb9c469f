package ddl

import (
	"slices"

	"tap-mysql/internal/table"
)

// A server that cannot alter a table in place copies its rows through the session. That computes stored columns anew,
// and on MySQL takes each TIMESTAMP to local time and back. The log does not say which way a statement went.

// mayCopyRows holds unless the server is known to make all the edits in place.
func (d *draft) mayCopyRows() bool {
	switch {
	case d.fillsShadow:
		return true
	case d.context == noStatement, slices.Contains([]string{"instant", "inplace", "nocopy"}, d.algorithm):
		return false
	case d.algorithm == "copy", d.needsCopy, d.ignoresErrors, d.addsRule, d.dropsPrimaryKey, d.conversion != charsetClause{}:
		return true
	case !d.staysInnoDB(), d.today != nil && d.today.HasSearchIndex:
		return true
	}
	return d.shiftsVirtualColumns() || slices.ContainsFunc(d.slots, func(s slot) bool { return s.edit != nil && !d.definesInPlace(&s) })
}

// staysInnoDB takes today's engine where the definition does not tell: a later change of engine is answered itself.
func (d *draft) staysInnoDB() bool {
	if d.engine != "" {
		return d.engine == "innodb" && d.before.InnoDB
	}
	return d.before.InnoDB || d.today != nil && d.today.InnoDB
}

// shiftsVirtualColumns reports whether virtual columns go, or may take other places. Neither mixes with other edits.
func (d *draft) shiftsVirtualColumns() bool {
	if !slices.ContainsFunc(d.before.Columns, func(c table.Column) bool { return c.Virtual }) {
		return false
	}
	return len(d.drops) > 0 || slices.ContainsFunc(d.columns, func(e columnEdit) bool { return e.first || e.after != "" })
}

func (d *draft) definesInPlace(s *slot) bool {
	old, now := s.was, &s.Column
	switch {
	case s.edit.unique:
		return false
	case old == nil:
		return !now.Generated && !now.AutoIncrement && !s.edit.computesDefault
	case old.Collation != now.Collation, old.AutoIncrement != now.AutoIncrement, old.Generated != now.Generated, old.Zerofill != now.Zerofill,
		old.Nullable && !now.Nullable && !d.context.hasMode(modeStrict):
		return false
	case now.Generated:
		// Only MySQL 8 sees that an expression is the same as before.
		return !d.context.MariaDB && d.context.version() >= 80000 && redefinesFormula(s) == "" && !s.edit.first && s.edit.after == ""
	case old.SameStorage(now):
		return true
	case old.Type != now.Type:
		return false
	case now.HasLabels():
		return appendsLabels(old, now) && labelBytes(old) == labelBytes(now)
	default:
		hasLongLength := func(c *table.Column) bool { return int64(c.Length)*widestCharacter(c.Charset) > 255 }
		return now.Type == "varchar" && now.Length > old.Length && hasLongLength(old) == hasLongLength(now)
	}
}

// labelBytes grows whenever a value of an ENUM or SET needs another byte.
func labelBytes(column *table.Column) int {
	if column.Type == "set" {
		return (len(column.Labels) + 7) / 8
	}
	return len(column.Labels) / 256
}

// mayMoveInstants reports whether a TIMESTAMP lost which of the two passes through an hour it was in, as it does
// where the clocks go back.
func (d *draft) mayMoveInstants(column *table.Column) bool {
	return column.Type == "timestamp" && !d.context.MariaDB && d.context.HoldsRepeatedHour != nil && d.columnToday(column.Name) != nil &&
		d.mayCopyRows() && d.context.HoldsRepeatedHour(d.today.Name, column.Name)
}
