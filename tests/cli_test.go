package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"tap-mysql/tests/harness"
)

func assertPrinted(t *testing.T, result harness.Result, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !bytes.Contains(result.Stdout, []byte(phrase)) {
			t.Errorf("stdout lacks %q:\n%s", phrase, result.Stdout)
		}
	}
}

func TestAboutVersionAndHelp(t *testing.T) {
	t.Parallel()
	var about struct {
		Version  string
		Settings struct {
			Properties map[string]struct{ Secret bool }
		}
	}
	if err := json.Unmarshal(harness.Tap(t, nil, "--about", "--format=json").Stdout, &about); err != nil {
		t.Fatal(err)
	}
	if about.Version == "" || !about.Settings.Properties["password"].Secret {
		t.Errorf("--about gave %+v", about)
	}
	for args, want := range map[string]string{
		"--version":                 about.Version,
		"--about --format markdown": "| `ssh_tunnel.host_key` |",
		"--help":                    "Exit codes",
		"state switch --help":       "[STREAM_GLOB] METHOD",
	} {
		result := harness.Tap(t, nil, strings.Fields(args)...)
		result.AssertSucceeded()
		assertPrinted(t, result, want)
	}
}

func TestBadCommandLines(t *testing.T) {
	t.Parallel()
	state := harness.WriteFile(t, "state.json", `{"bookmarks": {"shop-orders": {"version": 1}}}`)
	config := func(text string) string { return harness.WriteFile(t, "config.json", text) }
	for want, args := range map[string][]string{
		"pass --config FILE":               {},
		`did you mean "--config"?`:         {"--confg", "x"},
		`did you mean "--catalog"?`:        {"check", "--catalgo", "x"},
		`did you mean "check"?`:            {"chekc"},
		"--state has no value":             {"--state", "", "--config", "x"},
		"--config has no value":            {"--config", "--discover"},
		"check the path":                   {"-c", filepath.Join(t.TempDir(), "absent,1.json")},
		"directory":                        {"-c", t.TempDir()},
		"not JSON text":                    {"--config", `{"password": "hunter2"}`},
		"unexpected argument":              {"mysql://me:hunter2@db"},
		"use json or markdown":             {"--about", "--format", "xml"},
		"only to --about, check":           {"--format", "json"},
		"is a flag of verify":              {"--repair", "verify"},
		`"resync" stands twice`:            {"state", "show", "-s", config(`{"bookmarks": {"a": {"resync": true, "resync": false}}}`)},
		"use debug, info":                  {"--about", "--log-level", "loud"},
		"does not hold a JSON object":      {"-c", config("")},
		"host is missing":                  {"-c", config(`{"user": "me"}`)},
		"line 2, column 24":                {"-c", config("{\r\n  \"password\": \"hunter2\",\r\n}")},
		"nested deeper than the limit":     {"-c", config(strings.Repeat("[", 1<<20))},
		"add show, switch, resync":         {"state"},
		`did you mean "switch"?`:           {"state", "swich"},
		"wrong number of arguments":        {"state", "switch", "-s", state},
		"is not a replication method":      {"state", "switch", "-s", state, "shop-orders"},
		`did you mean "shop-orders"?`:      {"state", "resync", "shop-order", "-s", state},
		"the state holds no bookmarks":     {"state", "resync"},
		"larger than the limit of 256 MiB": {"state", "show", "-s", sparseFile(t, 1<<30)},
	} {
		result := harness.Tap(t, nil, args...)
		result.AssertFailed(2, want)
		if len(result.Stdout) > 0 || strings.Count(result.Stderr, "\n") != 1 || strings.Contains(result.Stderr, "hunter2") {
			t.Errorf("%q: want one line and no secret; got stdout %q, stderr %q", args, result.Stdout, result.Stderr)
		}
	}
}

func sparseFile(t *testing.T, size int64) string {
	path := harness.WriteFile(t, "sparse.json", "")
	if err := os.Truncate(path, size); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDiscoverWinsOverCatalogAndState(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 1)
	broken := harness.WriteFile(t, "broken.json", "{")
	result := p.Command("--catalog", broken, "-s", broken, "-d")
	result.AssertSucceeded()
	assertPrinted(t, result, fmt.Sprintf("\n      \"tap_stream_id\": %q,\n", p.Stream("orders")))
}

