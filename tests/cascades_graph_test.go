package tests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// keyGraph is a random schema of tables that refer to each other. Values are few, so that random writes meet.
type keyGraph struct {
	random *rand.Rand
	tables []*graphTable
	// keys counts the foreign keys that have been named.
	keys int
}

type graphTable struct {
	database, name string
	columns        []graphColumn
	// key is the primary key. Other tables refer to it or to the unique column u.
	key        []graphColumn
	references []graphReference
	isSelected bool
	where      string
	omitted    []string
}

type graphColumn struct {
	name   string
	isText bool
}

type graphReference struct {
	name        string
	columns     []graphColumn
	parent      *graphTable
	referenced  []graphColumn
	mayBeNull   bool
	isInstalled bool
}

func (t *graphTable) String() string { return t.database + "." + t.name }

func (c graphColumn) definition() string {
	if c.isText {
		return c.name + " VARCHAR(8) CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci"
	}
	return c.name + " INT"
}

func columnList(columns []graphColumn) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.name
	}
	return strings.Join(names, ", ")
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// newKeyGraph spreads its tables over two databases, and selects most of the first.
func newKeyGraph(random *rand.Rand, database, other string) *keyGraph {
	g := &keyGraph{random: random}
	for n := range 4 + random.IntN(3) {
		t := &graphTable{database: database, name: fmt.Sprint("t", n), isSelected: random.IntN(4) > 0}
		if n < 3 && random.IntN(4) == 0 {
			t.database, t.isSelected = other, false
		}
		t.key = []graphColumn{{"id", random.IntN(3) == 0}}
		t.columns = []graphColumn{{name: "v"}, t.key[0], {name: "u"}}
		if n > 0 && random.IntN(3) == 0 {
			// The row's key holds its parent's.
			parent := g.tables[n-1-random.IntN(min(n, 2))]
			t.key = slices.Concat(g.refer(t, parent, parent.key, false), t.key)
		}
		g.tables = append(g.tables, t)
	}
	last := g.tables[len(g.tables)-1]
	last.isSelected = true
	for n, t := range g.tables {
		for range random.IntN(2) + min(n, 1) - len(t.references) {
			parent := g.tables[max(n-1-random.IntN(2), 0)]
			if random.IntN(4) == 0 {
				parent = oneOf(random, g.tables...) // It may be the table itself, or close a circle.
			}
			columns := g.refer(t, parent, oneOf(random, parent.key, parent.key, parent.key, []graphColumn{{name: "u"}}), true)
			switch random.IntN(8) {
			case 0:
				t.where = oneOf(random, "v < 7", columns[0].name+" IS NULL", columns[0].name+" IS NOT NULL", columns[0].name+" <> "+g.value(columns[0]))
			case 1:
				t.omitted = append(t.omitted, columns[0].name)
			}
		}
	}
	return g
}

func (g *keyGraph) refer(child, parent *graphTable, referenced []graphColumn, mayBeNull bool) (columns []graphColumn) {
	for _, column := range referenced {
		columns = append(columns, graphColumn{fmt.Sprint("c", len(child.columns)), column.isText})
		child.columns = append(child.columns, columns[len(columns)-1])
	}
	child.references = append(child.references, graphReference{columns: columns, parent: parent, referenced: referenced, mayBeNull: mayBeNull})
	return columns
}

func (g *keyGraph) create() (statements []string) {
	for _, t := range g.tables {
		var parts []string
		for _, column := range t.columns {
			parts = append(parts, column.definition())
		}
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s), UNIQUE (u))", t, strings.Join(parts, ", "), columnList(t.key)))
	}
	for _, t := range g.tables {
		for i := range t.references {
			statements = append(statements, g.toggle(t, &t.references[i]))
		}
	}
	return statements
}

