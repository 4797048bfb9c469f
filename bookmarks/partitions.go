package bookmarks

import (
	"errors"
	"strconv"

	"tap-mysql/internal/memo"
)

// storedPartitions is [position, column, function], then [name, first, last] for each partition.
type storedPartitions [][]string

func storePartitions(e *memo.EmptyPartitions) storedPartitions {
	if len(e.Partitions) == 0 {
		return nil
	}
	s := storedPartitions{{e.At, e.Column, e.Function}}
	for _, p := range e.Partitions {
		s = append(s, []string{p.Name, strconv.FormatInt(p.First, 10), strconv.FormatInt(p.Last, 10)})
	}
	return s
}

func (s storedPartitions) load(e *memo.EmptyPartitions) error {
	for i, f := range s {
		if len(f) != 3 {
			return damaged("empty_partitions")
		} else if i == 0 {
			e.At, e.Column, e.Function = f[0], f[1], f[2]
			continue
		}
		first, badFirst := strconv.ParseInt(f[1], 10, 64)
		last, badLast := strconv.ParseInt(f[2], 10, 64)
		if errors.Join(badFirst, badLast) != nil {
			return damaged("empty_partitions")
		}
		e.Partitions = append(e.Partitions, memo.Partition{Name: f[0], First: first, Last: last})
	}
	return nil
}
