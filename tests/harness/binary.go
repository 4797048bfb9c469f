// Package harness runs the built tap against real servers, and has the oracle judge all it prints.
//
//	p := harness.New(t, testserver.Shared(t, testserver.MySQL84))
//	p.Exec("CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (1), (2)")
//	p.SetMethod("LOG_BASED")
//	p.Run()
//	p.Exec("DELETE FROM orders WHERE id = 1")
//	p.Run().AssertSent("orders", 0, 1)
//	p.AssertEqualsSource("orders")
//
// With TAP_TEST_RACE set, the tap is built with the race detector. TAP_TEST_BINARY names one that is
// already built, such as a release.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"tap-mysql/internal/testserver"
)

var builds struct {
	sync.Mutex
	dir     string
	byFlags map[string]func() (string, error)
}

// Main runs a package's tests and cleans up after them. Call it from TestMain.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "tap-mysql-build-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	builds.dir, builds.byFlags = dir, map[string]func() (string, error){}
	testserver.Main(m)
}

// Binary returns the tap's path, building it once for each list of `go build` flags, such as
// -ldflags or -overlay.
func Binary(t testing.TB, flags ...string) string {
	t.Helper()
	if given := os.Getenv("TAP_TEST_BINARY"); given != "" && len(flags) == 0 {
		return given
	}
	builds.Lock()
	key := strings.Join(flags, "\x00")
	if builds.byFlags[key] == nil {
		builds.byFlags[key] = sync.OnceValues(func() (string, error) { return build(flags) })
	}
	once := builds.byFlags[key]
	builds.Unlock()
	path, err := once()
	check(t, err)
	return path
}

func build(flags []string) (string, error) {
	dir, err := os.MkdirTemp(builds.dir, "")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "tap-mysql")
	if os.Getenv("TAP_TEST_RACE") != "" {
		flags = append([]string{"-race"}, flags...)
	}
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags, []string{"tap-mysql/cmd/tap-mysql"})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the tap: %w\n%s", err, output)
	}
	return path, nil
}

// Root returns the repository's top directory.
func Root(t testing.TB) string {
	t.Helper()
	root, err := testserver.RepositoryRoot()
	check(t, err)
	return root
}

// OnEach runs a parallel subtest with a new pipeline on each flavor's shared server.
func OnEach(t *testing.T, flavors []testserver.Flavor, test func(t *testing.T, p *Pipeline)) {
	t.Helper()
	for _, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, testserver.Shared(t, flavor)))
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
