package binlog

import (
	"slices"
	"testing"

	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

// mapAndDefinition writes a row to t, and gives the log's description of it beside the server's.
func (f *fixture) mapAndDefinition(insert string) (*TableMap, *table.Definition, Image) {
	f.Helper()
	r := f.scan(f.observe())
	defer r.Close()
	f.exec("%s", insert)
	var m *TableMap
	var row Image
	f.each(r, func(event *Event) {
		f.eachRow(event, func(_, after *Image) {
			m, row = event.Rows.Map, Image{}
			for _, cell := range after.Cells {
				row.Cells = append(row.Cells, slices.Clone(cell))
			}
		})
	})
	conn, err := f.dialer.Dial(f.ctx)
	f.check(err)
	defer conn.Close()
	tables, err := conn.Describe(f.ctx, []table.Name{m.Name})
	f.check(err)
	return m, &tables[m.Name].Definition, row
}

func (f *fixture) setMetadata(extent string) {
	was := f.server.Value(f, "SELECT @@binlog_row_metadata")
	f.exec("SET GLOBAL binlog_row_metadata = %s", extent)
	f.Cleanup(func() { f.exec("SET GLOBAL binlog_row_metadata = %s", was) })
}

func TestEveryTypeIsCutAndFits(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		own := map[testserver.Flavor]string{
			testserver.MySQL96: "vec VECTOR(2),",
			testserver.MariaDB: "u UUID, ip INET6, ip4 INET4, vz VARCHAR(255) CHARSET latin1 COMPRESSED DEFAULT 'z', tz TEXT COMPRESSED DEFAULT 'z',",
		}[f.server.Flavor]
		f.exec(`DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, y YEAR DEFAULT 2024, bits BIT(11) DEFAULT 5, a TINYINT UNSIGNED DEFAULT 1,
			b SMALLINT DEFAULT 1, d DECIMAL(30, 11) DEFAULT 1.5, c MEDIUMINT UNSIGNED DEFAULT 1, fl FLOAT DEFAULT 1, db DOUBLE DEFAULT 1,
			big BIGINT UNSIGNED DEFAULT 1, day DATE DEFAULT '2024-01-02', tm TIME(3) DEFAULT '1:00', dt DATETIME(6) DEFAULT NOW(6),
			ts TIMESTAMP(1) DEFAULT NOW(1), g POINT, j JSON, %s wide CHAR(255) DEFAULT 'w', bin BINARY(3) DEFAULT 'b',
			l VARCHAR(9) CHARSET latin1 DEFAULT 'l', e ENUM('a', 'é', '😀') DEFAULT 'a', s SET('x', 'é') CHARSET latin1 DEFAULT 'x',
			tiny TINYBLOB, medium MEDIUMTEXT CHARSET utf8, last VARCHAR(300) DEFAULT 'end')`, own)
		const insert = "REPLACE INTO t (id, g, j, tiny, medium) VALUES (1, POINT(1, 2), JSON_ARRAY(RAND()), '', 'm')"
		m, definition, row := f.mapAndDefinition(insert)
		f.check(m.Fit(definition))
		f.equal("the last cells", row.Cells[len(row.Cells)-3:], [][]byte{{}, []byte("m"), []byte("end")})
		f.equal("a long CHAR", m.Columns[definition.Find("wide")].Length, 1020)

		edits := map[string]func(*table.Column){"b": func(c *table.Column) { c.Type = "int" }}
		if f.server.Flavor != testserver.MySQL57 {
			f.setMetadata("FULL")
			m, _, _ = f.mapAndDefinition(insert)
			f.check(m.Fit(definition))
			edits["a"] = func(c *table.Column) { c.Name = "renamed" }
			edits["big"] = func(c *table.Column) { c.Unsigned = false }
			edits["id"] = func(c *table.Column) { c.Unsigned = true }
			edits["l"] = func(c *table.Column) { c.Charset = "utf8mb4" }
			edits["e"] = func(c *table.Column) { c.Labels = []string{"é", "a", "?"} }
			edits["s"] = func(c *table.Column) { c.Labels = []string{"x"} }
			if m.Fit(&table.Definition{Columns: definition.Columns[:len(definition.Columns)-1]}) == nil {
				f.Error("a definition without the last column fits")
			}
		}
		for name, edit := range edits {
			wrong := &table.Definition{Columns: slices.Clone(definition.Columns)}
			if edit(wrong.Column(name)); m.Fit(wrong) == nil {
				f.Errorf("a definition with another %s fits", name)
			}
		}
		if m.Fit(&table.Definition{Columns: append(definition.Columns, table.Column{Name: "more", Type: "int"})}) == nil {
			f.Error("a definition with a column more fits")
		}
	})
}

func TestHiddenColumnsFit(t *testing.T) {
	onShared(t, testserver.All[1:], func(f *fixture) {
		hidden := `ADD INDEX ((id + 1)), ADD INDEX ((CAST(j AS CHAR(9) ARRAY))), ADD INDEX ((CAST(j AS DECIMAL(5, 2) ARRAY))),
			ADD INDEX ((CAST(j->'$.no' AS DATETIME ARRAY)))`
		if f.isMariaDB() {
			hidden = "ADD SYSTEM VERSIONING, ADD UNIQUE (v)"
		}
		f.exec("ALTER TABLE t ADD j JSON; ALTER TABLE t %s", hidden)
		for i, extent := range []string{"MINIMAL", "FULL"} {
			f.setMetadata(extent)
			m, definition, row := f.mapAndDefinition("INSERT INTO t VALUES (" + string(rune('1'+i)) + ", UUID(), '[\"1\"]')")
			f.check(m.Fit(definition))
			f.equal("the id", id(&row), i+1)
			if !f.isMariaDB() && m.Fit(&table.Definition{Columns: definition.Columns[:2]}) == nil {
				f.Error("a column that is not hidden passes for one")
			}
		}
	})
}
