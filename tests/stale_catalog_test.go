package tests

import (
	"strings"
	"testing"

	"tap-mysql/tests/harness"
)

func TestCatalogThatLacksATableOrWasEdited(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows + "; CREATE TABLE unselected (id INT PRIMARY KEY)")
	assertQuiet := func() {
		t.Helper()
		if log := p.Run().Stderr; strings.Contains(log, "WARNING") {
			t.Errorf("logged:\n%s", log)
		}
	}
	p.Exec("ALTER TABLE t ADD (a BOOL, b BIT(1), c BIT(9), d DATE, e DECIMAL(5,2), f JSON, g ENUM('x'), h POINT, i BLOB, j TIME, k TINYINT UNSIGNED)")
	p.Select("t", fullTable, "")
	p.Config["decimal_as_string"] = true
	assertQuiet()

	p.Exec("CREATE TABLE later (id INT PRIMARY KEY); CREATE TABLE _t_gho LIKE t")
	properties := p.Catalog["streams"].([]any)[0].(map[string]any)["schema"].(map[string]any)["properties"].(map[string]any)
	properties["id"].(map[string]any)["format"] = "uuid"
	// This is what Meltano makes of a schema rule.
	properties["v"] = map[string]any{"type": []string{"null", "integer"}, "maximum": 9}
	for _, result := range []harness.Result{p.Run().Result, p.Command("check")} {
		result.AssertLogged("does not list "+p.Database+".later, and", "--refresh-catalog", "schema of "+p.Stream("t")+".id, "+p.Stream("t")+".v has been edited")
	}

	p.SetOption("t", "columns", map[string]any{"v": map[string]any{"as": "string"}})
	p.State = nil
	p.Discover()
	p.Select("t", fullTable, "")
	p.Select("later", fullTable, "")
	assertQuiet()
	p.AssertEqualsSource("later")
}
