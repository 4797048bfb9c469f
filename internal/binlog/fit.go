package binlog

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"tap-mysql/internal/hosted"
	"tap-mysql/internal/table"
)

// Fit gives an error if anything that the map tells contradicts the definition. The map may end in more
// columns, which the server keeps hidden. Under the default metadata it has no names, so that a fit does
// not prove the definition right.
func (m *TableMap) Fit(definition *table.Definition) error {
	if m.unreadable != nil {
		return m.unreadable
	}
	details, err := m.details()
	if err != nil {
		return fmt.Errorf("the table map of %s: %w", m.Name, err)
	}
	count := len(definition.Columns)
	if count > 0 {
		count = definition.Place(count-1) + 1
	}
	if len(m.Columns) < count || !definition.IsOpen && !m.mayBeHidden(count, details) {
		return fmt.Errorf("the binary log has %d columns for %s, where %d were expected", len(m.Columns), m.Name, count)
	}
	for i := range definition.Columns {
		column, at := &definition.Columns[i], definition.Place(i)
		if difference := details[at].difference(column, m.Columns[at]); difference != "" {
			return fmt.Errorf("the binary log has %s for the column %s of %s", difference, column.Name, m.Name)
		}
	}
	return nil
}

// mayBeHidden reports whether the columns from the given one on could be those that the server appends:
// MariaDB for system versioning and for hashes of long unique keys, and MySQL for functional indexes,
// though only the first releases that had those log them. Alibaba's RDS appends a key to a table that has none.
func (m *TableMap) mayBeHidden(from int, details []detail) bool {
	for i := from; i < len(m.Columns); i++ {
		name, stored := details[i].name, m.Columns[i]
		switch {
		case name == "__#alibaba_rds_row_id#__",
			name == "" && m.log.service == hosted.Alibaba && i == len(m.Columns)-1 && stored.Type == mysql.MYSQL_TYPE_LONGLONG:
		case name != "":
			if !strings.HasPrefix(name, "!hidden!") && !strings.HasPrefix(name, "DB_ROW_HASH_") && name != "row_start" && name != "row_end" {
				return false
			}
		case m.log.server.MariaDB:
			if stored.Type != mysql.MYSQL_TYPE_LONGLONG && stored != periodType {
				return false
			}
		case !m.log.server.AtLeast(8, 0, 13) || m.log.server.AtLeast(8, 0, 19):
			return false
		}
	}
	return true
}

// detail is what a map's optional metadata tells of one column. What it does not tell is zero.
type detail struct {
	name             string
	signed, unsigned bool
	charset          string
	labels           [][]byte
}

// difference describes what the log has instead of the column, or is empty.
func (d *detail) difference(column *table.Column, stored table.Stored) string {
	switch {
	case d.name != "" && !table.SameName(d.name, column.Name):
		return "the name " + d.name
	case column.Type == "": // Only its name is known.
	case !slices.Contains(storedTypes(column), stored.Type):
		return fmt.Sprintf("another type (code %d) than %s", stored.Type, column.Type)
	case column.IsInteger() && column.Unsigned && d.signed:
		return "a signed type"
	case column.IsInteger() && !column.Unsigned && d.unsigned:
		return "an unsigned type"
	case d.charset != "" && column.Charset != "" && d.charset != column.Charset:
		return "the character set " + d.charset
	case d.charset != "" && d.charset != "binary" && (strings.HasSuffix(column.Type, "blob") || strings.HasSuffix(column.Type, "binary")):
		return "text"
	case d.labels != nil && column.Labels != nil && !slices.EqualFunc(d.labels, column.Labels, d.mayBeLabel):
		return "other labels"
	}
	return ""
}

// mayBeLabel compares a label in the column's character set with one in UTF-8, where that needs no
// conversion. information_schema shows a question mark for each character that it cannot hold.
func (d *detail) mayBeLabel(logged []byte, label string) bool {
	isASCII := !strings.ContainsFunc(label, func(r rune) bool { return r >= utf8.RuneSelf })
	sameBytes := strings.HasPrefix(d.charset, "utf8") || (isASCII && (strings.HasPrefix(d.charset, "latin") || d.charset == "ascii"))
	return !sameBytes || strings.Contains(label, "?") || string(logged) == label
}

