package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// workspace is a folder outside the checkout in which to run installers.
type workspace struct {
	t   *testing.T
	dir string
	env []string
}

// compileOnce fills the build cache, so that parallel installers only link instead of each compiling everything.
var compileOnce sync.Once

// copyOfSources holds what a build needs, as it stands in the working tree.
func copyOfSources(t *testing.T) *workspace {
	// With the wheel's settings, Go's build cache serves every copy, whatever its folder.
	w := &workspace{t: t, dir: harness.Root(t), env: append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath -buildvcs=false")}
	compileOnce.Do(func() { w.run("go", "build", "./tap", "./internal/loader", "github.com/urfave/cli/v2") })
	target := t.TempDir()
	w.run("cp", "-R", "go.mod", "go.sum", "pyproject.toml", "packaging", "scripts",
		"cmd", "tap", "streams", "bookmarks", "catalog", "internal", target)
	w.dir = target
	return w
}

func (w *workspace) run(program string, args ...string) {
	w.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	harness.Execute(w.t, cmd).AssertSucceeded()
}

// pipInstall gives the tap's path in a new virtualenv.
func (w *workspace) pipInstall(requirement string) string {
	w.t.Helper()
	python, venv := filepath.Join(testserver.Tool(w.t, "python-3.11"), "python"), w.t.TempDir()
	w.run(python, "-m", "venv", "--without-pip", venv)
	w.run(python, "-m", "pip", "--python", filepath.Join(venv, "bin", "python"), "install", requirement)
	return filepath.Join(venv, "bin", "tap-mysql")
}

func assertSyncs(t *testing.T, binary string) {
	t.Helper()
	p := onMySQL84(t)
	createOrders(p, 2)
	p.Binary = binary
	p.Run().AssertSent("orders", 2, 0)
}

func TestInstallWithGo(t *testing.T) {
	t.Parallel()
	w, bin := copyOfSources(t), t.TempDir()
	w.env = append(w.env, "GOBIN="+bin)
	w.run("go", "install", "./cmd/tap-mysql")
	assertSyncs(t, filepath.Join(bin, "tap-mysql"))
}

func TestInstallFromDist(t *testing.T) {
	t.Parallel()
	w := copyOfSources(t)
	w.env = append(w.env, "PATH="+testserver.Tool(t, "python-3.11")+string(os.PathListSeparator)+os.Getenv("PATH"))
	w.run(filepath.Join(w.dir, "scripts", "dist"), runtime.GOOS+"/"+runtime.GOARCH)
	wheels, _ := filepath.Glob(filepath.Join(w.dir, "dist", "*-py3-none-*.whl"))
	if len(wheels) != 1 {
		t.Fatalf("wheels: %v", wheels)
	}
	installed, platform := w.pipInstall(wheels[0]), runtime.GOOS+"-"+runtime.GOARCH
	assertSyncs(t, installed)
	assertSyncs(t, filepath.Join(w.dir, "dist", "tap-mysql-"+platform))
	for _, loader := range []string{filepath.Join(filepath.Dir(installed), "target-pg"), filepath.Join(w.dir, "dist", "target-pg-"+platform)} {
		pg := testserver.SharedPostgres(t)
		messages := `{"type":"SCHEMA","stream":"t","schema":{"properties":{}}}` + "\n" + `{"type":"RECORD","stream":"t","record":{}}`
		w.run(loader, "--config", harness.WriteFile(t, "target.json", harness.TargetPG(t, pg).Config), "--input", harness.WriteFile(t, "messages", messages))
		if rows := pg.Value(t, "SELECT count(*) FROM loaded.t"); rows != "1" {
			t.Errorf("%s loaded %s rows", loader, rows)
		}
	}
}

func TestInstallFromGitURL(t *testing.T) {
	t.Parallel()
	w := copyOfSources(t)
	w.run("git", "init", "--quiet")
	w.run("git", "add", ".")
	w.run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false", "commit", "--quiet", "-m", "Copy")
	assertSyncs(t, w.pipInstall("git+file://"+w.dir))
}
