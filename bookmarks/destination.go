package bookmarks

import (
	"tap-mysql/internal/memo"
	"tap-mysql/internal/profile"
)

// storedDestination is a memo.Destination as JSON.
type storedDestination struct {
	LastCopyAt     text `json:"last_copy_at"`
	LastCopyReason text `json:"last_copy_reason"`
	CopyBatched    flag `json:"copy_in_batches"`
	Altered        flag `json:"destination_altered"`
	// Kinds holds [column, kind] pairs.
	Kinds [][]string `json:"destination_types"`
}

func storeDestination(d *memo.Destination) storedDestination {
	s := storedDestination{
		LastCopyAt: text(formatTime(d.LastCopyAt)), LastCopyReason: text(d.LastCopyReason),
		CopyBatched: flag(d.IsCopyBatched), Altered: flag(d.IsAltered),
	}
	for _, held := range d.HeldKinds {
		s.Kinds = append(s.Kinds, []string{held.Column, held.Kind.String()})
	}
	return s
}

func (s *storedDestination) loadDestination(b *Bookmark) (err error) {
	const most = 2 * 4096 // Twice the columns that a server allows.
	d := &b.Memo.Destination
	d.LastCopyReason, d.IsCopyBatched, d.IsAltered = string(s.LastCopyReason), bool(s.CopyBatched), bool(s.Altered)
	if d.LastCopyAt, err = parseTime(string(s.LastCopyAt)); err != nil {
		return damaged("last_copy_at")
	}
	for _, pair := range s.Kinds {
		if len(pair) != 2 || len(s.Kinds) > most {
			return damaged("destination_types")
		}
		kind, ok := profile.ParseKind(pair[1])
		if !ok {
			return damaged("destination_types")
		}
		d.HeldKinds = append(d.HeldKinds, memo.HeldKind{Column: pair[0], Kind: kind})
	}
	return nil
}

// ConfirmAltered says that a stream's table in the destination has been altered as its standing warning asks.
func (s *State) ConfirmAltered(name string) error {
	return s.edit(name, object{"destination_altered": []byte("true")})
}
