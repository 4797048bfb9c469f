package verify

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"tap-mysql/internal/keyset"
	"tap-mysql/internal/value"
)

// Changes visits the keys of the rows that changed between each stream's bookmark and now, in any order and
// perhaps more than once. A nil key says that any row of the stream may have changed.
type Changes func(ctx context.Context, visit func(stream string, key keyset.Key) error) error

// changedRows answers whether a row changed after its bookmark. It lists the changes when it is first asked,
// which is after both sides were read, so no write that either side saw is left out.
type changedRows struct {
	list   Changes
	listed bool
	// hashes is sorted, and takes 8 bytes for each changed row.
	hashes []uint64
	// whole holds the streams in which any row may have changed.
	whole map[string]bool
	// touched holds the streams in which some row has.
	touched map[string]bool
}

func keyHash(stream string, key keyset.Key) uint64 {
	return maphash.Comparable(highSeed, [2]string{stream, key.Identity()})
}

func (c *changedRows) load(ctx context.Context) error {
	c.listed, c.whole, c.touched = true, map[string]bool{}, map[string]bool{}
	err := c.list(ctx, func(stream string, key keyset.Key) error {
		c.touched[stream] = true
		if key == nil {
			c.whole[stream] = true
			return nil
		}
		if len(c.hashes) == cap(c.hashes) {
			c.compact()
			c.hashes = slices.Grow(c.hashes, len(c.hashes)/2)
		}
		c.hashes = append(c.hashes, keyHash(stream, key))
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing the rows that changed after the state: %w", err)
	}
	c.compact()
	return nil
}

func (c *changedRows) compact() {
	slices.Sort(c.hashes)
	c.hashes = slices.Compact(c.hashes)
}

func (c *changedRows) has(ctx context.Context, stream *Stream, t *tally, label []byte) (bool, error) {
	if !c.listed {
		if err := c.load(ctx); err != nil {
			return false, err
		}
	}
	if c.whole[stream.Name] || len(t.key) == 0 && c.touched[stream.Name] {
		if t.result.Pending == 0 {
			t.notes = append(t.notes, "Which rows changed after the bookmark cannot be told, so every difference counts as pending. Sync, then verify again.")
		}
		return true, nil
	}
	if len(t.key) == 0 {
		return false, nil
	}
	key := keyOf(stream.Shape.Key, label)
	_, found := slices.BinarySearch(c.hashes, keyHash(stream.Name, key))
	return found, nil
}

// keyOf gives a label's tokens, or nil for a destination's key that the source's columns could not hold.
func keyOf(order keyset.Order, label []byte) keyset.Key {
	var key keyset.Key
	for i, part := range items(label) {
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
