package binlog

import (
	"context"
	"fmt"

	"github.com/go-mysql-org/go-mysql/replication"
)

// seam is what a cursor knows of the place where one file ends and the next begins.
type seam struct {
	// last is the kind of the last event that was read, and next the file that it named, if any.
	last replication.EventType
	next string
	// unannounced is true if the current file was entered without the one before naming it.
	unannounced bool
}

func (s *seam) follow(event rawEvent) {
	const offsetSize = 8
	if s.last, s.next = event.kind(), ""; s.last == replication.ROTATE_EVENT && len(event.body()) > offsetSize {
		s.next = string(event.body()[offsetSize:])
	}
}

// crossSeam notes what went wrong, if anything, before the file that the event begins. It comes before the
// cursor takes that event in, so that no position lies past a notice that was not given.
func (c *cursor) crossSeam(ctx context.Context, format rawEvent) error {
	before, entered := c.boundary, c.at.At(0)
	if before.File != entered.File {
		head, stopped := newHead(format, c.at.Pos), c.seam.last == replication.STOP_EVENT
		if head.afterStart && c.seam.last == replication.UNKNOWN_EVENT {
			// The cursor started at the very end of the file.
			var err error
			if stopped, err = c.log.endsInStop(ctx, before); err != nil {
				return err
			}
		}
		if head.afterStart && !stopped {
			c.notices = append(c.notices, uncleanStop(entered, head))
		}
		if c.seam.unannounced = c.seam.next != entered.File; c.seam.unannounced && c.seam.next != "" {
			c.noteLoss(fmt.Sprintf("%s follows %s, but the server does not list it", c.seam.next, before.File), head)
			c.seam.unannounced = false
		}
	}
	c.notices = append(c.notices, c.log.skipped.in(entered.File)...)
	return nil
}

// checkList compares a file's list of earlier transactions with those that the cursor has passed.
func (c *cursor) checkList() {
	if c.seam.unannounced && c.whole && c.log.settings.gtids && !c.gtids.Set().Contains(c.head.previous) {
		c.noteLoss(fmt.Sprintf("the server made transactions before %s that are in none of the files it lists", c.at.File), c.head)
	}
}

func (c *cursor) noteLoss(reason string, head *fileHead) {
	c.notices = append(c.notices, Event{Kind: LostEvent, Start: c.at.At(0), Time: head.created, Reason: reason})
}
