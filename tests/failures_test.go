package tests

import (
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// The harness itself fails any run that prints a stack trace or the password.

func TestWrongPasswordAndClosedPort(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	p.Config["password"] = "not-the-password"
	p.TryRun().AssertFailed(1, p.Server.User, "password")

	port, err := testserver.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	p.Config["port"] = port
	p.TryRun().AssertFailed(1, p.Server.Host, "port")
}

func TestMalformedFiles(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 1)
	for _, kind := range []string{"config", "catalog", "state"} {
		for _, content := range []string{`{"a": 1,}`, `[1]`} {
			result := p.Command("--"+kind, harness.WriteFile(t, "broken.json", content))
			result.AssertFailed(2, kind)
			if len(result.Stdout) > 0 {
				t.Errorf("%s %s: printed %s", kind, content, result.Stdout)
			}
		}
	}
}

func TestUnknownMethod(t *testing.T) {
	t.Parallel()
	for place, ask := range map[string]func(*harness.Pipeline){
		"config":  func(p *harness.Pipeline) { p.SetMethod("CDC") },
		"catalog": func(p *harness.Pipeline) { p.Select("orders", "CDC", "") },
		"state": func(p *harness.Pipeline) {
			p.Run()
			p.EditState("orders", harness.Bookmark{"replication_method": "CDC"})
		},
	} {
		t.Run(place, func(t *testing.T) {
			p := onMySQL84(t)
			createOrders(p, 1)
			ask(p)
			p.TryRun().AssertFailed(2, logBased)
		})
	}
}

func TestLogBasedOnAViewFailsThatStreamAlone(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 3)
	p.Exec("CREATE VIEW items AS SELECT item FROM orders")
	p.Select("orders", logBased, "")
	p.Select("items", logBased, "")
	p.TryRun().AssertFailed(1, p.Stream("items"), "view")
	p.AssertEqualsSource("orders")
}

func TestWithTheLogOff(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MySQL57, "--skip-log-bin"))
	createOrders(p, 3)
	p.SetMethod(logBased)
	p.TryRun().AssertFailed(1, "log_bin")

	p.SetMethod(incremental)
	p.Run()
	p.AssertEqualsSource("orders")
	if file := p.Bookmark("orders")["log_file"]; file != nil {
		t.Errorf("log_file is %v, want null", file)
	}
}

func TestLogThatWasOffLeavesAWarning(t *testing.T) {
	t.Parallel()
	p := harness.New(t, testserver.Start(t, testserver.MariaDB))
	createOrders(p, 3)
	p.SetMethod(logBased)
	p.Run()
	p.Server.Restart(t, "--skip-log-bin")
	p.TryRun().AssertFailed(1, "log_bin")
	p.Server.Restart(t)
	p.Run()
	p.AssertWarning("orders", "log was off")
}
