package memo

import (
	"tap-mysql/internal/position"
	"tap-mysql/internal/table"
)

// Cascades is what could cascade into the table at the place from which its log is read next.
type Cascades struct {
	// Keys are the foreign keys that lead to it. Without them, those of today count.
	Keys []table.ForeignKey
	// Heads say where the keys' columns lay. Without one, a table's rows can be read only from its last ALTER on.
	Heads []Head
}

// Head is an open definition of a table's first columns, in which only those of foreign keys have a type.
type Head struct {
	Table      table.Name
	Definition *table.Definition
}

// CascadeIndex ties a bookmark to the index that covers it. The zero value is for none.
type CascadeIndex struct {
	ID string
	// Written is the serial that the index had reached, and Settled that up to which the target has what it removed.
	Written, Settled uint64
	// Pointers is a digest of where the bookmark stood, which shows if a run without the index has moved it since.
	Pointers string
	// Parts cover the table from the bookmark on. Pending were filled by scans, and do so only from Since on.
	Parts, Pending []uint32
	Since          position.Position
	// IsCopyLater is true if the copy read no row before Since.
	IsCopyLater bool
}
