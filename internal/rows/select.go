package rows

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// Source runs statements. A source.Pool is one.
type Source interface {
	source.Querier
	Stream(ctx context.Context, sql string, start func([]table.Field) error, visit func(cells [][]byte) error) error
}

// Query picks rows of a Shape's table. The Shape's filter always applies.
type Query struct {
	// Where holds conditions that must all be true.
	Where   []string
	OrderBy string
	// Index names an index that the server must use.
	Index string
	// Limit is 0 for all rows. Offset needs a Limit.
	Limit, Offset int
	// Extra names columns whose tokens are wanted, whether or not they are emitted.
	Extra keyset.Order
	// Watched is a further such column, which may be NULL.
	Watched *table.Column
}

// Visitor is given each row. The cells are valid until it returns.
type Visitor func(encoder *Encoder, cells [][]byte) error

// Select reads rows.
func (s *Shape) Select(ctx context.Context, from Source, query Query, visit Visitor) error {
	if err := s.read(ctx, from, s.Columns, query, visit); err != nil || !s.ChecksNames {
		return err
	}
	shown, err := from.Query(ctx, s.NamesSQL())
	// The server may hide a primary key that it made itself, which comes first.
	expected := s.Table.Columns
	if len(shown) == len(expected)-1 && expected[0].Invisible {
		expected = expected[1:]
	}
	if err == nil && !slices.EqualFunc(shown, expected, func(row source.Row, column table.Column) bool { return row.Text(0) == column.Name }) {
		return fault.ErrTableChanged
	}
	return err
}

// SelectSQL gives the statement that Select streams.
func (s *Shape) SelectSQL(query Query) (string, error) {
	sql, _, err := s.statement(s.selectionOf(s.Columns, &query), query)
	return sql, err
}

// NamesSQL gives the query that Select runs afterwards, if the shape checks names.
func (s *Shape) NamesSQL() string { return "SHOW COLUMNS FROM " + s.Table.Name.Quoted() }

// SelectKeys reads the rows that have these key properties, as the server compares them.
func (s *Shape) SelectKeys(ctx context.Context, from Source, keys []keyset.Key, visit Visitor) error {
	const keysPerQuery = 500
	for some := range slices.Chunk(keys, keysPerQuery) {
		among, err := s.Key.Among(some)
		if err != nil {
			return err
		}
		if err := s.Select(ctx, from, Query{Where: []string{among}}, visit); err != nil {
			return err
		}
	}
	return nil
}

// SentKeys reads only the key properties, and gives them as Encoder.SentKey does.
func (s *Shape) SentKeys(ctx context.Context, from Source, query Query, visit func(keyset.Key) error) error {
	return s.read(ctx, from, s.Key, query, func(encoder *Encoder, cells [][]byte) error {
		key, err := encoder.SentKey(cells)
		if err != nil {
			return err
		}
		return visit(key)
	})
}

// Tokens reads only the query's Extra columns.
func (s *Shape) Tokens(ctx context.Context, from Source, query Query, visit func(keyset.Key) error) error {
	return s.read(ctx, from, nil, query, func(encoder *Encoder, cells [][]byte) error {
		key, err := encoder.Extra(cells)
		if err != nil {
			return err
		}
		return visit(key)
	})
}

// Probe gives the Extra columns of the query's first row, or nil if there is none.
func (s *Shape) Probe(ctx context.Context, from Source, query Query) (keyset.Key, error) {
	var found keyset.Key
	query.Limit = 1
	err := s.Tokens(ctx, from, query, func(key keyset.Key) error {
		found = key
		return nil
	})
	return found, err
}

// Any reports whether a row meets the conditions.
func (s *Shape) Any(ctx context.Context, from Source, conditions ...string) (bool, error) {
	exists, err := s.Exists(conditions...)
	if err != nil {
		return false, err
	}
	answer, err := from.Query(ctx, "SELECT "+exists)
	return err == nil && answer[0].Int(0) == 1, s.Discreet(err)
}

// Exists gives an expression that is 1 if a row meets the conditions, else 0.
func (s *Shape) Exists(conditions ...string) (string, error) {
	sql, err := s.SQL("1", Query{Where: conditions})
	return "EXISTS (" + sql + ")", err
}

// statement reports whether it has added a last column, which is NULL while the table's columns are in their places.
func (s *Shape) statement(list selection, query Query) (sql string, isGuarded bool, err error) {
	expressions := list.expressions
	// A SELECT goes by names, so after two columns have exchanged theirs it would read masked values under the other one.
	guard := source.ColumnsMoved(s.Table, s.Private)
	if guard != "" {
		expressions = slices.Concat(expressions, []string{guard})
	}
	sql, err = s.SQL(strings.Join(expressions, ", "), query)
	return sql, guard != "", err
}

func (s *Shape) read(ctx context.Context, from Source, emitted []*table.Column, query Query, visit Visitor) error {
	list := s.selectionOf(emitted, &query)
	columns := list.columns
	sql, isGuarded, err := s.statement(list, query)
	if err != nil {
		return err
	}
	encoder := &Encoder{shape: s}
	return s.Discreet(from.Stream(ctx, sql,
		func(fields []table.Field) error {
			return encoder.bindResult(columns, len(emitted), list.noted, &query, fields)
		},
		func(cells [][]byte) error {
			if isGuarded && cells[len(columns)] != nil {
				return fault.ErrTableChanged
			}
			return visit(encoder, cells[:len(columns)])
		}))
}

// bindResult chooses the codecs for a result whose first columns are the emitted ones.
func (e *Encoder) bindResult(columns []*table.Column, emitted int, noted []int, query *Query, fields []table.Field) error {
	cells := make([]Cell, len(columns))
	for i, column := range columns {
		codec, err := e.shape.codec(column.Name, e.shape.Conversion(column.Name), func(o value.Options) (value.Codec, error) {
			return value.FromSelect(column, fields[i], o)
		})
		if err != nil {
			return fmt.Errorf("table %s: %w", e.shape.Table.Name, err)
		}
		cells[i] = Cell{column: column, at: i, codec: codec}
	}
	for _, cell := range cells[:emitted] {
		e.addField(cell, cell.column.Name)
	}
	if emitted > 0 {
		e.findKey(columns[:emitted])
	}
	for _, column := range query.Extra {
		e.extra = append(e.extra, cells[slices.Index(columns, column)])
	}
	for _, at := range noted {
		e.noted = append(e.noted, cells[at])
	}
	if query.Watched != nil {
		e.watched = cells[slices.Index(columns, query.Watched)]
	}
	return nil
}

// SQL gives the statement that selects some expressions from the rows of a query.
func (s *Shape) SQL(expressions string, query Query) (string, error) {
	conditions := query.Where
	if s.Filter != nil {
		bound, err := s.Filter.Bind(&s.Table.Definition)
		if err != nil {
			return "", err
		}
		conditions = append(slices.Clone(conditions), bound.SQL())
	}
	sql := "SELECT " + expressions + " FROM " + s.Table.Name.Quoted()
	if query.Index != "" {
		sql += " FORCE INDEX (" + table.Quote(query.Index) + ")"
	}
	if len(conditions) > 0 {
		sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	if query.OrderBy != "" {
		sql += " ORDER BY " + query.OrderBy
	}
	if query.Limit > 0 {
		sql += " LIMIT " + strconv.Itoa(query.Offset) + ", " + strconv.Itoa(query.Limit)
	}
	return sql, nil
}
