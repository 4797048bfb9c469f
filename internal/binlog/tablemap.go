package binlog

import (
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
)

const (
	// tableIDAndFlags is the size of what table maps and rows events start with.
	tableIDAndFlags = 8
	// mapCacheLimit bounds the bytes of the cached table maps' events, each counted with mapOverhead.
	mapCacheLimit = 8 << 20
	mapOverhead   = 256
)

// TableMap is the log's description of a table. It is never changed once it has been given.
type TableMap struct {
	// Name is folded if the server folds names.
	Name    table.Name
	Columns []table.Stored
	// Alike holds the other wanted tables that the statement locked for writing and that have the same columns. The
	// parts of a MERGE table are such, and their rows are logged under its name.
	Alike []*TableMap

	log *Log
	// description is the event after the table's name. It is read when the table is first wanted.
	description []byte
	described   bool
	unreadable  error
	types       []byte
	widths      []width
	jsonColumns int
	// optional is the metadata whose extent binlog_row_metadata sets.
	optional []byte
}

// width is what table.Stored.Width gives.
type width struct{ fixed, prefix uint8 }

// tableMaps knows which table each rows event of the current statement belongs to.
type tableMaps struct {
	log   *Log
	cache map[string]*TableMap
	size  int
	bound []binding
	// stale is true once the statement that made the bindings has ended.
	stale bool
}

// binding ties a table id to its map.
type binding struct {
	id       uint64
	table    *TableMap
	isWanted bool
}

// bind takes in a table map event.
func (m *tableMaps) bind(event rawEvent, want func(table.Name) bool) error {
	f := fields{rest: event.body()}
	id := f.uint(tableIDAndFlags) & tableIDBits
	found := m.cache[string(f.rest)]
	if found == nil {
		var err error
		if found, err = m.add(f.rest); err != nil {
			return err
		}
	}
	if m.stale {
		m.bound, m.stale = m.bound[:0], false
	}
	m.bound = append(m.bound, binding{id, found, want(found.Name)})
	return nil
}

const tableIDBits = 1<<48 - 1

// of gives the table of a rows event, or nil if neither it nor one like it is wanted.
func (m *tableMaps) of(event rawEvent) (*TableMap, error) {
	// An event with the id of no table only marks the end of a statement.
	const endsStatement, noTable = 1 << 48, 0xffffff
	f := fields{rest: event.body()}
	idAndFlags := f.uint(tableIDAndFlags)
	id := idAndFlags & tableIDBits
	m.stale = m.stale || idAndFlags&endsStatement != 0
	for i := len(m.bound) - 1; i >= 0; i-- {
		if m.bound[i].id == id {
			return m.withAlike(m.bound[i]), nil
		}
	}
	if id == noTable || id == tableIDBits {
		return nil, nil
	}
	return nil, fmt.Errorf("%w: its rows have no table map", errMalformed)
}

func (m *tableMaps) withAlike(own binding) *TableMap {
	var alike []*TableMap
	for _, other := range m.bound {
		if other.isWanted && other.table.Name != own.table.Name && !slices.Contains(alike, other.table) &&
			slices.Equal(other.table.read().Columns, own.table.read().Columns) {
			alike = append(alike, other.table)
		}
	}
	switch {
	case alike != nil:
		joined := *own.table
		joined.Alike = alike
		return &joined
	case own.isWanted:
		return own.table.read()
	}
	return nil
}

// read has the description read, the first time.
func (m *TableMap) read() *TableMap {
	if !m.described {
		m.described, m.unreadable = true, m.describe()
	}
	return m
}

func (m *tableMaps) add(body []byte) (*TableMap, error) {
	f := fields{rest: body}
	database := f.take(f.packed())
	f.take(1)
	name := table.Name{Database: string(database), Table: string(f.take(f.packed()))}
	f.take(1)
	if m.log.server.FoldsNames {
		name = name.Folded()
	}
	if f.short {
		return nil, errMalformed
	}
	if m.size += len(body) + mapOverhead; m.cache == nil || m.size > mapCacheLimit {
		m.cache, m.size = map[string]*TableMap{}, len(body)+mapOverhead
	}
	added := &TableMap{Name: name, log: m.log, description: append([]byte(nil), f.rest...)}
	m.cache[string(body)] = added
	return added, nil
}

func (m *TableMap) describe() error {
	f := fields{rest: m.description}
	m.types = f.take(f.packed())
	metadata := fields{rest: f.take(f.packed())}
	f.take(uint64(bitmapSize(len(m.types))))
	m.optional = f.rest
	for i, kind := range m.types {
		stored := readStored(kind, &metadata)
		fixed, prefix, known := stored.Width()
		if !known {
			return fmt.Errorf("column %d of %s has type %d in the binary log, which the tap cannot read: "+
				"use another replication method for the table, or change the column and run `tap-mysql state resync`", i+1, m.Name, kind)
		}
		if kind == mysql.MYSQL_TYPE_JSON {
			m.jsonColumns++
		}
		m.Columns, m.widths = append(m.Columns, stored), append(m.widths, width{uint8(fixed), uint8(prefix)})
	}
	if f.short || metadata.short {
		return withRemedy(fmt.Errorf("the table map of %s: %w", m.Name, errMalformed))
	}
	return nil
}

// readStored takes one column's share of the metadata.
func readStored(kind byte, f *fields) table.Stored {
	s := table.Stored{Type: kind}
	switch kind {
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		f.take(1)
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR, table.TypeBlobCompressed:
		s.Length = int(f.uint(1))
	case mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_TIMESTAMP2:
		s.Scale = int(f.uint(1))
	case mysql.MYSQL_TYPE_VARCHAR, table.TypeVarcharCompressed:
		s.Length = int(f.uint(2))
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		s.Length, s.Scale = int(f.uint(1)), int(f.uint(1))
	case mysql.MYSQL_TYPE_BIT:
		s.Length = int(f.uint(1) + 8*f.uint(1))
	case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VAR_STRING:
		// The first byte is the true type, but for two bits that hold the top of a long CHAR's length, inverted.
		const borrowed = 0x30
		first, second := f.uint(1), f.uint(1)
		s.Type, s.Length = byte(first|borrowed), int((first&borrowed^borrowed)<<4|second)
	}
	return s
}
