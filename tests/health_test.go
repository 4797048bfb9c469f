package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// serveMetrics sets a bare port, and gives the address.
func serveMetrics(t *testing.T, p *harness.Pipeline) string {
	t.Helper()
	port, err := testserver.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	p.Config["metrics_address"] = port
	return fmt.Sprint("127.0.0.1:", port)
}

func get(t *testing.T, address, path string) (status int, body string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func metric(t *testing.T, address, series string) float64 {
	t.Helper()
	_, body := get(t, address, "/metrics")
	_, rest, _ := strings.Cut(body, "\n"+series+" ")
	value, err := strconv.ParseFloat(strings.SplitN(rest, "\n", 2)[0], 64)
	if err != nil {
		t.Fatalf("no %s in:\n%s", series, body)
	}
	return value
}

// awaitLag calls meanwhile until the lag is as wanted.
func awaitLag(t *testing.T, address string, isWanted func(seconds float64) bool, meanwhile func()) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !isWanted(metric(t, address, "tap_mysql_lag_seconds")); meanwhile() {
		if time.Now().After(deadline) {
			t.Fatalf("the lag stays at %v", metric(t, address, "tap_mysql_lag_seconds"))
		}
	}
}

func isBehind(seconds float64) bool   { return seconds > 4 }
func isCaughtUp(seconds float64) bool { return seconds < 3 }
func pauseBriefly()                   { time.Sleep(100 * time.Millisecond) }

func TestLagGrowsWhileTheReaderHasStopped(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string]int{"within the pipe": 1, "beyond it": 3000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := onMySQL84(t)
			address := serveMetrics(t, p)
			p.Config["state_interval_seconds"] = 3600
			tap := startFollowing(p)
			read := func() { tap.ReadFor(100 * time.Millisecond) }
			awaitLag(t, address, isCaughtUp, read)
			p.Exec("INSERT INTO orders (id, item) SELECT n + 10, 'new' FROM %s", harness.Numbers(rows))
			awaitLag(t, address, isBehind, pauseBriefly)
			tap.UntilRecords("orders", followedOrders+rows)
			awaitLag(t, address, isCaughtUp, read)

			if sent := metric(t, address, `tap_mysql_records_total{stream="`+p.Stream("orders")+`"}`); int(sent) != followedOrders+rows {
				t.Errorf("counted %v records", sent)
			}
			if status, body := get(t, address, "/healthz"); status != http.StatusOK {
				t.Errorf("/healthz gave %d %s", status, body)
			}
			_, served := get(t, address, "/metrics")
			for _, name := range regexp.MustCompile(`tap_mysql_\w+`).FindAll(readFile(t, filepath.Join(harness.Root(t), "packaging/prometheus-alerts.yml")), -1) {
				if !strings.Contains(served, "# TYPE "+string(name)+" ") {
					t.Errorf("an alert rule uses %s, which is not served", name)
				}
			}
			p.Command().AssertFailed(2, "metrics_address", "give a free port")
		})
	}
}

func TestLagUnderTheRunnerLastsUntilTheTargetConfirms(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	address, busy := serveMetrics(t, p), harness.WriteFile(t, "busy", "")
	p.Config["flush_interval_seconds"] = 0.2
	running := p.Runner(shell(`state=$(` + echoStates + ` | tail -n 1); echo read >&2; while [ -e ` + busy + ` ]; do sleep 0.1; done; printf '%s\n' "$state"`)...).Start("--follow")
	running.AwaitLog("\nread\n")
	awaitLag(t, address, isBehind, pauseBriefly)
	if err := os.Remove(busy); err != nil {
		t.Fatal(err)
	}
	awaitLag(t, address, isCaughtUp, pauseBriefly)
	running.Signal(syscall.SIGTERM)
	running.Wait().AssertSucceeded()
}

