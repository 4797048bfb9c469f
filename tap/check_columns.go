package tap

import "tap-mysql/streams"

// columns lists what is done to a stream's columns, so that a reviewer can sign it off.
func (c *checkup) columns(outlook streams.Outlook) {
	for _, note := range outlook.ColumnNotes {
		c.line("column", note)
	}
}
