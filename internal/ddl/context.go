package ddl

import (
	"math"
	"strings"

	"tap-mysql/internal/table"
)

// Context is what the log says of the session that ran a statement.
type Context struct {
	// Database is the session's default database.
	Database string
	// SQLMode holds the bits of sql_mode, as a query event carries them.
	SQLMode             uint64
	MariaDB             bool
	Major, Minor, Patch int
	// FoldsNames is true when lower_case_table_names is not 0.
	FoldsNames bool
	// ClientCharset is the character set of the statement's text. Empty means UTF-8.
	ClientCharset string
	// TimeZone is the session's, if the statement used it.
	TimeZone string
	// ExplicitTimestamps is the session's explicit_defaults_for_timestamp.
	ExplicitTimestamps bool
	// UTF8MB4Collation is the collation that a bare CHARACTER SET utf8mb4 gets. Empty means the server's usual one.
	UTF8MB4Collation string
	// DatabaseDefaults gives the character set and collation that a new table inherits, or empty strings if they
	// are not known. Only Apply calls it, and it may be nil.
	DatabaseDefaults func(database string) (charset, collation string)
	// Today gives a table as the server describes it now, or nil. It tells what a definition does not hold, such as
	// the primary key and the engine. Only Apply calls it, and it may be nil.
	Today func(name table.Name) *table.Table
	// HoldsRepeatedHour reports whether a TIMESTAMP column of today's table may have a value in an hour that the
	// session's clock passed twice. Only Apply calls it, and it may be nil.
	HoldsRepeatedHour func(name table.Name, column string) bool
}

// The bits of sql_mode that bear on DDL. They are the same on every server.
const (
	modeRealAsFloat        = 1 << 0
	modePipesAsConcat      = 1 << 1
	modeANSIQuotes         = 1 << 2
	modeOracle             = 1 << 9
	modeMaxDB              = 1 << 12
	modeKeepZero           = 1 << 19 // NO_AUTO_VALUE_ON_ZERO
	modeNoBackslashEscapes = 1 << 20
	modeStrict             = 1<<21 | 1<<22
	modeHighNot            = 1 << 29
	modePadChar            = 1 << 31
)

func (c *Context) hasMode(bits uint64) bool { return c.SQLMode&bits != 0 }

// version gives the server's version as a versioned comment writes it. An unknown server counts as the newest.
func (c *Context) version() int {
	if c.Major == 0 {
		return math.MaxInt
	}
	return c.Major*10000 + c.Minor*100 + c.Patch
}

// today gives the table of this name, or else the one that it is a shadow of.
func (c *Context) today(name table.Name) *table.Table {
	if c.Today == nil {
		return nil
	}
	if live := c.Today(name); live != nil {
		return live
	}
	for original, ok := ShadowOf(name); ok && IsShadowOf(name, original); original.Table = "_" + original.Table {
		if live := c.Today(original); live != nil {
			return live
		}
	}
	return nil
}

func (c *Context) fold(name string) string {
	if c.FoldsNames {
		return strings.ToLower(name)
	}
	return name
}

// tableName completes the parts of a table's name, and gives the zero Name if they make none.
func (c *Context) tableName(parts []string) table.Name {
	switch len(parts) {
	case 1:
		return table.Name{Database: c.fold(c.Database), Table: c.fold(parts[0])}
	case 2:
		return table.Name{Database: c.fold(parts[0]), Table: c.fold(parts[1])}
	default:
		return table.Name{}
	}
}
