package verify

import (
	"context"
	"hash/maphash"
	"slices"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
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
	return slices.ContainsFunc(keysOf(c.stream.Shape, label), func(key keyset.Key) bool {
		_, found := slices.BinarySearch(c.hashes, keyHash(key))
		return found
	}), nil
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

// keysOf gives the keys that a label may mean: none if the source's columns could not hold it, and several if it looks
// like a stand-in.
func keysOf(shape *rows.Shape, label []byte) []keyset.Key {
	keys := []keyset.Key{nil}
	for i, part := range items(label) {
		var longer []keyset.Key
		for _, token := range tokensOf(shape, shape.Key[i], part) {
			for _, key := range keys {
				longer = append(longer, append(slices.Clip(key), token))
			}
		}
		keys = longer
	}
	return keys
}

// tokensOf gives a converted column's text in place of a token, as rows.Encoder.SentKey does.
func tokensOf(shape *rows.Shape, column *table.Column, part []byte) (tokens []string) {
	if shape.Conversion(column.Name) != nil {
		return []string{rows.SentText(part)}
	}
	if token, ok := value.TokenBehind(column, part); ok {
		tokens = append(tokens, token)
	}
	token, err := value.TokenOf(column, part)
	if err == nil {
		_, err = value.Literal(column, token)
	}
	if err == nil {
		tokens = append(tokens, token)
	}
	return tokens
}
