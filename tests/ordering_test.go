package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// tapWithoutTheOrderingRule builds a tap whose chunks do not hold the log back.
func tapWithoutTheOrderingRule(t *testing.T) string {
	t.Helper()
	const gate, openGate = "gate sync.RWMutex", `
		type openGate struct{ sync.RWMutex }
		func (*openGate) RLock()   {}
		func (*openGate) RUnlock() {}`
	path := filepath.Join(harness.Root(t), "streams", "stream.go")
	source, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(source), gate) {
		t.Fatalf("%s does not declare %q: %v", path, gate, err)
	}
	broken := harness.WriteFile(t, "stream.go", strings.Replace(string(source), gate, "gate openGate", 1)+openGate)
	overlay := harness.WriteFile(t, "overlay.json", map[string]any{"Replace": map[string]string{path: broken}})

	return harness.Binary(t, "-overlay", overlay)
}

// The throttle holds a chunk between its read and its writing, and all of its rows change in that time.
func TestChunkIsWrittenBeforeANewerEvent(t *testing.T) {
	t.Parallel()
	isOvertaken := func(binary string) bool {
		p := harness.New(t, testserver.Shared(t, testserver.MariaDB))
		createOrders(p, 90)
		p.SetMethod(logBased)
		p.Binary, p.Config["max_rows_per_second"] = binary, 100
		process := p.Start()
		process.AwaitLog("copy the table")
		time.Sleep(300 * time.Millisecond)
		p.Exec("UPDATE orders SET item = 'changed'")
		process.Wait().AssertSucceeded()
		p.Run()
		return len(p.Differences(p.Source("orders"))) > 0
	}
	broken := tapWithoutTheOrderingRule(t)
	// On a busy machine the write can miss the chunk, so this goes on until it is seen to hit.
	for range 10 {
		if isOvertaken("") {
			t.Fatal("a chunk's rows overwrote a newer change")
		}
		if isOvertaken(broken) {
			return
		}
	}
	t.Error("a tap without the ordering rule passes too, so this test shows nothing")
}
