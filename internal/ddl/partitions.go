package ddl

// PartitionVerb is what a statement does with the partitions that it names.
type PartitionVerb int

// The verbs.
const (
	// DropsPartitions and EmptiesPartitions take their rows away.
	DropsPartitions PartitionVerb = iota + 1
	EmptiesPartitions
	// MakesPartitions adds some, in place of the named ones if there are any.
	MakesPartitions
)

// PartitionEdit is set on the steps of an ALTER that does nothing but drop, empty, add or reorganize partitions.
type PartitionEdit struct {
	Verb  PartitionVerb
	Names []string
}

// readPartitionEdit is given all of an ALTER's clauses. It gives the zero value unless they are such an edit, and list its partitions.
func readPartitionEdit(c *cursor) (edit PartitionEdit) {
	for c.sees("ALGORITHM", "LOCK") {
		c.skipTo(",")
		c.take()
	}
	switch {
	case c.accept("ADD PARTITION"):
		return PartitionEdit{Verb: MakesPartitions}
	case c.accept("DROP PARTITION"):
		c.accept("IF EXISTS")
		edit.Verb = DropsPartitions
	case c.accept("TRUNCATE PARTITION"):
		edit.Verb = EmptiesPartitions
	case c.accept("REORGANIZE PARTITION"):
		c.accept("NO_WRITE_TO_BINLOG", "LOCAL")
		edit.Verb = MakesPartitions
	}
	if edit.Verb == 0 || c.sees("ALL") {
		return PartitionEdit{}
	}
	for _, item := range c.takeTo("INTO").list() {
		name := item.identifier()
		if edit.Names = append(edit.Names, name); name == "" || !item.done() {
			return PartitionEdit{}
		}
	}
	if edit.Names == nil {
		return PartitionEdit{}
	}
	return edit
}
