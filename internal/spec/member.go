package spec

import (
	"cmp"

	"tap-mysql/internal/table"
)

// Member is a table's place in a merged stream. The zero value is for a table that is a stream of its own.
type Member struct {
	// Stream is the merged stream's name.
	Stream string
	// SourceName and Table mark the member's rows. SourceName may be empty.
	SourceName string
	Table      table.Name
}

// IsSet reports whether the table is merged.
func (m Member) IsSet() bool { return m.Stream != "" }

// SentAs gives the stream's name in messages.
func (s *Stream) SentAs() string { return cmp.Or(s.Member.Stream, s.Name) }
