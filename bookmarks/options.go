package bookmarks

import (
	"slices"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/table"
)

// storedColumns is what a bookmark notes of the columns' options, as JSON.
type storedColumns struct {
	// Sent holds [column, options], and Links [column, kind, origin].
	Sent         [][]string `json:"column_options"`
	Patterns     []string   `json:"column_patterns"`
	Inherited    []string   `json:"inherited_patterns"`
	Links        [][]string `json:"followed_columns"`
	HasLeft      flag       `json:"masked_table_left"`
	SealedRanges text       `json:"sealed_copy_ranges"`
}

func storeColumns(c *memo.Columns) storedColumns {
	s := storedColumns{Patterns: orNull(c.Patterns), Inherited: orNull(c.Inherited), HasLeft: flag(c.HasLeft), SealedRanges: text(c.SealedRanges)}
	for _, sent := range c.Sent {
		s.Sent = append(s.Sent, []string{sent.Column, sent.Options})
	}
	for _, link := range c.Links {
		s.Links = append(s.Links, []string{link.Column, string(link.Kind), link.Origin})
	}
	return s
}

func (s *storedColumns) loadColumns(b *Bookmark) error {
	c := memo.Columns{Patterns: s.Patterns, Inherited: s.Inherited, HasLeft: bool(s.HasLeft), SealedRanges: string(s.SealedRanges)}
	for _, sent := range s.Sent {
		if len(sent) != 2 || len(s.Sent) > mostColumns {
			return damaged("column_options")
		}
		c.Sent = append(c.Sent, memo.Sent{Column: sent[0], Options: sent[1]})
	}
	kinds := []memo.LinkKind{memo.Renamed, memo.Generated, memo.Suspected}
	for _, link := range s.Links {
		if len(link) != 3 || !slices.Contains(kinds, memo.LinkKind(link[1])) || len(s.Links) > mostColumns {
			return damaged("followed_columns")
		}
		c.Links = append(c.Links, memo.Link{Column: link[0], Kind: memo.LinkKind(link[1]), Origin: link[2]})
	}
	b.Memo.Columns = c
	return nil
}

// withoutPrivateValues gives the bookmark as it may be stored. A copy by a private key seems not to have begun.
func (b *Bookmark) withoutPrivateValues() *Bookmark {
	private := b.Memo.Columns.Private
	if len(private) == 0 {
		return b
	}
	public := *b
	public.Definition = b.Definition.WithLabelsHidden(private)
	if b.Mark != nil {
		public.Mark = &Mark{Position: b.Mark.Position, KeyValue: b.Mark.KeyValue, Definition: b.Mark.Definition.WithLabelsHidden(private)}
	}
	if b.Copy != nil && len(b.Copy.Ranges) > 0 && slices.ContainsFunc(b.Copy.Key, func(name string) bool { return table.HasName(private, name) }) {
		public.Copy = &Copy{Key: b.Copy.Key, Ranges: []keyset.Range{{}}}
	}
	return &public
}
