package textfile

import (
	"fmt"
	"log/slog"
)

// Complaints limits the warnings about the entries of one list. A generated file can have very many that are amiss.
type Complaints struct{ count int }

const mostComplaints = 100

// Admit counts an entry, and reports whether it is to get a warning of its own.
func (c *Complaints) Admit() bool {
	c.count++
	return c.count <= mostComplaints
}

// Close warns of the entries that were not admitted, if any. The format takes their number.
func (c *Complaints) Close(format string) {
	if c.count > mostComplaints {
		slog.Warn(fmt.Sprintf(format, c.count-mostComplaints))
	}
}
