package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"tap-mysql/internal/testserver"
)

// releaseCommit is release 0.1.0, whose states, flags and messages every later one must honour.
const releaseCommit = "d6b3b30d99c1e38fe5e5bd362f7dde85e027abd6"

// ReleaseBinary returns the path of release 0.1.0, for Pipeline.Binary. It is built from git's history, once in a
// process. The test is skipped where that history is absent, as in a shallow clone or a source archive.
func ReleaseBinary(t testing.TB) string {
	t.Helper()
	if err := exec.Command("git", "-C", Root(t), "cat-file", "-e", releaseCommit+"^{commit}").Run(); err != nil {
		t.Skipf("git cannot show commit %.7s, from which the release is built: %v", releaseCommit, err)
	}
	path, err := buildRelease()
	check(t, err)
	return path
}

var buildRelease = sync.OnceValues(func() (string, error) {
	root, err := testserver.RepositoryRoot()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(builds.dir, "release-")
	if err != nil {
		return "", err
	}
	archive, binary := filepath.Join(dir, "source.tar"), filepath.Join(dir, "tap-mysql")
	for _, step := range [][]string{
		{"git", "-C", root, "archive", "--output", archive, releaseCommit},
		{"tar", "-x", "-f", archive, "-C", dir},
		{"go", "-C", dir, "build", "-buildvcs=false", "-o", binary, "./cmd/tap-mysql"},
	} {
		if output, err := exec.Command(step[0], step[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("building the release: %q: %w\n%s", step, err, output)
		}
	}
	return binary, nil
})
