package memo

import (
	"time"

	"tap-mysql/internal/profile"
)

// Destination is what a bookmark notes of the stream's table in the destination.
type Destination struct {
	// HeldKinds lists the columns whose type there does not follow from the bookmark's definition.
	HeldKinds []HeldKind
	// IsAltered is a person's word that the table has been altered as a standing warning asks.
	IsAltered bool
	// IsCopyBatched is true if the last copy began in files whose rows carry its version.
	IsCopyBatched bool
	// LastCopyAt and LastCopyReason say when, by the source's clock, and why the last copy began.
	LastCopyAt     time.Time
	LastCopyReason string
}

// HeldKind is the kind of value for which a loader made a column.
type HeldKind struct {
	Column string
	Kind   profile.Kind
}
