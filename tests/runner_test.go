package tests

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tap-mysql/tests/harness"
)

// echoStates is the least that a Singer target does.
const echoStates = `sed -n 's/^{"type":"STATE","value":\(.*\)}$/\1/p'`

func shell(script string) []string { return []string{"sh", "-c", script} }

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestRunnerKeepsTheStateFile(t *testing.T) {
	t.Parallel()
	p, target := onMySQL84(t), harness.TargetJSONL(t)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	r := p.Runner(target.Cmd().Args...)
	r.Run().AssertLogged("this is a first run")

	// A link, Meltano's wrapper, the file's mode and what other jobs keep in the state all stay.
	p.State["former_columns"], p.State["mine"] = [][]string{{"a-b", "c"}}, "é<"
	p.State["bookmarks"].(map[string]any)["other"] = map[string]any{"price": 1.5}
	linked := harness.WriteFile(t, "linked.json", map[string]any{"singer_state": p.State})
	r.Save(nil)
	if err := os.Symlink(linked, r.StatePath); err != nil {
		t.Fatal(err)
	}
	p.Exec("UPDATE t SET v = 20 WHERE id = 2")
	r.Run()
	saved := readFile(t, linked)
	info, _ := os.Stat(linked)
	state := harness.State(harness.ParseState(t, saved)["singer_state"].(map[string]any))
	if fmt.Sprintln(state["former_columns"], state["mine"], state.Bookmark("other"), info.Mode()) != "[[a-b c]] é< map[price:1.5] -rw-------\n" {
		t.Errorf("saved %s with the mode %v", saved, info.Mode())
	}

	p.Config["password"] = "a wrong password"
	r.Start().Wait().AssertFailed(1, "password")
	if after := readFile(t, linked); !bytes.Equal(saved, after) {
		t.Errorf("a failed login left %s", after)
	}
	delete(p.Config, "password")
	r.Run()
	if records := target.JSONLRecords(p.Stream("t")); len(records) != 4 {
		t.Errorf("the target has %v", records)
	}
}

func TestRunnerRefusesBadCommandLines(t *testing.T) {
	t.Parallel()
	p, dir := onMySQL84(t), t.TempDir()
	state := filepath.Join(dir, "state.json")
	for phrase, args := range map[string][]string{
		"needs a target":             {"--state", state},
		"add --state FILE":           {"--", "cat"},
		"which need not exist yet":   {"--state", "-", "--", "cat"},
		"needs -- before the target": {"--state", state, "cat", "--config", "target.json"},
		"a word of its own":          {"--state", state, "--", "cat -u"},
		"not a regular file":         {"--state", dir, "--", "cat"},
		"a folder that exists":       {"--state", filepath.Join(dir, "none", "state.json"), "--", "cat"},
		"not a JSON object":          {"--state", harness.WriteFile(t, "state.json", "[]"), "--", "cat"},
	} {
		p.Command(append([]string{"run"}, args...)...).AssertFailed(2, phrase)
	}
}

func TestRunnerKeepsTheLastStateWhenTheTargetFails(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 10)
	p.SetMethod(logBased)
	r := p.Runner(shell(echoStates)...)
	r.Run()
	// More than a pipe holds.
	p.Exec("INSERT INTO orders (id, item) SELECT n + 10, 'new' FROM %s", harness.Numbers(3000))
	saved := readFile(t, r.StatePath)
	for _, c := range []struct{ script, phrase string }{
		{"echo no such table >&2; exit 7", `failed (exit status 7), and its log ends with "no such table"`},
		{"cat >/dev/null; kill -9 $$", "failed (signal: killed)"},
		{`cat >/dev/null; printf '{"bookmarks": {'; exit 1`, "failed (exit status 1)"},
		{"true", "ended before its input did"},
		{"cat >/dev/null", "without printing a state"},
		{"cat >/dev/null; echo '{}'; echo null", "without printing a state"},
		{"sleep 600", "took no input for 2s"},
		{"cat >/dev/null; sleep 600", "(target_timeout_seconds), and was killed"},
		{"echo Loading; " + echoStates, `no state, "Loading"`},
		{"cat", "no state"},
		{`cat >/dev/null; echo '{"level": "info"}'`, "no state"},
		{echoStates + ` | sed 's/"log_pos":/&9/'`, "that it was not given"},
	} {
		if p.Config["target_timeout_seconds"] = nil; strings.Contains(c.script, "sleep") {
			p.Config["target_timeout_seconds"] = 2
		}
		p.Config["state_interval_seconds"] = 3600
		r.Command = shell(c.script)
		r.Start().Wait().AssertFailed(1, c.phrase, "the last confirmed state is kept")
		if after := readFile(t, r.StatePath); !bytes.Equal(saved, after) {
			t.Fatalf("%s left %s", c.script, after)
		}
	}

	r.Command = shell(`cat >/dev/null; echo '{"bookmarks": {"` + p.Stream("orders") + `": null}}'`)
	r.Run().AssertLogged("without confirming all its records")
	p.Run().AssertSent("orders", 3000, 0)
}

