package tests

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"tap-mysql/tests/harness"
)

// spellStates puts two states of one pipeline in place of the words OLD and NEW. HALF is a later one, cut off
// inside a character.
var spellStates = strings.NewReplacer(
	"OLD", `{"bookmarks": {"s": {"replication_key": "k", "replication_key_value": "old"}}}`,
	"NEW", `{"bookmarks": {"s": {"replication_key": "k", "replication_key_value": "new"}}}`,
	"HALF", `{"bookmarks": {"s": {"replication_key": "k", "replication_key_value": "th`+"\xc3",
	"RECORD", `{"type": "RECORD", "stream": "s", "record": {"bookmarks": {"a": 1, "a": 2}, "type": "STATE"}}`,
).Replace

func TestLastStateOfAFileCounts(t *testing.T) {
	t.Parallel()
	indented := func(states string) string {
		return strings.NewReplacer("{", "{\n  ", ", ", ",\n  ", "}", "\n}").Replace(spellStates(states))
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(spellStates("OLD\r\nNEW\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for file, warning := range map[string]string{
		"OLD\nOLD\nNEW\n":            "",
		"OLD\r\n\r\nNEW\r\n \r\n":    "",
		"OLD\rNEW":                   "",
		"OLDNEW":                     "",
		"{}\nNEW":                    "",
		"\ufeffOLD\n\ufeffNEW\n":     "",
		utf16:                        "",
		indented("OLD\nNEW\n"):       "",
		`OLD {"singer_state": NEW}`:  "",
		`{"singer_state": OLD} NEW`:  "",
		"OLD\nNEW\nHALF":             "line 3 is cut short, so the state on line 2 counts",
		"NEW\n{\n":                   "line 2 is cut short",
		indented("NEW\nHALF"):        "is cut short, so the state on line 1 counts",
		"OLD\nHALF\nNEW\n":           "line 2 is no state",
		"OLD\nHALFOLD\nNEW\n":        "line 2 is no state",
		"OLD\n{\"a\": 1\nNEW\n":      "line 2 is no state",
		"INFO loaded\nOLD\n[1]\nNEW": "line 1 is no state",
		`{"type": "STATE", "value": OLD}` + "\n" + `{"type": "STATE", "value": NEW}`:                "",
		`{"type": "STATE", "value": OLD}` + "\nRECORD\n" + `{"value": NEW, "type": "STATE"} RECORD`: "the rows before line 3 count as delivered",
		`{"bookmarks": {"other": {"version": 1}}}` + "\nNEW":                                        "lacks 1 bookmark of the one on line 1, first other",
		`{"singer_state": NEW, "bookmarks": {}}`:                                                    `beside "singer_state" are ignored`,
	} {
		result := harness.Tap(t, []byte(spellStates(file)), "state", "show")
		if result.ExitCode != 0 || !strings.Contains(string(result.Stdout), "k = new") ||
			!strings.Contains(result.Stderr, warning) || strings.Contains(result.Stderr, "WARNING") != (warning != "") {
			t.Errorf("%q: want the new state and the warning %q, got:\n%s%s", file, warning, result.Stdout, result.Stderr)
		}
	}
}

func TestDoubtfulStateFileIsRefused(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"HALF":                                "line 1",
		"OLD\n{\"bookmarks\": {\"s\": {},}}":  "line 2, column 23: JSON allows no trailing comma; remove it; or, to go on from the state on line 1",
		"OLD\nHALFNEW":                        "to go on from the state on line 1",
		"OLD\nINFO loaded\n":                  "line 2: what follows the state is neither",
		"OLD\n{\"host\": \"db\"}":             "line 2: what follows the state is neither",
		"OLD\nnull":                           "line 2: what follows the state is neither",
		"<<<<<<<\nOLD\n=======\nNEW\n>>>>>>>": "line 5: what follows the state is neither",
		"OLD\n{\"bookmarks\": {\"s\": {\"resync\": true, \"resync\": false}}}": `line 2, column 38: the key "resync" stands twice`,
		"RECORD\nRECORD": "no STATE among them",
		`{"type": "ACTIVATE_VERSION", "stream": "s", "version": 1}`: "no STATE among them",
	} {
		harness.Tap(t, []byte(spellStates(file)), "state", "show").AssertFailed(2, "state from stdin", want)
	}
}

func TestStateCommandPrintsOnlyTheLastState(t *testing.T) {
	t.Parallel()
	result := harness.Tap(t, []byte(spellStates(`OLD {"singer_state": NEW}`)), "state", "resync")
	result.AssertSucceeded()
	inner, _ := harness.ParseState(t, result.Stdout)["singer_state"].(map[string]any)
	if b := harness.State(inner).Bookmark("s"); b["resync"] != true || b["replication_key_value"] != "new" {
		t.Errorf("printed %s", result.Stdout)
	}
}

func TestSyncGoesOnFromTheStatesThatATargetPrinted(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	signInWithoutProcess(t, p)
	createOrders(p, 10)
	p.SetMethod(logBased)
	p.Config["chunk_rows"], p.Config["state_interval_seconds"] = 3, 0
	var printed string
	for _, state := range p.Run().States {
		line, err := json.Marshal(state)
		if err != nil {
			t.Fatal(err)
		}
		printed += string(line) + "\n"
	}
	p.Exec("DELETE FROM orders WHERE id = 1")
	from := func(file string) *harness.Run { return p.TryRun("--state", harness.WriteFile(t, "state.json", file)) }

	from(printed+"Traceback (most recent call last):\n").AssertFailed(2, "remove all that follows that state")
	run := from(printed)
	run.AssertSucceeded()
	run.AssertSent("orders", 0, 1)
	p.AssertEqualsSource("orders")

	run = from(printed + "{}\n")
	run.AssertLogged("WARNING", "lacks 1 bookmark", "copied again")
	run.AssertSent("orders", 9, 0)
}

func TestEmptyStateFileWarnsOfTheCopy(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 2)
	const empty, other = "is empty, so every stream starts afresh and everything is copied again; probably", `has no "bookmarks", so`
	for file, warning := range map[string]string{
		"": empty, " \r\n": empty, "\xff\xfe": empty, "null\n": empty, `{"singer_state": null}`: empty,
		`{"shop-orders": {"version": 1}}`: other, `{"singer_state": {"state": {"bookmarks": {}}}}`: other,
		"{}": "", "{ }\n": "", `{"bookmarks": {}}`: "", `{"singer_state": {}}`: "", `{"currently_syncing": null}`: "",
	} {
		run := p.Run("--state", harness.WriteFile(t, "state.json", file))
		run.AssertSent("orders", 2, 0)
		if !strings.Contains(run.Stderr, warning) || strings.Contains(run.Stderr, "WARNING") != (warning != "") {
			t.Errorf("%q: want the warning %q, got:\n%s", file, warning, run.Stderr)
		}
	}
	p.Command("check", "--state", harness.WriteFile(t, "state.json", "")).AssertLogged(empty)
}
