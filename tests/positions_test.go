package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
)

// durableFlags keep a server's log and tables alike through a crash.
var durableFlags = []string{"--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1"}

// positionFlavors gives the flavors for a test that restarts a server: those that do so quickly, or all with TAP_ALL_FLAVORS.
func positionFlavors(quick ...testserver.Flavor) []testserver.Flavor {
	if os.Getenv("TAP_ALL_FLAVORS") != "" {
		return testserver.All
	}
	return quick
}

func TestAHugeGTIDSetIsJudged(t *testing.T) {
	t.Parallel()
	p := syncedOrdersOn84(t, logBased)
	var set strings.Builder
	set.WriteString("aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee")
	// Work that grows with the square of so many ranges outlasts the harness's patience on any machine.
	for n := 500_000; n > 0; n-- {
		fmt.Fprintf(&set, ":%d", 2*n)
	}
	p.EditState("orders", harness.Bookmark{"gtid": set.String()})
	p.TryRun().AssertFailed(2, "shares no history")
}