// toggle adds a foreign key with new actions, or drops it. Rows need not obey a new one.
func (g *keyGraph) toggle(t *graphTable, r *graphReference) string {
	if r.isInstalled = !r.isInstalled; !r.isInstalled {
		return fmt.Sprintf("ALTER TABLE %s DROP FOREIGN KEY %s", t, r.name)
	}
	actions := []string{"CASCADE", "CASCADE", "CASCADE", "CASCADE", "RESTRICT"}
	if r.mayBeNull {
		actions = append(actions, "SET NULL", "SET NULL")
	}
	g.keys++
	r.name = fmt.Sprint("k", g.keys)
	return fmt.Sprintf("SET foreign_key_checks = 0; ALTER TABLE %s ADD CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s",
		t, r.name, columnList(r.columns), r.parent, columnList(r.referenced), oneOf(g.random, actions...), oneOf(g.random, actions...))
}

// changeKey adds or drops any one of the foreign keys.
func (g *keyGraph) changeKey() string {
	for {
		if t := oneOf(g.random, g.tables...); len(t.references) > 0 {
			return g.toggle(t, &t.references[g.random.IntN(len(t.references))])
		}
	}
}

// value spells text in ways that its collation takes for equal.
func (g *keyGraph) value(column graphColumn) string {
	n := g.random.IntN(14)
	if column.isText {
		return fmt.Sprintf("'%s%d%s'", oneOf(g.random, "ss", "SS", "ß"), n, oneOf(g.random, "", "", " "))
	}
	return fmt.Sprint(n)
}

// anyRow orders a table by chance, in a way that the seed fixes.
func (g *keyGraph) anyRow(t *graphTable) string {
	return fmt.Sprintf("ORDER BY MD5(CONCAT(%d, %s)) LIMIT 1", g.random.IntN(1000), columnList(t.key))
}

// pickParent sets a variable for each column of a reference, to the values of some parent, and gives their names.
func (g *keyGraph) pickParent(r *graphReference) (statements string, variables []string) {
	var values []string
	for i, column := range r.columns {
		variables, values = append(variables, "@"+column.name), append(values, r.referenced[i].name)
		if statements += "SET @" + column.name + " = NULL; "; column.isText && g.random.IntN(2) == 0 {
			values[i] = "UPPER(" + values[i] + ")"
		}
	}
	if !r.mayBeNull || g.random.IntN(8) > 0 {
		statements += fmt.Sprintf("SELECT %s INTO %s FROM %s %s; ", strings.Join(values, ", "), strings.Join(variables, ", "), r.parent, g.anyRow(r.parent))
	}
	return statements, variables
}

func (g *keyGraph) insert(t *graphTable, verb string) (statements string) {
	values := []string{g.value(t.columns[0]), g.value(t.columns[1]), fmt.Sprint(g.random.IntN(200))}
	for i := range t.references {
		pick, variables := g.pickParent(&t.references[i])
		statements, values = statements+pick, append(values, variables...)
	}
	return fmt.Sprintf("%s%s INTO %s (%s) VALUES (%s)", statements, verb, t, columnList(t.columns), strings.Join(values, ", "))
}

// write gives statements that the server may well refuse.
func (g *keyGraph) write() string {
	t := oneOf(g.random, g.tables...)
	switch n := g.random.IntN(100); {
	case n < 55:
		return g.insert(t, "INSERT")
	case n < 60:
		return g.insert(t, "REPLACE")
	case n < 67:
		return fmt.Sprintf("DELETE FROM %s %s", t, g.anyRow(t))
	case n < 78:
		return fmt.Sprintf("UPDATE %s SET id = %s %s", t, g.value(t.columns[1]), g.anyRow(t))
	case n < 83:
		return fmt.Sprintf("UPDATE %s SET u = %s %s", t, oneOf(g.random, "NULL", "u + 200", "u + 200"), g.anyRow(t))
	case n < 85:
		return fmt.Sprintf("SET foreign_key_checks = 0; DELETE FROM %s %s", t, g.anyRow(t))
	case n < 95 && len(t.references) > 0:
		r := &t.references[g.random.IntN(len(t.references))]
		pick, variables := g.pickParent(r)
		for i, column := range r.columns {
			variables[i] = column.name + " = " + variables[i]
		}
		return fmt.Sprintf("%sUPDATE %s SET %s %s", pick, t, strings.Join(variables, ", "), g.anyRow(t))
	}
	return fmt.Sprintf("UPDATE %s SET v = %s %s", t, g.value(t.columns[0]), g.anyRow(t))
}
