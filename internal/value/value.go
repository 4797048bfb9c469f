// Package value knows what each column type means: its JSON Schema, its JSON, and its SQL literals.
//
// A cell is one column's bytes without their length, from a row of the binary protocol or of the log. Both
// give the same JSON and the same token. A token is a lossless, printable form of a value, for bookmarks and
// keys; docs/types.md lists the forms.
package value

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

var (
	// ErrMismatch means that a field or a cell does not fit the column as it is defined.
	ErrMismatch = errors.New("the data does not fit the column's definition")
	// ErrNoKey means that a key's value has no JSON of its own, so that its row can never have been sent.
	ErrNoKey = errors.New("its row cannot be told from others")
	// ErrAskServer means that the log cannot tell a value, and the row must be read by its key.
	ErrAskServer = errors.New("the log alone does not tell this value")
)

// Options says how one column is written.
type Options struct {
	spec.Values
	// InKey asks that different values give different JSON, and makes it an error where they cannot.
	InKey bool
	// MySQL57 says that the server is MySQL 5.7, which prints a whole double in JSON as 2 where later
	// versions print 2.0. FromLog must know, to agree with SELECT.
	MySQL57 bool
	// BareBytes has a column of bytes append them as they are, in place of JSON, for a caller that converts them.
	BareBytes bool
	// Notices may be nil.
	Notices *Notices
}

// Notices counts the values that JSON could not carry as they are.
type Notices struct {
	// InvalidDates were written as null.
	InvalidDates atomic.Int64
	// OddBooleans were neither 0 nor 1, and were written as true.
	OddBooleans atomic.Int64
	// InvalidText had characters replaced, or was not JSON in a JSON column and was written as a string.
	InvalidText atomic.Int64
	// StandIns were written in a key, for an invalid date or for text with no exact form in Unicode.
	StandIns atomic.Int64
}

// Property is the JSON Schema of a column. It always allows null.
type Property struct {
	Type      []string    `json:"type"`
	Format    string      `json:"format,omitempty"`
	Minimum   json.Number `json:"minimum,omitempty"`
	Maximum   json.Number `json:"maximum,omitempty"`
	MaxLength int64       `json:"maxLength,omitempty"`
	Precision int         `json:"precision,omitempty"`
	Scale     *int        `json:"scale,omitempty"`
	Items     *Property   `json:"items,omitempty"`
}

// Codec appends the cells of one column, which are never NULL. It serves one goroutine. After an error, what
// was appended is of no use.
type Codec struct {
	JSON, Token func(dst, cell []byte) ([]byte, error)
	Native      Native
}

// appender is either half of a Codec.
type appender = func(dst, cell []byte) ([]byte, error)

// A kind is a family of types, bound to one column. Its methods report false for what does not fit.
type kind interface {
	schema() Property
	fromSelect(field table.Field) (Codec, bool)
	fromLog(stored table.Stored) (Codec, bool)
	literal(token string) (string, bool)
	tokenOf(in input) (string, bool)
}

func kindOf(column *table.Column, o Options) (kind, error) {
	if o.Notices == nil {
		o.Notices = new(Notices)
	}
	s := subject{column, o}
	switch column.Type {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit":
		return newInteger(s), nil
	case "decimal":
		return decimal{s}, nil
	case "float", "double":
		return float{s}, nil
	case "date", "datetime", "timestamp":
		return datetime{s}, nil
	case "time":
		return duration{s}, nil
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		return newText(s)
	case "enum", "set":
		return newLabelled(s)
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return blob{s}, nil
	case "json":
		return newDocument(s)
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection":
		return spatial{blob{s}}, nil
	case "vector":
		return vector{blob{s}}, nil
	case "uuid", "inet4", "inet6":
		return newAddress(s), nil
	}
	return nil, s.unsupported(fmt.Errorf("the type %q is not supported", column.Type))
}

// Schema describes a column's JSON. It fails for a type or a character set that cannot be read.
func Schema(column *table.Column, o Options) (Property, error) {
	k, err := kindOf(column, o)
	if err != nil {
		return Property{}, err
	}
	return k.schema(), nil
}

