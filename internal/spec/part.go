package spec

import "fmt"

// Part names one of the states that `state split` writes. The zero value is an ordinary state.
type Part struct {
	// Split is the same in all parts of one split, and in no other.
	Split string
	// Number counts from 1 to Count.
	Number, Count int
	// SequenceKey is that of every record which the parts send. A row from a part that is late then loses to any change.
	SequenceKey int64
	// Server is the identity of the server that the split was made on.
	Server string
	// IsForLake is true if the sequence key is a lake's, and not the time of the split.
	IsForLake bool
}

// IsSet reports whether the state is a part.
func (p Part) IsSet() bool { return p.Number > 0 }

func (p Part) String() string { return fmt.Sprintf("part %d of %d", p.Number, p.Count) }

// MostParts bounds a split, each of whose parts lists the ranges of all.
const MostParts = 256