// storedTypes gives the type codes under which the log may hold a column.
func storedTypes(column *table.Column) []byte {
	// MariaDB's own old format for fractions of a second has a size that the log does not tell.
	orOld := func(current, old byte) []byte {
		if column.Scale > 0 {
			return []byte{current}
		}
		return []byte{current, old}
	}
	switch column.Type {
	case "tinyint":
		return []byte{mysql.MYSQL_TYPE_TINY}
	case "smallint":
		return []byte{mysql.MYSQL_TYPE_SHORT}
	case "mediumint":
		return []byte{mysql.MYSQL_TYPE_INT24}
	case "int":
		return []byte{mysql.MYSQL_TYPE_LONG}
	case "bigint":
		return []byte{mysql.MYSQL_TYPE_LONGLONG}
	case "decimal":
		return []byte{mysql.MYSQL_TYPE_NEWDECIMAL}
	case "float":
		return []byte{mysql.MYSQL_TYPE_FLOAT}
	case "double":
		return []byte{mysql.MYSQL_TYPE_DOUBLE}
	case "bit":
		return []byte{mysql.MYSQL_TYPE_BIT}
	case "year":
		return []byte{mysql.MYSQL_TYPE_YEAR}
	case "date":
		return []byte{mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_NEWDATE}
	case "time":
		return orOld(mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIME)
	case "datetime":
		return orOld(mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_DATETIME)
	case "timestamp":
		return orOld(mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_TIMESTAMP)
	case "enum":
		return []byte{mysql.MYSQL_TYPE_ENUM}
	case "set":
		return []byte{mysql.MYSQL_TYPE_SET}
	case "char", "binary", "uuid", "inet4", "inet6":
		return []byte{mysql.MYSQL_TYPE_STRING}
	case "varchar", "varbinary":
		return []byte{mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_VAR_STRING, table.TypeVarcharCompressed}
	case "vector":
		return []byte{mysql.MYSQL_TYPE_VECTOR, mysql.MYSQL_TYPE_VARCHAR}
	case "json":
		return []byte{mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_BLOB, table.TypeBlobCompressed}
	}
	if strings.HasSuffix(column.Type, "text") || strings.HasSuffix(column.Type, "blob") {
		return []byte{mysql.MYSQL_TYPE_BLOB, table.TypeBlobCompressed}
	}
	return []byte{mysql.MYSQL_TYPE_GEOMETRY}
}

// details reads the optional metadata, each part of which has an entry for every column of certain types.
func (m *TableMap) details() ([]detail, error) {
	details := make([]detail, len(m.Columns))
	numbers, texts, enums, sets, labelled := m.classify(details)
	all := fields{rest: m.optional}
	for len(all.rest) > 0 {
		kind := byte(all.uint(1))
		f := &fields{rest: all.take(all.packed())}
		switch kind {
		case replication.TABLE_MAP_OPT_META_SIGNEDNESS:
			readSigns(f, numbers)
		case replication.TABLE_MAP_OPT_META_DEFAULT_CHARSET, replication.TABLE_MAP_OPT_META_COLUMN_CHARSET:
			m.readCharsets(f, texts, kind == replication.TABLE_MAP_OPT_META_DEFAULT_CHARSET)
		case replication.TABLE_MAP_OPT_META_ENUM_AND_SET_DEFAULT_CHARSET, replication.TABLE_MAP_OPT_META_ENUM_AND_SET_COLUMN_CHARSET:
			m.readCharsets(f, labelled, kind == replication.TABLE_MAP_OPT_META_ENUM_AND_SET_DEFAULT_CHARSET)
		case replication.TABLE_MAP_OPT_META_COLUMN_NAME:
			for i := range details {
				details[i].name = string(f.take(f.packed()))
			}
		case replication.TABLE_MAP_OPT_META_ENUM_STR_VALUE:
			readLabels(f, enums)
		case replication.TABLE_MAP_OPT_META_SET_STR_VALUE:
			readLabels(f, sets)
		}
	}
	return details, all.err()
}

func (m *TableMap) classify(details []detail) (numbers, texts, enums, sets, labelled []*detail) {
	for i, stored := range m.Columns {
		d := &details[i]
		switch stored.Type {
		case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG,
			mysql.MYSQL_TYPE_NEWDECIMAL, mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_YEAR:
			numbers = append(numbers, d)
		case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_VAR_STRING, mysql.MYSQL_TYPE_BLOB,
			mysql.MYSQL_TYPE_VECTOR, table.TypeBlobCompressed, table.TypeVarcharCompressed:
			texts = append(texts, d)
		case mysql.MYSQL_TYPE_GEOMETRY:
			if m.log.server.MariaDB {
				texts = append(texts, d)
			}
		case mysql.MYSQL_TYPE_ENUM:
			enums, labelled = append(enums, d), append(labelled, d)
		case mysql.MYSQL_TYPE_SET:
			sets, labelled = append(sets, d), append(labelled, d)
		}
	}
	return numbers, texts, enums, sets, labelled
}

func readSigns(f *fields, columns []*detail) {
	for i, d := range columns[:min(len(columns), 8*len(f.rest))] {
		d.unsigned = f.rest[i/8]&(0x80>>(i%8)) != 0
		d.signed = !d.unsigned
	}
}

// readCharsets reads a collation for each column, or else a default and the exceptions to it.
func (m *TableMap) readCharsets(f *fields, columns []*detail, byDefault bool) {
	next := func() string { return m.log.settings.collations[f.packed()].charset }
	if !byDefault {
		for _, d := range columns {
			d.charset = next()
		}
		return
	}
	usual := next()
	for _, d := range columns {
		d.charset = usual
	}
	for len(f.rest) > 0 {
		if at, charset := f.packed(), next(); at < uint64(len(columns)) {
			columns[at].charset = charset
		}
	}
}

func readLabels(f *fields, columns []*detail) {
	for _, d := range columns {
		for left := f.packed(); left > 0 && !f.short; left-- {
			d.labels = append(d.labels, f.take(f.packed()))
		}
	}
}
