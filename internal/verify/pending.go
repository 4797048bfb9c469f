package verify

import (
	"context"
	"hash/maphash"
	"slices"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/value"
)

// changedRows answers whether a row of a stream changed after its bookmark. It lists the changes when it is
// first asked, which is after both sides were read, so no write that either side saw is left out.
type changedRows struct {
	stream *Stream
	listed bool
	// hashes is sorted, and takes 8 bytes for each changed row.
	hashes []uint64
}

func keyHash(key keyset.Key) uint64 { return maphash.String(highSeed, key.Identity()) }

func (c *changedRows) has(ctx context.Context, t *tally, label []byte) (bool, error) {
	if !c.listed {
		exact, err := c.list(ctx)
		if err != nil {
			return false, err
		}
		if !exact {
			t.notes = append(t.notes, "Not every change since the bookmark can be listed, as that takes a key and the log; "+
				"a row that is reported as a difference may only be waiting for the next sync.")
		}
	}
	if len(c.hashes) == 0 {
		return false, nil
	}
	_, found := slices.BinarySearch(c.hashes, keyHash(keyOf(c.stream.Shape, label)))
	return found, nil
}

func (c *changedRows) list(ctx context.Context) (exact bool, err error) {
	c.listed = true
	defer c.compact()
	return c.stream.Changed(ctx, func(key keyset.Key) error {
		if len(c.hashes) == cap(c.hashes) {
			c.compact()
			c.hashes = slices.Grow(c.hashes, len(c.hashes)/4)
		}
		c.hashes = append(c.hashes, keyHash(key))
		return nil
	})
}

func (c *changedRows) compact() {
	slices.Sort(c.hashes)
	c.hashes = slices.Compact(c.hashes)
}

// keyOf gives a label's tokens, or nil for a destination's key that the source's columns could not hold. A converted
// column has its text in place of a token, as in rows.Encoder.SentKey.
func keyOf(shape *rows.Shape, label []byte) keyset.Key {
	var key keyset.Key
	order := shape.Key
	for i, part := range items(label) {
		if shape.Conversion(order[i].Name) != nil {
			key = append(key, rows.SentText(part))
			continue
		}
		token, err := value.TokenOf(order[i], part)
		if err == nil {
			_, err = value.Literal(order[i], token)
		}
		if err != nil {
			return nil
		}
		key = append(key, token)
	}
	return key
}