func TestRunnerUnderFollow(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	p.Config["flush_interval_seconds"] = 0.2
	received := filepath.Join(t.TempDir(), "received")
	// Like most targets, it confirms only at the end of its input.
	r := p.Runner(shell("tee -a " + received + " | " + echoStates + " | tail -n 1")...)
	syncedAt := func() string { return r.State().Bookmark(p.Stream("t")).Text("synced_at") }
	running := r.Start("--follow")
	running.Await("a state", func() bool { return syncedAt() != "" })
	r.Start().Wait().AssertFailed(1, "in use by another run")

	// With nothing to load, the state moves and the target is left alone.
	sent, before := readFile(t, received), syncedAt()
	running.Await("a later state", func() bool { return syncedAt() != before })
	if !bytes.Equal(sent, readFile(t, received)) {
		t.Error("the target was started for no record")
	}

	edited := r.State()
	edited.Bookmark(p.Stream("t"))["resync"] = true
	running.Signal(syscall.SIGSTOP)
	r.Save(edited)
	running.Signal(syscall.SIGCONT)
	running.Wait().AssertFailed(1, "was changed or removed during the run")
	r.Run().AssertLogged("copy the table")
}

func TestRunnerLetsTheTargetFinishAfterASignal(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	// It takes longer than the tap alone would wait.
	r := p.Runner(shell(`state=$(tee /dev/stderr | ` + echoStates + ` | tail -n 1); sleep 5; printf '%s\n' "$state"`)...)
	running := r.Start("--follow")
	running.AwaitLog("ACTIVATE_VERSION")
	running.Signal(syscall.SIGTERM)
	running.Wait().AssertSucceeded()
	p.Run().AssertSent("t", 0, 0)

	// On a quiet source too, a target that dies ends the run.
	r.Command, p.Config["state_interval_seconds"] = shell("echo started >&2; exec cat >/dev/null"), 3600
	running = r.Start("--follow")
	running.AwaitLog("started")
	running.SignalTarget(os.Kill)
	running.Wait().AssertFailed(1, "the target failed (signal: killed)")
}

func TestTargetOfAKilledRunnerKeepsOthersOut(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Exec(threeRows)
	p.SetMethod(logBased)
	busy := harness.WriteFile(t, "busy", "")
	r := p.Runner(shell("(echo loading >&2; while [ -e " + busy + " ]; do sleep 0.1; done) & wait")...)
	running := r.Start("--follow")
	running.AwaitLog("loading")
	running.Kill()
	r.Command = shell(echoStates)
	r.Start().Wait().AssertFailed(1, "the target of one that was killed")
	if err := os.Remove(busy); err != nil {
		t.Fatal(err)
	}
	r.Run()
}

func TestRunnerDeliversOnAQuietSource(t *testing.T) {
	onEachLoader(t, []string{ownLoader, labsPostgres, wisePostgres, stockSink}, func(_ *testing.T, d *destination) {
		d.Exec(threeRows)
		d.Config["target"], d.Config["flush_interval_seconds"] = nil, 0.5
		r := d.runner()
		running := r.Start("--follow")
		running.Await("the copy", d.isEqual)
		d.Exec("INSERT INTO t VALUES (4, 4)")
		running.Await("the insert", d.isEqual)
		running.Signal(syscall.SIGTERM)
		running.Wait().AssertSucceeded()
		d.Run().AssertSent("t", 0, 0)
	})
}

// TestDeliveryDelay logs the time from an insert on a quiet source until the destination has it, over TAP_DELAY_SAMPLES inserts.
// Through a pipe into the stock sink, each takes five minutes.
func TestDeliveryDelay(t *testing.T) {
	samples := numberFromEnv(t, "TAP_DELAY_SAMPLES", 0)
	if samples == 0 {
		t.Skip("a measurement; set TAP_DELAY_SAMPLES to take it")
	}
	for _, way := range []string{"runner", "pipe", "meltano"} {
		for _, loader := range []string{ownLoader, labsPostgres, wisePostgres, stockSink} {
			if way == "meltano" && (loader == wisePostgres || loader == stockSink) {
				continue // The project defines neither.
			}
			t.Run(way+"/"+loader, func(t *testing.T) {
				d := newDestination(t, onMySQL84(t), loader)
				d.Exec(threeRows)
				d.Config["flush_interval_seconds"], d.Config["follow"] = 2, true
				switch way {
				case "runner":
					d.runner().Start()
				case "pipe":
					d.StartInto(d.target)
				default:
					d.Meltano(d.target).Start()
				}
				await := func() time.Duration {
					began := time.Now()
					for ; !d.isEqual(); time.Sleep(100 * time.Millisecond) {
						if time.Since(began) > 10*time.Minute {
							t.Fatal("the row never came")
						}
					}
					return time.Since(began).Round(100 * time.Millisecond)
				}
				await()
				delays := make([]time.Duration, samples)
				for i := range delays {
					time.Sleep(rand.N(3 * time.Second))
					d.Exec("INSERT INTO t VALUES (%d, 0)", 10+i)
					delays[i] = await()
				}
				slices.Sort(delays)
				t.Logf("median %v, longest %v", delays[samples/2], delays[samples-1])
			})
		}
	}
}
