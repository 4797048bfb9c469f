package table

import "time"

// Identity is what a server shows of a table's storage. It changes when the table is emptied, replaced or rebuilt,
// and so can reveal a statement that the log lacks. The zero value says nothing.
type Identity struct {
	// Server names the server and its release, outside which the rest means nothing.
	Server string
	// InnoDB stands for the numbers under which that engine keeps the table. It needs the PROCESS privilege.
	InnoDB string
	// Created is when the table was created or last altered, to the second. TRUNCATE does not move it.
	Created time.Time
	// IsTimeDoubtful is true when Created may only be the time at which the server's files were last touched.
	IsTimeDoubtful bool
	Counts         StatementCounts
}

// StatementCounts says how many statements of some kinds a server has begun, on any table, logged or not.
type StatementCounts struct {
	// Since is the server's start, give or take a second. It is zero if the counts are not known.
	Since time.Time
	// Replacements are the statements other than TRUNCATE that can give a table's name to other rows.
	Truncates, Replacements, Optimizes int64
}

// Contradicts reports whether the table's storage is no longer what it was when it had the earlier identity.
func (i Identity) Contradicts(earlier Identity) bool {
	switch {
	case !i.isComparable(earlier):
		return false
	case i.InnoDB != "" && earlier.InnoDB != "":
		return i.InnoDB != earlier.InnoDB
	}
	return !i.Created.IsZero() && !earlier.Created.IsZero() && !i.IsTimeDoubtful && !i.Created.Equal(earlier.Created)
}

// Confirms reports whether the storage is sure to be the same.
func (i Identity) Confirms(earlier Identity) bool {
	return i.isComparable(earlier) && i.InnoDB != "" && i.InnoDB == earlier.InnoDB
}

// MayHideTruncate reports whether a TRUNCATE may have run that Contradicts would not show.
func (i Identity) MayHideTruncate(earlier Identity) bool {
	return earlier.Server != "" && !i.Confirms(earlier) && (!i.countsOn(earlier) || i.Counts.Truncates != earlier.Counts.Truncates)
}

// CountsTruncate is MayHideTruncate where the server's counts show that some table has been emptied.
func (i Identity) CountsTruncate(earlier Identity) bool {
	return i.isComparable(earlier) && i.MayHideTruncate(earlier) && !earlier.Counts.Since.IsZero() && i.Counts.Truncates > 0
}

// IsOnlyOptimized reports whether, of all the statements that change a table's storage, only OPTIMIZE has run.
func (i Identity) IsOnlyOptimized(earlier Identity) bool {
	now, then := i.Counts, earlier.Counts
	return i.countsOn(earlier) && now.Optimizes > then.Optimizes && now.Truncates == then.Truncates && now.Replacements == then.Replacements
}

func (i Identity) isComparable(earlier Identity) bool {
	return i.Server != "" && i.Server == earlier.Server
}

// countsOn reports whether the server has been counting since the earlier identity.
func (i Identity) countsOn(earlier Identity) bool {
	return i.isComparable(earlier) && !i.Counts.Since.IsZero() && i.Counts.Since.Sub(earlier.Counts.Since).Abs() <= time.Second
}