func TestConfigFromFilesAndEnvironment(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 2)
	p.Config["user"], p.Config["paralelism"] = "nobody", 1
	p.Env = []string{"TAP_MYSQL_USER=" + p.Server.User, "TAP_MYSQL_DEFAULT_REPLICATION_METHOD=log_based"}
	run := p.Run("-c", "ENV", "--config", harness.WriteFile(t, "more.json", `{"activate_version": "false"}`))
	run.AssertLogged(`WARNING config: unknown key "paralelism" is ignored; did you mean "parallelism"?`)
	if method := p.Bookmark("orders").Text("replication_method"); method != logBased || run.Counts("orders").Activations > 0 {
		t.Errorf("method %s, counts %+v", method, run.Counts("orders"))
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(string) (string, error){
		"Notepad":    unicode.UTF8BOM.NewEncoder().String,
		"PowerShell": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
	} {
		t.Run(name, func(t *testing.T) {
			p := onMySQL84(t)
			createOrders(p, 3)
			file := func(content any) string {
				text, err := json.MarshalIndent(content, "", "\t")
				if err != nil {
					t.Fatal(err)
				}
				saved, err := save(strings.ReplaceAll(string(text)+"\n", "\n", "\r\n"))
				if err != nil {
					t.Fatal(err)
				}
				return harness.WriteFile(t, "saved.json", saved)
			}
			p.Config["port"] = fmt.Sprint(p.Server.Port)
			p.Select("orders", "log_based", "")
			p.Run("--state", harness.WriteFile(t, "empty.json", "")).AssertSent("orders", 3, 0)

			p.Exec("DELETE FROM orders WHERE id = 1")
			p.EditState("orders", harness.Bookmark{"log_pos": p.Bookmark("orders").Text("log_pos"), "replication_method": "log_based"})
			p.Run("-c", file(p.Settings()), "--catalog", file(p.Catalog), "-s", file(p.State)).AssertSent("orders", 0, 1)
			p.AssertEqualsSource("orders")
		})
	}
}

func TestMistypedStreamName(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 1)
	p.SetOption("odrers", "where", "id > 1")
	p.TryRun().AssertFailed(2, fmt.Sprintf("did you mean %q?", p.Stream("orders")))
}

func TestStateCommands(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 3)
	p.Run()
	edit := func(args ...string) {
		wrapped, err := json.Marshal(map[string]harness.State{"singer_state": p.State})
		if err != nil {
			t.Fatal(err)
		}
		result := harness.Tap(t, wrapped, args...)
		result.AssertSucceeded()
		inner, kept := harness.ParseState(t, result.Stdout)["singer_state"].(map[string]any)
		if !kept {
			t.Fatalf("the wrapper is gone:\n%s", result.Stdout)
		}
		p.State = inner
	}

	edit("state", "switch", "*-orders", "log_based")
	p.Exec("DELETE FROM orders WHERE id = 1")
	p.Run().AssertSent("orders", 0, 1)
	assertPrinted(t, p.Command("state", "show"), "STREAM", p.Stream("orders"), logBased, p.Bookmark("orders").Text("log_file"))

	edit("state", "resync", "--state", "-")
	p.Run().AssertSent("orders", 2, 0)
	p.AssertEqualsSource("orders")
}

func TestLogLines(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 2)
	p.Run().AssertLogged(`INFO METRIC: {"type":"counter","metric":"record_count","value":2,`)
	if log := p.Run("--log-level", "error").Stderr; log != "" {
		t.Errorf("logged %s", log)
	}

	p.Env = []string{"SINGER_SDK_LOG_CONFIG=" + harness.WriteFile(t, "logging.json",
		`{"root": {"level": "INFO"}, "formatters": {"f": {"()": "singer_sdk.logging.StructuredFormatter"}}}`)}
	p.Config["colour"], p.Config["password"] = "red", "not-the-password"
	run := p.TryRun()
	run.AssertLogged(`{"level":"warning",`)
	run.AssertFailed(1, "Access denied")
	if !strings.HasPrefix(run.LastLine(), "ERROR ") {
		t.Errorf("the line that Meltano quotes is not plain text: %s", run.LastLine())
	}
}

func TestStoppingWhileStdoutIsBlocked(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, args ...string) *harness.Process {
		t.Parallel()
		p := onMySQL84(t)
		createOrders(p, 20_000)
		p.SetMethod(logBased)
		process := p.Start(args...)
		process.UntilRecords("orders", 1)
		return process
	}
	t.Run("sync", func(t *testing.T) {
		process := start(t)
		process.Signal(os.Interrupt)
		process.AwaitExit()
		process.Wait().AssertFailed(1, "stopped by a signal")
	})
	t.Run("follow", func(t *testing.T) {
		process := start(t, "--follow")
		process.Signal(syscall.SIGTERM)
		process.AwaitExit()
		process.CloseStdout() // A full pipe ends inside a line.
		run := process.Wait()
		run.AssertSucceeded()
		run.AssertLogged("may be cut short")
	})
	t.Run("closed pipe", func(t *testing.T) {
		process := start(t)
		process.CloseStdout()
		process.Wait().AssertFailed(1, "stdout was closed")
	})
}

func TestMistypedTableInTheCatalog(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 1)
	catalog := harness.WriteFile(t, "catalog.json", fmt.Sprintf(
		`{"streams": [{"selected": true, "database_name": %q, "table_name": "odrers"}]}`, p.Database))
	assertPrinted(t, p.Command("check", "--catalog", catalog), `will be skipped; did you mean "orders"?`)
}

func TestMistypedTableInACatalogGetsTheNearestName(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec("CREATE TABLE ordres (id INT PRIMARY KEY)")
	p.Select("ordres", fullTable, "")
	p.Exec("RENAME TABLE ordres TO orders")
	p.Run().AssertLogged("skipped", `did you mean "orders"`)
}
