package memo

// EmptyPartitions are those of a table that are known to hold no rows.
type EmptyPartitions struct {
	// At names the position at which that holds.
	At string
	// Column and Function say which number places a row in a range. Without a column, a row may go to any partition.
	Column, Function string
	Partitions       []Partition
}

// Partition takes the rows whose numbers lie from First to Last. With First above Last it takes none.
type Partition struct {
	Name        string
	First, Last int64
}
