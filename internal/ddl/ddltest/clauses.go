package ddltest

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// clauses gives those of a Trial's ALTER, in any order.
func (t *Trial) clauses() string {
	var clauses []string
	for len(clauses) == 0 || t.w.oneIn(2) {
		clauses = append(clauses, t.everydayClause())
	}
	if t.w.oneIn(2) {
		clauses = append(clauses[1:], t.riskyClauses()...)
	}
	all := strings.Join(t.w.shuffled(clauses), ", ")
	if t.w.oneIn(30) {
		all += " PARTITION BY HASH (" + Key + ") PARTITIONS 2"
	}
	return all
}

// everydayClause changes no value of the column that it names, but another may be computed from that one.
func (t *Trial) everydayClause() string {
	w := t.w
	column := w.anyColumn()
	name := table.Quote(column.Name)
	switch roll := w.random.IntN(10); {
	case roll < 2 && column.Generated && t.generated[column.Name] != formula{}:
		return "MODIFY " + name + " " + t.generated[column.Name].String() + " COMMENT 'restated'"
	case roll == 2:
		return "ALTER " + name + w.pick(" SET DEFAULT '1'", " SET DEFAULT 'paid'", " DROP DEFAULT")
	case roll == 3 && w.live.Column(Key).AutoIncrement:
		return "MODIFY " + Key + " BIGINT NOT NULL AUTO_INCREMENT"
	case roll == 4:
		return w.pick("ADD INDEX ("+name+")", "ADD INDEX ("+Sequence+")", "COMMENT 'x'", "AUTO_INCREMENT = 1000", "FORCE", "ENGINE=InnoDB",
			"ROW_FORMAT=DYNAMIC", "ALTER "+name+" SET INVISIBLE")
	default:
		return w.harmlessClause()
	}
}

func (t *Trial) riskyClauses() []string {
	w := t.w
	column, added := w.anyColumn(), w.freshName("c")
	name, own := table.Quote(column.Name), w.live.ColumnTypes[w.live.Find(column.Name)]
	switch roll := w.random.IntN(16); {
	case roll == 0:
		return []string{"ADD " + added + " INT" + w.place(), fmt.Sprintf(w.pick("ALTER %s SET DEFAULT 5", "MODIFY %s INT DEFAULT 5", "ALTER %s SET DEFAULT NULL"), added)}
	case roll == 1:
		return []string{"MODIFY " + Key + w.pick(" INT", " BIGINT") + " NOT NULL" + w.pick(" AUTO_INCREMENT", " AUTO_INCREMENT", "")}
	case roll == 2:
		return []string{"ADD " + added + " BIGINT UNSIGNED FIRST", w.pick("COMMENT ''", "ALTER "+generatedKey+" SET VISIBLE", "MODIFY "+Key+" INT NOT NULL FIRST")}
	case roll == 3:
		return []string{w.pick("ALGORITHM=COPY", "ENGINE=MyISAM", "ADD CHECK ("+Sequence+" > 0)", "ADD FULLTEXT ("+name+")", "ADD UNIQUE ("+Sequence+")")}
	case roll == 4:
		return []string{"CONVERT TO " + w.pick(encodings[:2]...)}
	case roll == 5:
		return []string{t.addGenerated()}
	case roll == 6:
		t.NeedsLog = true
		return t.reuseName(column)
	case column.Generated:
		return []string{"MODIFY " + name + " " + t.regenerate(column)}
	case roll < 11 && column.IsText():
		return []string{"MODIFY " + name + " " + own + " " + w.pick("COLLATE "+column.Charset+"_bin", "CHARSET utf8mb4", "CHARSET utf16")}
	case roll < 11 && column.IsInteger():
		return []string{"MODIFY " + name + " " + w.pick("INT(7) ZEROFILL", "INT UNSIGNED", "BIGINT")}
	case roll < 11 && column.HasLabels():
		extra := w.pick("'NEW'", "'PAID'", "0xE9", "x'C3A9'", "'first'")
		return []string{"MODIFY " + name + " " + strings.Replace(own, "(", "("+extra+", ", 1)}
	default:
		return []string{"MODIFY " + name + " " + w.withAttributes(w.relatedType(column)) + w.place()}
	}
}

