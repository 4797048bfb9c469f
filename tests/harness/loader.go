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

var buildLoader = sync.OnceValues(func() (string, error) {
	path := filepath.Join(builds.dir, "target-pg")
	args := []string{"build", "-buildvcs=false", "-o", path}
	if os.Getenv("TAP_TEST_RACE") != "" {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "tap-mysql/cmd/target-pg")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the loader: %w\n%s", err, output)
	}
	return path, nil
})

// LoaderBinary returns the path of target-pg, building it once.
func LoaderBinary(t testing.TB) string {
	t.Helper()
	path, err := buildLoader()
	check(t, err)
	return path
}

// TargetPG returns this repository's loader, set to load into TargetSchema.
func TargetPG(t testing.TB, pg *testserver.Postgres) *Target {
	t.Helper()
	return &Target{t: t, program: LoaderBinary(t), dir: t.TempDir(), Config: map[string]any{
		"host": pg.Host, "port": pg.Port, "user": pg.User, "password": pg.Password,
		"database": pg.Database, "default_target_schema": TargetSchema,
	}}
}

// Cmd returns the target's command, with its config as it is now.
func (target *Target) Cmd(args ...string) *exec.Cmd {
	target.t.Helper()
	cmd := exec.Command(target.program, append([]string{"--config", WriteFile(target.t, "target.json", target.Config)}, args...)...)
	cmd.Dir = target.dir
	return cmd
}
