package ddl

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

const binaryCharset = "binary"

var errNoDefaults = errors.New("the default character set is not known")

// charsetClause is what a statement says of a character set. Any part may be missing, or be "default".
type charsetClause struct {
	charset, collation string
	// binary is the BINARY attribute, which asks for the character set's binary collation.
	binary bool
}

// encoding is a character set with one of its collations, both spelled as in a table.Column.
type encoding struct{ charset, collation string }

// resolve completes a clause from the encoding that applies where it says nothing.
func (c *Context) resolve(clause charsetClause, inherited encoding) encoding {
	charset, collation := table.ModernName(clause.charset), table.ModernName(clause.collation)
	if charset == "default" {
		charset = ""
	}
	// MariaDB lets a UCA 14 collation leave its character set to the context.
	partial := strings.HasPrefix(collation, "uca1400_")
	switch {
	case partial:
		charset = cmp.Or(charset, inherited.charset)
		return encoding{charset, charset + "_" + collation}
	case collation != "" && collation != "default":
		charset, _, _ = strings.Cut(collation, "_")
		return encoding{charset, collation}
	case charset == "" && collation == "" && !clause.binary:
		return inherited
	}
	charset = cmp.Or(charset, inherited.charset)
	if clause.binary && charset != binaryCharset {
		return encoding{charset, charset + "_bin"}
	}
	return encoding{charset, c.defaultCollation(charset)}
}

func (c *Context) defaultCollation(charset string) string {
	switch {
	case charset == "", charset == binaryCharset:
		return charset
	case charset == "utf8mb4" && c.UTF8MB4Collation != "":
		return c.UTF8MB4Collation
	case charset == "utf8mb4" && !c.MariaDB && c.version() >= 80000:
		return "utf8mb4_0900_ai_ci"
	case c.MariaDB && c.version() >= 110500 && isUnicode(charset) && charset != "utf16le":
		return charset + "_uca1400_ai_ci"
	}
	return charset + "_" + cmp.Or(defaultLanguages[charset], "general") + "_ci"
}

// defaultLanguages names the default collations that are not general_ci.
var defaultLanguages = map[string]string{
	"latin1": "swedish", "dec8": "swedish", "swe7": "swedish", "hp8": "english", "latin5": "turkish",
	"tis620": "thai", "euckr": "korean", "big5": "chinese", "gb2312": "chinese", "gbk": "chinese", "gb18030": "chinese",
	"ujis": "japanese", "sjis": "japanese", "cp932": "japanese", "eucjpms": "japanese",
}

// widestCharacter gives the most bytes that a character can take.
func widestCharacter(charset string) int64 {
	switch charset {
	case "utf8mb4", "utf16", "utf16le", "utf32", "gb18030":
		return 4
	case "utf8mb3", "ujis", "eucjpms":
		return 3
	case "ucs2", "big5", "sjis", "cp932", "euckr", "gb2312", "gbk":
		return 2
	default:
		return 1
	}
}

func isUnicode(charset string) bool {
	return slices.Contains([]string{"utf8mb3", "utf8mb4", "ucs2", "utf16", "utf16le", "utf32"}, charset)
}

func extendsASCII(charset string) bool {
	return !slices.Contains([]string{"ucs2", "utf16", "utf16le", "utf32", "swe7"}, charset)
}

// sameBytes reports whether all text in one character set has the same bytes in another.
func sameBytes(to, from string) bool {
	return to == from || to == "utf8mb4" && from == "utf8mb3" || from == "ascii" && extendsASCII(to)
}

// holdsAllOf reports whether every character of one character set exists in another.
func holdsAllOf(to, from string) bool {
	switch {
	case to == from:
		return true
	case to == binaryCharset || from == binaryCharset:
		return false
	case from == "ascii":
		return to != "swe7" && to != "sjis"
	default:
		// Only the sets with four-byte characters reach beyond the Basic Multilingual Plane.
		return isUnicode(to) && (widestCharacter(to) == 4 || widestCharacter(from) < 4)
	}
}