// reuseName gives clauses in which one name means two columns.
func (t *Trial) reuseName(column *table.Column) []string {
	w := t.w
	other := w.anyColumn()
	a, b := table.Quote(column.Name), table.Quote(other.Name)
	aType, bType := w.live.ColumnTypes[w.live.Find(column.Name)], w.live.ColumnTypes[w.live.Find(other.Name)]
	choices := [][]string{
		{"DROP " + a, "ADD " + w.onMariaDB("IF NOT EXISTS ") + a + " " + aType},
		{"CHANGE " + a + " " + b + " " + aType, "CHANGE " + b + " " + a + " " + bType},
		{"CHANGE " + a + " " + w.freshName("c") + " " + aType, "ADD " + w.onMariaDB("IF NOT EXISTS ") + a + " " + aType},
		{"DROP " + a, "RENAME COLUMN " + b + " TO " + a},
	}
	return choices[w.random.IntN(len(choices))]
}

// formula is a generated column's definition.
type formula struct{ kind, expression, storage string }

func (f formula) String() string { return f.kind + " AS (" + f.expression + ") " + f.storage }

// sessionFormulas depend on the time zone or the sql_mode.
var sessionFormulas = []string{"DATE(%s)", "HOUR(%s)", "CONCAT(%s, '|')"}

func (t *Trial) addGenerated() string {
	name := t.w.freshName("g")
	t.generated[name] = t.newFormula(t.w.pick("VIRTUAL", "STORED"))
	return "ADD " + name + " " + t.generated[name].String()
}

func (t *Trial) newFormula(storage string) formula {
	w := t.w
	input := w.anyColumn()
	choices := []string{"CONCAT(%s, '|')", "LENGTH(%s)", "HEX(%s)", "%s IS NULL", "CONCAT(DEFAULT(%s))"}
	switch {
	case input.IsPointInTime():
		choices = append(choices[3:4], sessionFormulas...)
	case input.IsText():
		choices = append(choices, "%s = 'PLAIN'", "UPPER(LEFT(%s, 4))", "LOCATE('E', %s)", "CONCAT(%s, ' é')", "JSON_ARRAY(%s)")
	case input.HasLabels():
		choices = append(choices, "%s + 0", "%s + 0", "%s = 'NEW'")
	case input.IsInteger(), slices.Contains([]string{"decimal", "float", "double"}, input.Type):
		choices = append(choices, "%s / 3", "%s * 0.5 + 1", "COALESCE(%s, -1)", "JSON_ARRAY(%s)")
	case input.Type == "json":
		choices = append(choices[3:], "JSON_UNQUOTE(JSON_EXTRACT(%s, '$.a[0]'))")
	}
	// A copy of the table computes a stored column anew, with the same definition.
	t.NeedsLog = t.NeedsLog || storage == "STORED" && (input.Type == "timestamp" || input.Type == "char" || input.Generated)
	kind := w.pick("VARCHAR(60)", "VARCHAR(60)", "VARCHAR(60) CHARSET utf8mb4", "VARCHAR(3)")
	return formula{kind, fmt.Sprintf(w.pick(choices...), table.Quote(input.Name)), storage}
}

// regenerate gives a generated column another type or another expression, or makes it an ordinary one.
func (t *Trial) regenerate(column *table.Column) string {
	f := t.generated[column.Name]
	switch t.w.random.IntN(3) {
	case 0:
		f.kind = "VARCHAR(62)"
	case 1:
		f.expression = t.newFormula(f.storage).expression
	default:
		t.NeedsLog = true // An online schema change then leaves it empty.
		return f.kind
	}
	return f.String()
}
