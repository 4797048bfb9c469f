package ddl_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/ddl/ddltest"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// Set DDL_MIGRATIONS for a longer history, and DDL_SEED for another.
func TestGeneratedHistoryIsTracked(t *testing.T) {
	migrations, seed := setting(t, "DDL_MIGRATIONS", 100), setting(t, "DDL_SEED", 1)
	for i, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			k := newTracker(t, flavor)
			name := table.Name{Database: k.database, Table: "orders"}
			workload, err := ddltest.Start(t.Context(), k.session, name, seed*10+uint64(i), k.observe)
			check(t, err)
			for range migrations {
				check(t, workload.Write(t.Context(), 4))
				k.readValues(k.tables[name])
				check(t, workload.Migrate(t.Context(), k.observe))
				k.checkPrintedForm(name)
			}
			k.report()
		})
	}
}

func setting(t *testing.T, variable string, otherwise uint64) uint64 {
	if os.Getenv(variable) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(variable), 10, 64)
	check(t, err)
	return n
}

func TestEverydayStatementsAreTracked(t *testing.T) { runScript(t, "everyday.sql") }

func TestServerRulesAreFollowed(t *testing.T) { runScript(t, "rules.sql") }

// runScript runs a file on every server. A statement that begins with "[mariadb]" or "[mysql]" is for those
// servers only, one with "[8+]" or "[9+]" for MySQL from that version on; "[new]" is for all but MySQL 5.7.
func runScript(t *testing.T, file string) {
	for _, flavor := range testserver.All {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			k := newTracker(t, flavor)
			check(t, k.session.Exec(t.Context(), "SET sql_mode = 'STRICT_TRANS_TABLES', explicit_defaults_for_timestamp = ON"))
			for _, statement := range readScript(t, file) {
				statement, applies := forServer(statement, k.session.Server())
				if !applies {
					continue
				}
				if err := k.session.Exec(t.Context(), statement); err != nil {
					t.Errorf("%s: %v", statement, err)
				} else if strings.HasPrefix(statement, "INSERT") {
					for _, live := range k.tables {
						k.readValues(live)
					}
				} else if !strings.HasPrefix(statement, "SET ") || strings.HasPrefix(statement, "SET STATEMENT") {
					k.observe(statement)
				}
			}
			k.report()
			if k.fallbacks > 0 {
				t.Error("every listed statement must be followed")
			}
		})
	}
}

func readScript(t testing.TB, file string) []string {
	text, err := os.ReadFile(filepath.Join("testdata", file))
	if err != nil {
		t.Fatal(err)
	}
	var statements []string
	var current strings.Builder
	for line := range strings.Lines(string(text)) {
		if current.Len() == 0 && (strings.HasPrefix(line, "--") || line == "\n") {
			continue
		}
		body, ends := strings.CutSuffix(line, ";\n")
		current.WriteString(body)
		if ends {
			statements = append(statements, current.String())
			current.Reset()
		}
	}
	return statements
}

func forServer(statement string, server source.Server) (string, bool) {
	for tag, applies := range map[string]bool{
		"[mariadb] ": server.MariaDB, "[mysql] ": !server.MariaDB, "[new] ": server.Major >= 8,
		"[8+] ": !server.MariaDB && server.Major >= 8, "[9+] ": !server.MariaDB && server.Major >= 9,
	} {
		if rest, tagged := strings.CutPrefix(statement, tag); tagged {
			return rest, applies
		}
	}
	return statement, true
}
