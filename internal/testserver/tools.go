package testserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Tool returns the bin directory of a scripts/install-tools name, installing it if need be.
func Tool(t testing.TB, name string) string {
	t.Helper()
	dir, err := installTool(name)
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "bin")
}

// RepositoryRoot returns the directory that holds go.mod.
func RepositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "go.mod")) {
		if dir == filepath.Dir(dir) {
			return "", errors.New("no go.mod above the working directory: run from inside the repository")
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

func toolsDir() (string, error) {
	if dir := os.Getenv("TAP_TOOLS_DIR"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".cache", "tap-mysql"), err
}

// installTool leaves locking to the script, which test processes and CI may run at the same time.
func installTool(name string) (string, error) {
	tools, err := toolsDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(tools, name)
	if exists(filepath.Join(dir, ".installed")) {
		return dir, nil
	}
	root, err := RepositoryRoot()
	if err != nil {
		return "", err
	}
	return dir, run(exec.Command(filepath.Join(root, "scripts", "install-tools"), name))
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
