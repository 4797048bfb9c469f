package tests

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// TestGettingStarted does what docs/getting-started.md says, block by block. A text block is what the block before it
// must give: part of a command's output, or the whole result of a query.
func TestGettingStarted(t *testing.T) {
	t.Parallel()
	mysql, pg := testserver.Shared(t, testserver.MySQL84), testserver.SharedPostgres(t)
	page := strings.NewReplacer(
		"PIP_URL=/path/to/checkout", "PIP_URL="+wheelOfBuiltPrograms(t),
		"/path/to/checkout", harness.Root(t),
		"HOST=localhost", "HOST="+mysql.Host,
		"PORT=3306", fmt.Sprint("PORT=", mysql.Port),
		"postgres://loader:change-me@localhost/analytics", "'"+pg.URL()+"'",
		"shop", mysql.NewDatabase(t)+"_shop",
	).Replace(readText(t, filepath.Join(harness.Root(t), "docs", "getting-started.md")))

	project := t.TempDir()
	var (
		output   string
		matches  func(got, want string) bool
		compared int
	)
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		switch language, body := block[1], block[2]; {
		case language == "sh":
			output, matches = runWithMeltano(t, project, body), strings.Contains
		case strings.HasPrefix(body, "-- In MySQL\n"):
			mysql.Exec(t, body)
		case strings.HasPrefix(body, "-- In PostgreSQL\n"):
			output, matches = "", func(got, want string) bool { return got == want }
			for _, row := range pg.Rows(t, body) {
				output += strings.Join(row, " | ") + "\n"
			}
		case language == "text":
			if compared++; !matches(singleSpaced(output), singleSpaced(body)) {
				t.Fatalf("the page shows:\n%s\nbut the step gave:\n%s", body, output)
			}
		default:
			t.Fatalf("the test cannot run this block:\n%s", block[0])
		}
	}
	if compared == 0 {
		t.Fatal("the page shows no output")
	}
}

func runWithMeltano(t *testing.T, project, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = project
	cmd.Env = append(os.Environ(), "PATH="+testserver.Tool(t, "meltano")+string(os.PathListSeparator)+os.Getenv("PATH"),
		"MELTANO_SEND_ANONYMOUS_USAGE_STATS=false", "MELTANO_CLI_DISABLE_VERSION_CHECK=true", "NO_COLOR=1",
		// Meltano must pass on a fraction, which it has no kind of setting for, and an object.
		"TAP_MYSQL_STATE_INTERVAL_SECONDS=0.5", `TAP_MYSQL_STREAMS={"*-orders": {"on_truncate": "fail"}}`)
	result := harness.Execute(t, cmd)
	result.AssertSucceeded()
	if strings.Contains(result.Stderr, "config: ") || strings.Contains(result.Stderr, `"logger_name"`) {
		t.Errorf("the tap misread Meltano's config, or Meltano the tap's log:\n%s", result.Stderr)
	}
	return result.Stderr + string(result.Stdout)
}

// wheelOfBuiltPrograms spares Meltano two builds of the checkout, which TestInstallFromGitURL shows to work.
func wheelOfBuiltPrograms(t *testing.T) string {
	t.Helper()
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for name, content := range map[string]string{
		"built-0.data/scripts/tap-mysql": readText(t, harness.Binary(t)),
		"built-0.data/scripts/target-pg": readText(t, harness.LoaderBinary(t)),
		"built-0.dist-info/METADATA":     "Metadata-Version: 2.1\nName: built\nVersion: 0\n",
		"built-0.dist-info/WHEEL":        "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
		"built-0.dist-info/RECORD":       "",
	} {
		header := &zip.FileHeader{Name: name}
		header.SetMode(0o755)
		file, err := archive.CreateHeader(header)
		if err == nil {
			_, err = file.Write([]byte(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return harness.WriteFile(t, "built-0-py3-none-any.whl", wheel.Bytes())
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }
