package memo

// Columns is what a bookmark notes of the columns' options.
type Columns struct {
	// Sent holds the options with which the delivered rows were written.
	Sent []Sent
	// Patterns are the keys under streams that give the stream column options.
	Patterns []string
	// Inherited are the keys that gave them to its table under an earlier name.
	Inherited []string
	// Links tie columns to the others whose values they may hold.
	Links []Link
	// HasLeft is true once a masked table may have given up this stream's name, and gone on under another.
	HasLeft bool
	// SealedRanges holds the ranges of a copy by a private key. Without it, such a copy starts again.
	SealedRanges string
	// Private names the columns whose values must not be stored. Each plan works it out.
	Private []string
}

// IsSet reports whether the stream has any column options, or what is left of them.
func (c *Columns) IsSet() bool {
	return len(c.Sent)+len(c.Patterns)+len(c.Inherited)+len(c.Links) > 0
}

// Sent is a column with the fingerprint of its conversion.
type Sent struct{ Column, Options string }

// Link says that a column may hold the values of the one that the config calls Origin.
type Link struct {
	Column string
	Kind   LinkKind
	Origin string
}

// LinkKind says how the values got there.
type LinkKind string

// A Renamed column has the options of its origin. The others are withheld until the config names them.
const (
	Renamed   LinkKind = "renamed"
	Generated LinkKind = "generated"
	Suspected LinkKind = "suspected"
)
