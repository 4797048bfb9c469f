package ddl

import (
	"cmp"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"

	"tap-mysql/internal/table"
)

// declaration is a column as a statement defines it, before the table's defaults fill the gaps.
type declaration struct {
	// column lacks its character set, collation, labels and formula.
	column table.Column
	text   charsetClause
	labels []label
	// digest is that of the generating expression.
	digest string
	// size is the n of TEXT(n) or BLOB(n).
	size int
	// hasDefault is true for any DEFAULT; fills, for one that is not NULL.
	hasDefault, fills bool
	// literal is the DEFAULT, if it is written out.
	literal *literal
	// computesDefault is true if the DEFAULT may be an expression.
	computesDefault bool
	zerofill        bool
	primary, unique bool
	// checked and refers are true for a CHECK and a foreign key.
	checked, refers bool
	// document is the column that the CHECK tests for being JSON, if it does.
	document string
}

// declare reads what follows a column's name.
func declare(name string, definition *cursor, c *Context) (declaration, error) {
	// These modes give the names of types other meanings.
	if name == "" || c.MariaDB && c.hasMode(modeOracle) || c.hasMode(modeMaxDB) {
		return declaration{}, errColumn
	}
	d := declaration{column: table.Column{Name: name}}
	parsed, err := parseColumnType((&rewriter{cursor: definition, declaration: &d, context: c}).rewrite())
	if err != nil {
		return declaration{}, err
	}
	d.column.Type = cmp.Or(d.column.Type, strings.ToLower(parsed.Type))
	d.setSize(parsed.Length, parsed.Scale, c)
	d.setOptions(parsed.Options, c)
	if d.zerofill && d.column.Unsigned {
		d.column.Zerofill = d.column.ZerofillWidth(orDefault(parsed.Length, 0))
	}
	d.text.charset = cmp.Or(d.text.charset, parsed.Charset.Name)
	d.text.binary = parsed.Charset.Binary
	return d, nil
}

// parseColumnType calls Vitess, whose strict form neither logs nor accepts half a statement.
func parseColumnType(definition string) (parsed *sqlparser.ColumnType, err error) {
	defer func() {
		if recover() != nil {
			parsed, err = nil, errColumn
		}
	}()
	statement, err := new(sqlparser.Parser).ParseStrictDDL("create table t (c " + definition + ")")
	create, ok := statement.(*sqlparser.CreateTable)
	if err != nil || !ok || !create.FullyParsed || len(create.TableSpec.Columns) != 1 {
		return nil, errColumn
	}
	return create.TableSpec.Columns[0].Type, nil
}

const (
	floatBits            = 24 // FLOAT(p) is a DOUBLE beyond this
	defaultDecimalDigits = 10
	defaultDimensions    = 2048
)

func (d *declaration) setSize(length, scale *int, c *Context) {
	column := &d.column
	switch column.Type {
	case "tinyint":
		if orDefault(length, 0) == 1 && !column.Unsigned {
			column.Length = 1
		}
	case "char", "binary", "varchar", "varbinary", "bit":
		column.Length = orDefault(length, 1)
	case "vector":
		column.Length = orDefault(length, defaultDimensions)
	case "decimal":
		column.Length, column.Scale = cmp.Or(orDefault(length, 0), defaultDecimalDigits), orDefault(scale, 0)
	case "float", "double":
		if scale != nil {
			column.Length, column.Scale = orDefault(length, 0), *scale
		} else if orDefault(length, 0) > floatBits {
			column.Type = "double"
		}
	case "time", "datetime", "timestamp":
		column.Scale = orDefault(length, 0)
	case "text", "blob":
		d.size = orDefault(length, 0)
		// Since MySQL 8 a size of 0 is a size like any other.
		if length != nil && !c.MariaDB && c.version() >= 80000 {
			d.size = max(d.size, 1)
		}
	case "year":
		column.Unsigned = false
	}
}

func (d *declaration) setOptions(options *sqlparser.ColumnTypeOptions, c *Context) {
	d.column.AutoIncrement = options.Autoincrement
	d.primary = options.KeyOpt == sqlparser.ColKeyPrimary || options.KeyOpt == sqlparser.ColKey
	d.column.OnUpdateNow = options.OnUpdate != nil
	implicitlyRequired := d.column.Type == "timestamp" && !c.ExplicitTimestamps && !d.column.Generated
	d.column.Nullable = orDefault(options.Null, !implicitlyRequired) && !d.primary && !d.column.AutoIncrement
}

func orDefault[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}
