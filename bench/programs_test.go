//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

const (
	fullTable   = "FULL_TABLE"
	incremental = "INCREMENTAL"
	logBased    = "LOG_BASED"
)

// settings are a config's keys.
type settings = map[string]any

// source is a server of its own with an empty orders table. It is MySQL 8.0, because pipelinewise-tap-mysql
// cannot read the log position of 8.4.
type source struct {
	*testserver.Server
	b *testing.B
}

func newSource(b *testing.B) source {
	b.Helper()
	server := testserver.Start(b, testserver.MySQL80, "--innodb-buffer-pool-size=4G", "--innodb-redo-log-capacity=1G")
	server.RunScript(b, "orders.sql")
	return source{server, b}
}

func (s source) exec(statements string) { s.Exec(s.b, "USE bench; "+statements) }

func (s source) fill(rows int) { s.exec(fmt.Sprintf("CALL fill(%d); ANALYZE TABLE orders", rows/1000)) }

func (s source) login() settings {
	return settings{"host": s.Host, "port": s.Port, "user": s.User, "password": s.Password, "filter_dbs": "bench"}
}

// tap syncs the streams that match a pattern, with the default settings but for those given.
func (s source) tap(pattern, method string, state []byte, more settings) command {
	config := s.login()
	config["select"], config["default_replication_method"] = []string{"bench-" + pattern}, method
	if pattern == "orders" {
		config["streams"] = settings{"bench-orders": settings{"replication_key": "updated_at"}}
	}
	maps.Copy(config, more)
	return s.singer(harness.Binary(s.b), state, "--config", harness.WriteFile(s.b, "config.json", config))
}

func (s source) singer(program string, state []byte, args ...string) command {
	if state != nil {
		args = append(args, "--state", harness.WriteFile(s.b, "state.json", state))
	}
	return func() *exec.Cmd { return exec.Command(program, args...) }
}

// bookmark gives the state of a LOG_BASED run that sends so many rows.
func (s source) bookmark(pattern string, rows int) []byte {
	_, printed := expectRows(s.b, s.tap(pattern, logBased, nil, nil), rows)
	return printed.state
}

func (s source) mysqldump(table string, flags ...string) command {
	program := filepath.Join(testserver.Tool(s.b, string(s.Flavor)), "mysqldump")
	args := append([]string{"--no-defaults", "-h", s.Host, "-P", strconv.Itoa(s.Port), "-u", s.User, "--password=" + s.Password,
		"--single-transaction", "--set-gtid-purged=OFF", "bench", table}, flags...)
	return func() *exec.Cmd { return exec.Command(program, args...) }
}

// pipelinewise syncs the orders table with pipelinewise-tap-mysql.
func (s source) pipelinewise(method string, state []byte) command {
	program := filepath.Join(testserver.Tool(s.b, "pipelinewise-tap-mysql"), "tap-mysql")
	config := harness.WriteFile(s.b, "config.json", s.login())
	discovered, err := exec.Command(program, "--config", config, "--discover").Output()
	s.check(err)
	var catalog struct {
		Streams []settings `json:"streams"`
	}
	s.check(json.Unmarshal(discovered, &catalog))
	for _, stream := range catalog.Streams {
		entries, _ := stream["metadata"].([]any)
		stream["metadata"] = append(entries, settings{"breadcrumb": []string{}, "metadata": settings{
			"selected": stream["table_name"] == "orders", "replication-method": method, "replication-key": "updated_at",
			"database-name": "bench", "is-view": false, "table-key-properties": []string{"id"},
		}})
	}
	return s.singer(program, state, "--config", config, "--catalog", harness.WriteFile(s.b, "catalog.json", catalog))
}

// debezium saves the log's present position, and gives a command that reads so many orders from there as JSON.
// It needs a JDK and Maven on PATH.
func (s source) debezium(rows int) command {
	dir := s.b.TempDir()
	s.run("mvn", "-q", "-f", "debezium/pom.xml", "dependency:copy-dependencies", "-DoutputDirectory="+dir)
	classPath := dir + string(os.PathListSeparator) + filepath.Join(dir, "*")
	s.run("javac", "-cp", classPath, "-d", dir, "debezium/ReadLog.java")
	properties := harness.WriteFile(s.b, "engine.properties", fmt.Sprintf(`name=bench
connector.class=io.debezium.connector.mysql.MySqlConnector
database.hostname=%s
database.port=%d
database.user=%s
database.password=%s
database.server.id=77
topic.prefix=bench
table.include.list=bench.orders
snapshot.mode=no_data
include.schema.changes=false
heartbeat.interval.ms=1000
converter.schemas.enable=false
offset.storage.file.filename=%[5]s/offsets
schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory
schema.history.internal.file.filename=%[5]s/history
`, s.Host, s.Port, s.User, s.Password, dir))
	s.run("java", "-cp", classPath, "ReadLog", properties, "0")
	return func() *exec.Cmd {
		return exec.Command("java", "-cp", classPath, "ReadLog", properties, strconv.Itoa(rows))
	}
}

// serverSeconds gives the CPU time that a command costs the server, as the mean of some runs.
func (s source) serverSeconds(c command) string {
	pid, err := os.ReadFile(s.Value(s.b, "SELECT @@pid_file"))
	s.check(err)
	used := func() float64 {
		const userField, ticksInSecond = 13, 100
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/stat")
		s.check(err)
		var user, system float64
		_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[userField:], " "), &user, &system)
		s.check(err)
		return (user + system) / ticksInSecond
	}
	before := used()
	timeInTurn(s.b, rounds, c)
	return fmt.Sprintf("%.2f", (used()-before)/rounds)
}

func (s source) run(program string, args ...string) {
	if printed, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		s.b.Fatalf("%s: %v\n%s", program, err, printed)
	}
}

func (s source) check(err error) {
	if err != nil {
		s.b.Fatal(err)
	}
}