func decodeJSON[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

// The sample is what readers of format 1 rely on, apart from the wording.
func TestSummary(t *testing.T) {
	t.Parallel()
	p, path := onMySQL84(t), filepath.Join(t.TempDir(), "summary.json")
	for _, table := range []string{"emptied", "failing", "logged", "queried", "warned"} {
		p.Exec("CREATE TABLE %s (id INT PRIMARY KEY, flag BOOL); INSERT INTO %[1]s VALUES (1, 1), (2, 1)", table)
	}
	p.SetMethod(logBased)
	p.SetOption("failing", "on_truncate", "fail")
	p.SetOption("warned", "on_truncate", "warn")
	p.SetOption("queried", "replication_method", incremental)
	p.SetOption("queried", "replication_key", "id")
	p.Config["summary_path"] = path
	p.Run()
	p.Exec("TRUNCATE emptied; TRUNCATE failing; TRUNCATE warned; DELETE FROM logged WHERE id = 1; UPDATE logged SET flag = 5; INSERT INTO queried VALUES (3, 0)")
	p.TryRun().AssertFailed(1, "on_truncate is fail")
	timesAndSentences := regexp.MustCompile(`"\d{4}-[^"]*Z"|"\w[^"\n]* [^"\n]*"`)
	outline := func(path string) string {
		return timesAndSentences.ReplaceAllString(strings.ReplaceAll(string(readFile(t, path)), p.Database, "shop"), "TEXT")
	}
	if diff := cmp.Diff(outline("testdata/summary-1.json"), outline(path)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if b := p.Bookmark("emptied"); !strings.Contains(b.Text("last_copy_reason"), "was emptied") || b.Text("last_copy_at") == "" {
		t.Errorf("the bookmark is %v", b)
	}

	type summary struct{ Outcome, Error string }
	p.Config["password"] = "a wrong password"
	p.TryRun()
	if s := decodeJSON[summary](t, readFile(t, path)); s.Outcome != "failed" || !strings.Contains(s.Error, "password") {
		t.Errorf("after a failed login: %+v", s)
	}
	delete(p.Config, "password")
	p.SetOption("failing", "on_truncate", "recopy")
	p.Runner(shell("cat >/dev/null; exit 1")...).Start().Wait()
	if s := decodeJSON[summary](t, readFile(t, path)); s.Outcome != "failed" || !strings.Contains(s.Error, "the target failed") {
		t.Errorf("after a failed target: %+v", s)
	}
	r := p.Runner(shell(echoStates)...)
	p.Config["summary_path"] = r.StatePath
	r.Start().Wait().AssertFailed(2, "a file of its own")
	p.Config["summary_path"] = t.TempDir()
	p.TryRun().AssertFailed(2, "summary_path")
}

func TestStateShowJudgesAgeAndWarnings(t *testing.T) {
	t.Parallel()
	p := syncedThreeRows(t, testserver.Shared(t, testserver.MySQL84))
	p.Command("state", "show", "--strict", "--max-age", "1h").AssertSucceeded()
	p.EditState("t", harness.Bookmark{"synced_at": time.Now().Add(-30 * time.Hour).UTC().Format(time.RFC3339), "warnings": []string{"look"}})
	p.Command("state", "show").AssertSucceeded()
	p.Command("state", "show", "*-t", "--max-age=1d12h").AssertSucceeded()
	p.Command("state", "show", "--max-age", "1d").AssertFailed(3, p.Stream("t"), "1d6h ago")
	result := p.Command("state", "show", "*", "--strict", "--format", "json")
	result.AssertFailed(3, "standing warning: look")
	shown := decodeJSON[struct {
		Healthy bool
		Streams []struct {
			Stream, Method string
			Age            int    `json:"age_seconds"`
			Reason         string `json:"last_copy_reason"`
			Warnings       []string
		}
	}](t, result.Stdout)
	if s := shown.Streams[0]; shown.Healthy || s.Stream != p.Stream("t") || s.Method != logBased || s.Age/3600 != 30 || s.Reason == "" || s.Warnings[0] != "look" {
		t.Errorf("printed %s", result.Stdout)
	}
	for _, age := range []string{"15", "0s", "-1h", "1d-48h", "soon"} {
		p.Command("state", "show", "--max-age="+age).AssertFailed(2, "--max-age")
	}
	p.EditState("t", harness.Bookmark{"synced_at": nil})
	p.Command("state", "show", "--max-age", "9d").AssertFailed(3, "no time of a sync")
	p.State = harness.State{}
	p.Command("state", "show", "--max-age", "9d").AssertFailed(3, "nothing has been synced")
}

func TestCheckAsJSONSaysWhatTheTextDoes(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows + "; CREATE TABLE keyless (v INT)")
	type report struct {
		Ready              bool
		Error              string
		Warnings, Problems int
		Sections           []struct {
			Name     string
			Findings []struct{ Kind, Text string }
		}
	}
	text, got := string(p.Command("check").Stdout), decodeJSON[report](t, p.Command("check", "--format", "json").Stdout)
	var rebuilt string
	for _, section := range got.Sections {
		rebuilt += section.Name + "\n"
		for _, finding := range section.Findings {
			rebuilt += fmt.Sprintf("  %-8s %s\n", strings.ReplaceAll(finding.Kind, "_", " "), finding.Text)
		}
		rebuilt += "\n"
	}
	if !got.Ready || !strings.HasPrefix(text, rebuilt+fmt.Sprint("Ready to sync, with ", got.Warnings)) || !strings.Contains(rebuilt, "warning  no key") {
		t.Errorf("the text is\n%s\nand the JSON makes\n%s", text, rebuilt)
	}
	p.Config["password"] = "a wrong password"
	result := p.Command("check", "--format=json")
	result.AssertFailed(1, "password")
	if got := decodeJSON[report](t, result.Stdout); got.Ready || !strings.Contains(got.Error, "password") {
		t.Errorf("printed %s", result.Stdout)
	}
}

func TestRunWithNoChangesIsQuiet(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	for i := range 12 {
		p.Exec("CREATE TABLE t%d (id INT PRIMARY KEY)", i)
	}
	p.SetMethod(logBased)
	p.SetOption("t0", "replication_key", "id")
	p.Run()
	if log := p.Run().Stderr; strings.Count(log, "\n") > 2 || !strings.Contains(log, "no changes streams=12") {
		t.Errorf("logged:\n%s", log)
	}
	p.Run("--log-level=debug").AssertLogged("stream=" + p.Stream("t7"))

	// A record, a switch and a standing warning are each worth their lines.
	p.Exec("INSERT INTO t1 VALUES (1)")
	p.EditState("t0", harness.Bookmark{"replication_method": incremental})
	p.EditState("t2", harness.Bookmark{"warnings": []string{"look"}})
	p.Env = []string{"SINGER_SDK_LOG_CONFIG=" + harness.WriteFile(t, "logging.json", `{"formatters": {"a": {"()": "singer_sdk.logging.StructuredFormatter"}}}`)}
	p.Run().AssertLogged("no changes streams=9", "read the log from", "the method was LOG_BASED", "standing warning: look",
		`"stream_name":"`+p.Stream("t1")+`","message":"METRIC stream=`+p.Stream("t1")+`"`)
}