// Expression gives what to SELECT for a column, so that FromSelect can read it.
func Expression(column *table.Column) string {
	name := table.Quote(column.Name)
	switch {
	case needsNumber(column):
		return numberedLabel(column)
	case column.Type == "bit": // a view may send its digits, labelled as bits
		return "CAST(" + name + " AS UNSIGNED)"
	case column.Type == "year": // MariaDB alone reads these comments, and alone has a YEAR(2) that hides its century
		return "/*M! YEAR( */" + name + "/*M! ) */"
	}
	return name
}

// FromSelect gives the codec for a column's Expression, which the server describes as field.
func FromSelect(column *table.Column, field table.Field, o Options) (Codec, error) {
	k, err := kindOf(column, o)
	if err != nil {
		return Codec{}, err
	}
	s := subject{column, o}
	if field.Type == mysql.MYSQL_TYPE_NULL { // a view's column that is always NULL
		return both(func(dst, _ []byte) ([]byte, error) { return dst, s.misfit() }), nil
	}
	codec, ok := k.fromSelect(field)
	if !ok {
		return Codec{}, fmt.Errorf("%w: %s is a %s, but the server sends type %d; if it is in a view, CAST it there",
			ErrMismatch, s.name(), column.Type, field.Type)
	}
	return codec, nil
}

// FromLog gives the codec for a column that a table map describes as stored.
func FromLog(column *table.Column, stored table.Stored, o Options) (Codec, error) {
	k, err := kindOf(column, o)
	if err != nil {
		return Codec{}, err
	}
	s := subject{column, o}
	plain, compressed := uncompressed(stored)
	codec, ok := k.fromLog(plain)
	if !ok {
		return Codec{}, fmt.Errorf("%w: %s is a %s, but the log holds type %d with length %d and scale %d",
			ErrMismatch, s.name(), column.Type, stored.Type, stored.Length, stored.Scale)
	}
	if compressed {
		return s.inflating(codec), nil
	}
	return codec, nil
}

// subject is what every kind knows: the column and how to write it.
type subject struct {
	column *table.Column
	Options
}

func (s *subject) name() string { return table.Quote(s.column.Name) }

// misfit leaves the value out, since errors reach logs that the data should not.
func (s *subject) misfit() error {
	return fmt.Errorf("%w: %s holds a value that is not a valid %s", ErrMismatch, s.name(), s.column.Type)
}

func (s *subject) unsupported(cause error) error {
	return fault.Input("column %s cannot be read: %w; deselect the column, or convert it in a view", s.name(), cause)
}

// ambiguous is the error for a key value whose JSON another row could share.
func (s *subject) ambiguous(what string) error {
	return fmt.Errorf("key column %s holds %s, so %w; correct the row, or choose other key properties", s.name(), what, ErrNoKey)
}

// replacedText accounts for text that lost characters on its way to JSON.
func (s *subject) replacedText() error {
	if s.InKey {
		return s.ambiguous("text that has no exact form in Unicode")
	}
	s.Notices.InvalidText.Add(1)
	return nil
}

// appendNull stands in for a value that has no JSON.
func (s *subject) appendNull(dst []byte, what string) ([]byte, error) {
	if s.InKey {
		return dst, s.ambiguous(what)
	}
	return append(dst, "null"...), nil
}

func nullable(types ...string) []string { return append([]string{"null"}, types...) }

// both is the codec of a type whose token is its JSON.
func both(write appender) Codec { return Codec{JSON: write, Token: write} }

// quoted turns a writer of text that needs no escapes into a writer of JSON strings.
func quoted(write appender) appender {
	return func(dst, cell []byte) ([]byte, error) {
		dst, err := write(append(dst, '"'), cell)
		return append(dst, '"'), err
	}
}

// after gives a codec that first passes each cell through prepare.
func (c Codec) after(prepare func(cell []byte) ([]byte, error)) Codec {
	wrap := func(write appender) appender {
		return func(dst, cell []byte) ([]byte, error) {
			cell, err := prepare(cell)
			if err != nil {
				return dst, err
			}
			return write(dst, cell)
		}
	}
	return Codec{JSON: wrap(c.JSON), Token: wrap(c.Token), Native: c.Native.after(prepare)}
}
