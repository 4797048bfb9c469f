package position

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
)

// Source is where a MySQL transaction first ran: a server's UUID, and a tag if the session chose one.
type Source struct {
	UUID [16]byte
	Tag  string
}

func (s Source) compare(other Source) int {
	return cmp.Or(bytes.Compare(s.UUID[:], other.UUID[:]), strings.Compare(s.Tag, other.Tag))
}

func (s Source) uuidText() string {
	u := s.UUID
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// GTID names one transaction. The zero value stands for a transaction that has no GTID.
type GTID struct {
	// Source is set on MySQL.
	Source Source
	// Domain and ServerID are set on MariaDB.
	Domain, ServerID uint32
	Number           uint64
	MariaDB          bool
}

// IsZero reports whether the transaction has no GTID.
func (g GTID) IsZero() bool { return g.Number == 0 }

// String gives the GTID as its server writes it, or "" for none.
func (g GTID) String() string {
	switch {
	case g.IsZero():
		return ""
	case g.MariaDB:
		return fmt.Sprintf("%d-%d-%d", g.Domain, g.ServerID, g.Number)
	case g.Source.Tag != "":
		return fmt.Sprintf("%s:%s:%d", g.Source.uuidText(), g.Source.Tag, g.Number)
	}
	return fmt.Sprintf("%s:%d", g.Source.uuidText(), g.Number)
}

// Origin names the server on which the transaction first ran, as a Position's Server does. It is "" with no GTID.
func (g GTID) Origin() string {
	switch {
	case g.IsZero():
		return ""
	case g.MariaDB:
		return fmt.Sprintf("mariadb-%d", g.ServerID)
	default:
		return g.Source.uuidText()
	}
}
