package harness

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"gopkg.in/yaml.v3"

	"tap-mysql/internal/testserver"
)

// Meltano is a copy of the repository's Meltano project, with the pipeline's settings and one
// loader. Meltano keeps the state; the pipeline's own State and Destination take no part.
type Meltano struct {
	// Extras are laid over the extractor's definition: select, metadata and the like.
	Extras map[string]any

	t        testing.TB
	pipeline *Pipeline
	target   *Target
	dir      string
}

// Meltano returns a project that loads into TargetJSONL or TargetPostgres.
func (p *Pipeline) Meltano(target *Target) *Meltano {
	return &Meltano{Extras: map[string]any{}, t: p.t, pipeline: p, target: target, dir: p.t.TempDir()}
}

// Command runs meltano in the project, whatever its exit code.
func (m *Meltano) Command(args ...string) Result {
	m.t.Helper()
	return Execute(m.t, m.command(args...))
}

// Start begins a `meltano run` of the tap and the loader, which is stopped when the test ends.
func (m *Meltano) Start() {
	m.t.Helper()
	child, err := testserver.Spawn(m.command("run", "tap-mysql", m.loader()))
	check(m.t, err)
	m.t.Cleanup(func() {
		child.Signal(syscall.SIGTERM)
		<-child.Exited()
	})
}

func (m *Meltano) command(args ...string) *exec.Cmd {
	m.t.Helper()
	m.writeProject()
	cmd := exec.Command(filepath.Join(testserver.Tool(m.t, "meltano"), "meltano"), args...)
	cmd.Dir = m.dir
	cmd.Env = append(os.Environ(), "MELTANO_SEND_ANONYMOUS_USAGE_STATS=false", "MELTANO_CLI_DISABLE_VERSION_CHECK=true", "NO_COLOR=1")
	return cmd
}

// Run is a successful `meltano run` of the tap and the loader.
func (m *Meltano) Run(flags ...string) Result {
	m.t.Helper()
	result := m.Command(append(append([]string{"run"}, flags...), "tap-mysql", m.loader())...)
	result.AssertSucceeded()
	return result
}

// State is `meltano state get`, without Meltano's wrapper.
func (m *Meltano) State() State {
	m.t.Helper()
	result := m.Command("state", "get", m.StateID())
	result.AssertSucceeded()
	return child(ParseState(m.t, result.Stdout), "singer_state")
}

// SetState is `meltano state set`.
func (m *Meltano) SetState(state State) {
	m.t.Helper()
	file := WriteFile(m.t, "state.json", map[string]State{"singer_state": state})
	m.Command("state", "set", "--force", m.StateID(), "--input-file", file).AssertSucceeded()
}

// StateID returns the name under which Run keeps its state.
func (m *Meltano) StateID() string {
	m.t.Helper()
	return fmt.Sprintf("%s:tap-mysql-to-%s", m.readProject()["default_environment"], m.loader())
}

func (m *Meltano) loader() string { return filepath.Base(m.target.program) }

func (m *Meltano) readProject() map[string]any {
	m.t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(m.t), "meltano.yml"))
	check(m.t, err)
	var project map[string]any
	check(m.t, yaml.Unmarshal(text, &project))
	return project
}

// writeProject points the plugins at programs that are already installed.
func (m *Meltano) writeProject() {
	m.t.Helper()
	project := m.readProject()
	use := func(kind, name, executable string, config map[string]any) map[string]any {
		plugin := find(m.t, child(project, "plugins")[kind], "name", name)
		delete(plugin, "pip_url")
		plugin["executable"] = executable
		maps.Copy(child(plugin, "config"), config)
		return plugin
	}
	use("loaders", m.loader(), m.target.program, m.target.Config)
	maps.Copy(use("extractors", "tap-mysql", m.pipeline.binary(), m.pipeline.Settings()), m.Extras)
	text, err := yaml.Marshal(project)
	check(m.t, err)
	check(m.t, os.WriteFile(filepath.Join(m.dir, "meltano.yml"), text, 0o600))
}
