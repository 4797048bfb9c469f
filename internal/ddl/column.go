package ddl

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// The TEXT and BLOB types in order of size, and the bytes that each holds.
var (
	textTypes      = []string{"tinytext", "text", "mediumtext", "longtext"}
	blobTypes      = []string{"tinyblob", "blob", "mediumblob", "longblob"}
	largeTypeBytes = []int64{1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1}
)

const maxVarcharBytes = 1<<16 - 1

// largeBytes gives the bytes that a TEXT or BLOB type holds, and 0 for any other type.
func largeBytes(typeName string) int64 {
	if at := max(slices.Index(textTypes, typeName), slices.Index(blobTypes, typeName)); at >= 0 {
		return largeTypeBytes[at]
	}
	return 0
}

// smallestHolding picks from textTypes or blobTypes.
func smallestHolding(types []string, bytes int64) string {
	at, _ := slices.BinarySearch(largeTypeBytes, bytes)
	return types[min(at, len(types)-1)]
}

func isBytes(c *table.Column) bool {
	return c.Type == "binary" || c.Type == "varbinary" || slices.Contains(blobTypes, c.Type)
}

// complete makes the column that the server would. forced is the target of a CONVERT TO in the same
// statement, if there is one.
func (d *declaration) complete(c *Context, inherited, forced encoding) (column table.Column, err error) {
	column = d.column
	if column.Type == "json" && c.MariaDB {
		column.Charset, column.Collation = "utf8mb4", "utf8mb4_bin"
		if forced.charset != "" {
			setEncoding(&column, forced)
		}
	}
	if column.IsText() || column.HasLabels() {
		own := c.resolve(d.text, inherited)
		if forced.charset != "" && own.charset != binaryCharset {
			own = forced
		}
		if own.charset == "" {
			return column, errNoDefaults
		}
		if d.size > 0 {
			column.Type = smallestHolding(textTypes, int64(d.size)*widestCharacter(own.charset))
		}
		setEncoding(&column, own)
		if column.Labels, err = d.storedLabels(c, own.charset); err != nil {
			return column, err
		}
	} else if d.size > 0 {
		column.Type = smallestHolding(blobTypes, int64(d.size))
	}
	promoteLongVarchar(&column)
	return column, nil
}

// setEncoding also turns text in the binary character set into the matching binary type.
func setEncoding(column *table.Column, to encoding) {
	column.Charset, column.Collation = to.charset, to.collation
	if to.charset == binaryCharset && !column.HasLabels() {
		column.Type = strings.NewReplacer("char", "binary", "text", "blob", "json", "longblob").Replace(column.Type)
		column.Charset, column.Collation = "", ""
	}
}

// promoteLongVarchar does what the server does, outside strict mode, to a VARCHAR that cannot be one.
func promoteLongVarchar(column *table.Column) {
	switch bytes := int64(column.Length) * widestCharacter(column.Charset); {
	case bytes <= maxVarcharBytes:
	case column.Type == "varchar":
		column.Type, column.Length = smallestHolding(textTypes, bytes), 0
	case column.Type == "varbinary":
		column.Type, column.Length = smallestHolding(blobTypes, bytes), 0
	}
}

// convert applies CONVERT TO, under which a TEXT type grows to hold as many characters as before.
func convert(column *table.Column, to encoding) error {
	if column.Charset == "" || column.Charset == binaryCharset {
		return nil
	}
	if column.HasLabels() && !labelsSurvive(column, to.charset) {
		return fmt.Errorf("CONVERT TO CHARACTER SET garbled the labels of column %s", column.Name)
	}
	if bytes := largeBytes(column.Type); bytes > 0 {
		column.Type = smallestHolding(textTypes, bytes/widestCharacter(column.Charset)*widestCharacter(to.charset))
	}
	setEncoding(column, to)
	promoteLongVarchar(column)
	return nil
}
