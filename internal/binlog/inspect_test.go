package binlog

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
)

func (f *fixture) refused(remedy string) {
	f.Helper()
	_, err := Open(f.ctx, f.pool(), 0)
	if !errors.As(err, new(*Unavailable)) || !strings.Contains(err.Error(), remedy) {
		f.Fatalf("got %v, want a refusal that names %s", err, remedy)
	}
}

func TestMissingGrantsAreNamed(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		f.useLeastPrivileges()
		for _, grant := range []string{"REPLICATION SLAVE", "REPLICATION CLIENT"} {
			f.exec("REVOKE %s ON *.* FROM tap_%s", grant, f.database)
			f.refused(fmt.Sprintf("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO 'tap_%s'@'%%'", f.database))
			f.exec("GRANT %s ON *.* TO tap_%s", grant, f.database)
		}
	})
}

func TestSettingsThatKeepChangesOut(t *testing.T) {
	onPrivate(t, oneOfEach, func(f *fixture) {
		primary := testserver.Shared(f, f.server.Flavor)
		f.useLeastPrivileges()
		setting, value := "binlog_expire_logs_seconds", 2*24*60*60
		if f.server.Flavor == testserver.MySQL57 {
			setting, value = "expire_logs_days", 2
		}
		f.exec("SET GLOBAL %s = %d", setting, value)
		retention, err := f.log.Retention(f.ctx)
		f.check(err)
		f.equal("the retention", []any{retention.Time, retention.Setting}, []any{48 * time.Hour, setting})

		f.exec("SET GLOBAL binlog_format = MIXED")
		f.refused("SET GLOBAL binlog_format = 'ROW'")
		f.exec("SET GLOBAL binlog_format = ROW")

		// Nothing of the primary's passes these filters, so the replica has nothing to apply.
		f.server.ReplicateFrom(f, primary)
		if f.isMariaDB() {
			f.refused("_updates=ON") // This user cannot see every channel's rules.
		} else {
			f.reopen()
			f.equal("a table that replication writes", strings.Contains(fmt.Sprint(f.log.Hides(table.Name{Database: "shop", Table: "sales"})), "_updates=ON"), true)
			f.check(f.log.Hides(table.Name{Database: "shop", Table: "users"}))
		}
		f.server.Restart(f, "--log-slave-updates=ON")
		f.eventually("the replica runs", func() bool { f.reopen(); return len(f.log.filters.channels) > 0 })
		for name, rule := range map[table.Name]string{
			{Database: "shop", Table: "secret"}:   "replicate_ignore_table",
			{Database: "shop", Table: "users"}:    "replicate_wild_do_table",
			{Database: "shop", Table: "sales_24"}: "",
		} {
			f.check(f.log.Hides(name))
			f.equal(name.String(), f.log.Unreplicated(name), rule)
		}
		if err := f.log.Hides(table.Name{Database: "unlogged", Table: "t"}); !strings.Contains(fmt.Sprint(err), "binlog_ignore_db") {
			f.Errorf("a database that is not logged gave %v", err)
		}
	}, "--log-slave-updates=OFF", "--binlog-ignore-db=unlogged", "--replicate-ignore-table=shop.secret", "--replicate-wild-do-table=shop.s%")
}

func TestALogThatIsOffIsRefused(t *testing.T) {
	server := testserver.Start(t, testserver.MariaDB, "--skip-log-bin")
	f := &fixture{TB: t, ctx: t.Context(), server: server}
	f.dialer = f.newDialer(server.Port, server.User, server.Password)
	f.refused("log_bin")
}

func TestLikePatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"a%.t_", "abc.t1", true}, {"a%.t_", "abc.t12", false}, {`a\_b.%`, "a_b.t", true}, {`a\_b.%`, "axb.t", false},
		{"a.t", "axt", false}, {"A.t", "a.t", false},
	} {
		if like(c.pattern, c.text, false) != c.want {
			t.Errorf("%q LIKE %q: want %v", c.text, c.pattern, c.want)
		}
	}
}
