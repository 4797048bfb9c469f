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
}

// Contradicts reports whether the table's storage is no longer what it was when it had the earlier identity.
func (i Identity) Contradicts(earlier Identity) bool {
	switch {
	case i.Server == "" || i.Server != earlier.Server:
		return false
	case i.InnoDB != "" && earlier.InnoDB != "":
		return i.InnoDB != earlier.InnoDB
	}
	return !i.Created.IsZero() && !earlier.Created.IsZero() && !i.IsTimeDoubtful && !i.Created.Equal(earlier.Created)
}
