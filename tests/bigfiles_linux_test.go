package tests

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/tests/harness"
)

// numbered joins so many items, each formatted with its number.
func numbered(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestHugeInputIsRefusedInLittleMemory(t *testing.T) {
	t.Parallel()
	if os.Getenv("TAP_TEST_RACE") != "" {
		t.Skip("the race detector alone takes more memory than the limit")
	}
	const mostKiB = 300 << 10
	config := harness.WriteFile(t, "config.json", onMySQL84(t).Settings())
	for _, c := range []struct {
		flag, before, item, after string
		megabytes                 int
		want                      string
	}{
		{"--config", `{"select": [`, `0,`, `0]}`, 20, "limit of 16 MiB"},
		{"--config", `{"select": [`, `0,`, `0]}`, 12, "limit of 250000"},
		{"--config", `{"select": "[`, `0,`, `0]"}`, 12, "limit of 500000 values"},
		{"--config", `{"filter_dbs": "`, `a,`, `a"}`, 12, "limit of 500000 values"},
		{"--catalog", `{"streams": [`, `{},`, `{}]}`, 4, "limit of 250000"},
		{"--state", `{"bookmarks": {"s": {"warnings": [`, `"",`, `""]}}}`, 20, "limit of 250000"},
		{"--state", ``, "{}\n", ``, 20, "tail -n 1"},
	} {
		file := harness.WriteFile(t, "huge.json", c.before+strings.Repeat(c.item, c.megabytes<<20/len(c.item))+c.after)
		// The limit is on what the process may write to, which the runtime's reservations are not.
		limited := "ulimit -d " + strconv.Itoa(mostKiB) + ` && exec "$@"`
		cmd := exec.Command("sh", "-c", limited, "sh", harness.Binary(t), "--config", config, c.flag, file)
		harness.Execute(t, cmd).AssertFailed(2, c.want)
	}
}

func TestLongListsGiveShortLogs(t *testing.T) {
	t.Parallel()
	const count, longestLog = 5000, 30_000
	p := onMySQL84(t)
	createOrders(p, 1)
	orders := `"` + p.Stream("orders")
	for config, want := range map[string]string{
		`{` + numbered(`"key_%d": 1`, count) + `}`:                                   "4900 more unknown keys",
		`{"select": [` + numbered(`"gone-%d"`, count) + `]}`:                         "4900 more patterns in select match no stream",
		`{"select": [` + numbered(orders+`.gone_%d"`, count) + `]}`:                  "4900 more patterns in select match no column",
		`{"streams": {` + numbered(`"gone-%d": {"where": "id"}`, count) + `}}`:       "4900 more keys under streams",
		`{"filter_dbs": [` + numbered(`"gone_%d"`, count) + `]}`:                     "4900 more databases",
		`{"select": [` + numbered(`[%d]`, count) + `]}`:                              "and 4990 more",
		`{"select": [` + numbered(`"gone-%d"`, count) + `,` + orders + `z"]}`:        "did you mean " + orders,
		`{"select": ["` + strings.Repeat("*x", 1<<19) + `"]}`:                        "matches no stream",
		`{"streams": {"` + strings.Repeat("x", 1<<20) + `": {"on_truncate": "no"}}}`: "must be one of",
	} {
		result := p.Command("--config", harness.WriteFile(t, "more.json", config))
		if !strings.Contains(result.Stderr, want) || len(result.Stderr) > longestLog {
			t.Errorf("%.60s: want %q in a short log, got %d bytes: %.300s", config, want, len(result.Stderr), result.LastLine())
		}
	}
}

func TestBookmarkWithMoreColumnsThanAnyTableIsRefused(t *testing.T) {
	t.Parallel()
	state := `{"bookmarks": {"s": {"definition": [["utf8mb4", "utf8mb4_bin"], ` + numbered(`["c%d", "int"]`, 50_000) + `]}}}`
	harness.Tap(t, []byte(state), "state", "show").AssertFailed(2, "definition is not as the tap wrote it")
}
