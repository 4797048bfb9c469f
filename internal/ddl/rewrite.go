package ddl

import (
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// typeSynonyms spells each type as Vitess and information_schema do. Longer phrases come first.
var typeSynonyms = []struct {
	name    string
	phrases []string
}{
	{"varchar", []string{"CHARACTER VARYING", "CHAR VARYING", "VARCHARACTER"}},
	{"char", []string{"CHARACTER"}},
	{"mediumblob", []string{"LONG VARBINARY"}},
	{"mediumtext", []string{"LONG VARCHAR", "LONG CHAR VARYING", "LONG CHARACTER VARYING", "LONG"}},
	{"tinyint(1)", []string{"BOOL", "BOOLEAN"}},
	{"tinyint", []string{"INT1"}},
	{"smallint", []string{"INT2"}},
	{"mediumint", []string{"INT3", "MIDDLEINT"}},
	{"int", []string{"INT4", "INTEGER"}},
	{"bigint", []string{"INT8"}},
	{"decimal", []string{"DEC", "FIXED", "NUMERIC"}},
	{"float", []string{"FLOAT4"}},
	{"double", []string{"DOUBLE PRECISION", "FLOAT8", "REAL"}},
	{"geometrycollection", []string{"GEOMCOLLECTION"}},
}

// attributeStarts are the words that end a DEFAULT, which MariaDB lets be any expression.
var attributeStarts = []string{
	"NOT NULL", "NULL", "ON UPDATE", "AUTO_INCREMENT", "UNIQUE", "PRIMARY", "KEY", "COMMENT", "COLLATE", "CHECK",
	"CONSTRAINT", "REFERENCES", "VISIBLE", "INVISIBLE", "COLUMN_FORMAT", "STORAGE", "SRID", "SERIAL", "DEFAULT",
	"COMPRESSED", "WITH", "WITHOUT", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE", "NOT SECONDARY",
}

// rewriter turns a column's definition into the dialect that Vitess reads. It takes out expressions, for which
// each server has its own functions, and syntax that Vitess lacks, and notes in the declaration what they meant.
type rewriter struct {
	*cursor
	*declaration
	context *Context
	out     []string
}

func (r *rewriter) rewrite() string {
	r.rewriteType()
	for !r.done() {
		if !r.dropAttribute() && !r.noteAttribute() {
			r.copyToken()
		}
	}
	return strings.Join(r.out, " ")
}

func (r *rewriter) emit(text string) { r.out = append(r.out, text) }

func (r *rewriter) rewriteType() {
	if r.accept("NATIONAL") || r.sees("NCHAR", "NVARCHAR") {
		r.text.charset = "utf8mb3"
	}
	switch {
	case r.accept("NVARCHAR", "NCHAR VARCHAR", "NCHAR VARYING"):
		r.emit("varchar")
	case r.accept("NCHAR"):
		r.emit("char")
	case r.accept("SERIAL"):
		r.emit("bigint auto_increment")
		r.column.Unsigned, r.unique = true, true
	case r.context.hasMode(modeRealAsFloat) && r.accept("REAL"):
		r.emit("float")
	case r.sees("ENUM (", "SET ("):
		r.noteLabels()
	case r.sees("UUID", "INET4", "INET6"):
		r.column.Type = strings.ToLower(r.take().value())
		r.emit("date") // Any type that takes no length can stand in.
	default:
		for _, synonym := range typeSynonyms {
			if r.accept(synonym.phrases...) {
				r.emit(synonym.name)
				return
			}
		}
	}
}

// dropAttribute takes an attribute that says nothing about values, if one comes next.
func (r *rewriter) dropAttribute() bool {
	switch {
	case r.accept("SIGNED", "GENERATED ALWAYS", "VIRTUAL", "VISIBLE",
		"NOT ENFORCED", "ENFORCED", "NOT SECONDARY", "WITH SYSTEM VERSIONING", "WITHOUT SYSTEM VERSIONING"):
	case r.accept("COMMENT", "COLUMN_FORMAT", "STORAGE", "SRID", "REF_SYSTEM_ID =", "COMPRESSED ="):
		r.take()
	case r.accept("COMPRESSED"):
	case r.accept("CONSTRAINT"):
		r.skipTo("CHECK", "REFERENCES")
	case r.accept("REFERENCES"):
		r.refers = true
		r.path()
		r.skipTo("CHECK")
	default:
		return false
	}
	return true
}

// noteAttribute takes an attribute that Vitess would refuse or forget, if one comes next.
func (r *rewriter) noteAttribute() bool {
	switch {
	case r.accept("UNSIGNED"):
		r.column.Unsigned = true
	case r.accept("ZEROFILL"):
		r.column.Unsigned, r.zerofill = true, true
	case r.accept("INVISIBLE"):
		r.column.Invisible = true
	case r.accept("STORED", "PERSISTENT"):
		r.column.Virtual = false
	case r.accept("UNIQUE KEY", "UNIQUE"):
		r.unique = true
	case r.accept("SERIAL DEFAULT VALUE"):
		r.unique = true
		r.emit("auto_increment")
	case r.accept("BYTE"):
		r.text.charset = binaryCharset
	case r.accept("CHARACTER SET", "CHAR SET", "CHARSET"):
		r.text.charset = optionValue(r.cursor)
	case r.accept("COLLATE"):
		r.text.collation = optionValue(r.cursor)
	case r.accept("DEFAULT"):
		r.noteDefault()
	case r.sees("AS ("):
		r.take()
		r.noteExpression(r.group())
	case r.accept("CHECK"):
		r.checked, r.document = true, checkedAsJSON(r.group())
	default:
		return false
	}
	return true
}

func (r *rewriter) noteDefault() {
	r.hasDefault = true
	r.fills, r.computesDefault = !seesNull(r.cursor), r.sees("(") || r.peek(1).is("(")
	var tokens []token
	r.walk(func(t token) { tokens = append(tokens, t) })
	r.literal = readLiteral(append(tokens, r.takeTo(attributeStarts...).ahead...))
}

func seesNull(c *cursor) bool { return c.sees("NULL", "( NULL )") }

func (r *rewriter) noteExpression(expression *cursor) {
	r.column.Generated, r.column.Virtual = true, true
	// Under these modes the same text has another meaning.
	isAmbiguous := slices.ContainsFunc(expression.ahead, func(t token) bool {
		return t.is("|") && r.context.hasMode(modePipesAsConcat) || t.is("NOT") && r.context.hasMode(modeHighNot)
	})
	if !isAmbiguous {
		r.digest = digest(expression.ahead)
	}
}

// copyToken passes a token on. What is left in quotes by now has no bearing on the column.
func (r *rewriter) copyToken() {
	switch next := r.take(); next.kind {
	case stringToken:
		r.emit("''")
	case nameToken:
		r.emit(table.Quote(next.value()))
	default:
		r.emit(next.value())
	}
}

// noteLabels takes the labels, since Vitess gives them back in a quoting that it cannot always undo.
func (r *rewriter) noteLabels() {
	r.emit(r.take().value())
	for _, item := range r.group().list() {
		label, ok := readLabel(item)
		if !ok {
			return // Vitess refuses the type without its list.
		}
		r.labels = append(r.labels, label)
	}
	r.emit("('')")
}
