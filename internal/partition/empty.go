// Package partition knows which partitions of a table have no rows, so that dropping or emptying those costs no recopy.
// It asks the server when a feed is planned, and from there on gives up each partition that a logged row may have entered.
package partition

import (
	"context"
	"fmt"
	"slices"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

// Only so many partitions are asked about, and so many kept in a bookmark. Rotation removes the first ones.
const mostAsked, mostKept = 400, 50

// Empty follows a table's empty partitions through the log. The zero value knows of none.
type Empty struct {
	// known is never changed in place, since a bookmark may share it.
	known memo.EmptyPartitions
	// cell finds the column in the rows of decoder, or is nil.
	decoder *rows.Decoder
	cell    *rows.Cell
	token   []byte
}

func nameOf(at position.Position) string { return fmt.Sprint(at.Server, " ", at.Offset) }

// Resume takes up what a bookmark noted, unless its position has been moved since by anything else.
func Resume(saved memo.EmptyPartitions, from position.Position) Empty {
	if saved.At != nameOf(from) {
		return Empty{}
	}
	return Empty{known: saved}
}

// Find asks the server. The answer holds at an earlier position too, if no statement on the table has been logged since:
// any row that has left meanwhile has its delete in the log.
func Find(ctx context.Context, conn *source.Conn, t *table.Table, p source.Partitioning) (Empty, error) {
	found := layOut(t, p)
	asked := found.Partitions[:min(len(found.Partitions), mostAsked)]
	if len(asked) == 0 {
		return Empty{}, nil
	}
	names := make([]string, len(asked))
	for i := range asked {
		names[i] = asked[i].Name
	}
	areEmpty, err := conn.AreEmpty(ctx, t.Name, names)
	found.Partitions = nil
	for i, isEmpty := range areEmpty {
		if (isEmpty || takesNone(asked[i])) && len(found.Partitions) < mostKept {
			found.Partitions = append(found.Partitions, asked[i])
		}
	}
	return Empty{known: found}, err
}

func takesNone(p memo.Partition) bool { return p.First > p.Last }

// At gives what a bookmark at the reader's position has to keep.
func (e *Empty) At(at position.Position) memo.EmptyPartitions {
	if len(e.known.Partitions) == 0 {
		return memo.EmptyPartitions{}
	}
	noted := e.known
	noted.At = nameOf(at)
	return noted
}

// Covers reports whether another knows of no further partition.
func (e *Empty) Covers(other *Empty) bool {
	return !slices.ContainsFunc(other.known.Partitions, func(p memo.Partition) bool { return !slices.Contains(e.known.Partitions, p) })
}

// Forget is for rows that may have come unseen.
func (e *Empty) Forget() { *e = Empty{} }

func (e *Empty) giveUp(mayHaveRows func(memo.Partition) bool) {
	if slices.ContainsFunc(e.known.Partitions, mayHaveRows) {
		e.known.Partitions = slices.DeleteFunc(slices.Clone(e.known.Partitions), mayHaveRows)
	}
}

// NeedsChanges reports whether a row could end what is known, so that TakeChange must see each one.
func (e *Empty) NeedsChanges() bool { return len(e.known.Partitions) > 0 }

// TakeChange follows a row of the log, whether or not it is sent.
func (e *Empty) TakeChange(t *table.Table, c *rows.Change) {
	if !e.NeedsChanges() || c.After == nil {
		return
	}
	if e.decoder != c.Decoder {
		e.decoder, e.cell = c.Decoder, nil
		if column := t.Column(e.known.Column); column != nil {
			e.cell = c.Decoder.Cell(column)
		}
	}
	number, isPlaced := int64(0), false
	switch {
	case e.cell == nil:
	case !c.After.Absent[e.cell.At()]:
		if token, err := e.cell.Token(e.token[:0], c.After.Cells); err == nil {
			e.token = token
			number, isPlaced = numberOf(e.known.Function, string(token))
		}
	case c.Before != nil && !e.cell.Column().Generated:
		return // The row stays where it is.
	}
	e.giveUp(func(p memo.Partition) bool {
		return !takesNone(p) && (!isPlaced || p.First <= number && number <= p.Last)
	})
}

// TakeStep follows a statement on the table, and reports whether it edits the partitions and leaves every row there.
func (e *Empty) TakeStep(s *ddl.Step) (keepsRows bool) {
	edit := s.Partitions
	switch {
	case RemovesOnly(e.known, s):
		for i := 0; edit.Verb == ddl.DropsPartitions && i < len(edit.Names); i++ {
			e.drop(edit.Names[i])
		}
		return true
	case edit.Verb == ddl.MakesPartitions && s.Kind == ddl.Reindex:
		// A new partition of a hash takes rows from the others, and passes some between them.
		e.giveUp(func(p memo.Partition) bool {
			return e.known.Column == "" && !takesNone(p) || table.HasName(edit.Names, p.Name)
		})
		return true
	}
	e.Forget()
	return false
}

// RemovesOnly reports whether a step drops or empties none but these partitions.
func RemovesOnly(empty memo.EmptyPartitions, s *ddl.Step) bool {
	verb := s.Partitions.Verb
	return (verb == ddl.DropsPartitions || verb == ddl.EmptiesPartitions) &&
		!slices.ContainsFunc(s.Partitions.Names, func(name string) bool { return find(empty.Partitions, name) < 0 })
}

func find(partitions []memo.Partition, name string) int {
	return slices.IndexFunc(partitions, func(p memo.Partition) bool { return table.SameName(p.Name, name) })
}

// drop hands a partition's range to the next, as the server does.
func (e *Empty) drop(name string) {
	at := find(e.known.Partitions, name)
	if at < 0 {
		return
	}
	gone, rest := e.known.Partitions[at], slices.Delete(slices.Clone(e.known.Partitions), at, at+1)
	if e.known.Column != "" && at < len(rest) && rest[at].First == gone.Last+1 {
		rest[at].First = gone.First
	}
	e.known.Partitions = rest
}
