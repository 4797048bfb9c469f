//go:build linux

package bench

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

const million = 1_000_000

var noTLS = settings{"ssl_mode": "DISABLED"}

// BenchmarkOrders times the three methods beside mysqldump, and a log in which nothing is selected.
func BenchmarkOrders(b *testing.B) {
	s := newSource(b)
	start, unselected, from := s.bookmark("orders", 0), s.bookmark("digits", 10), s.logEnd()
	s.fill(million)
	for _, transport := range []struct {
		name      string
		settings  settings
		dumpFlags []string
	}{{"with the default settings, which use TLS", nil, nil}, {"without TLS", noTLS, []string{"--ssl-mode=DISABLED"}}} {
		commands := append(s.threeMethods(start, transport.settings, million), s.mysqldump("orders", transport.dumpFlags...))
		// The copies differ by less than the machine's own swings.
		took := timeInTurn(b, 2*rounds+1, commands...)
		heading("One million orders, "+transport.name, timedColumns("The server's CPU seconds", "Against mysqldump")...)
		for i, name := range []string{fullTable, incremental, logBased, "mysqldump"} {
			row(name, took[i], s.serverSeconds(commands[i]), ratio(took[i], took[3]))
		}
	}
	skip := s.tap("digits", logBased, unselected, noTLS)
	expectRows(b, skip, 0)
	raw := s.timeRawLog(from, s.logEnd())
	heading("The same log with nothing selected, without TLS", timedColumns("Against the raw read")...)
	took := timeInTurn(b, rounds, skip)[0]
	row(logBased, took, ratio(took, raw))
	fmt.Printf("| go-mysql's raw read | %.2f | | | |\n", raw.seconds)
}

// threeMethods gives a command for each method, having checked that it sends every row.
func (s source) threeMethods(logStart []byte, more settings, rows int) []command {
	commands := []command{s.tap("orders", fullTable, nil, more), s.tap("orders", incremental, nil, more), s.tap("orders", logBased, logStart, more)}
	for _, c := range commands {
		expectRows(s.b, c, rows)
	}
	return commands
}

// BenchmarkRivals times pipelinewise-tap-mysql and Debezium once each.
func BenchmarkRivals(b *testing.B) {
	s := newSource(b)
	start := s.bookmark("orders", 0)
	_, peerStart := expectRows(b, s.pipelinewise(logBased, nil), 0)
	debezium := s.debezium(million)
	s.fill(million)
	ours := timeInTurn(b, rounds, s.threeMethods(start, nil, million)...)
	heading("One million orders, by the rivals", timedColumns("Our seconds", "Times our time")...)
	for _, rival := range []struct {
		name string
		run  command
		ours timing
	}{
		{"pipelinewise-tap-mysql, " + fullTable, s.pipelinewise(fullTable, nil), ours[0]},
		{"pipelinewise-tap-mysql, " + incremental, s.pipelinewise(incremental, nil), ours[1]},
		{"pipelinewise-tap-mysql, " + logBased, s.pipelinewise(logBased, peerStart.state), ours[2]},
		{"Debezium's embedded engine, the log", debezium, ours[2]},
	} {
		took, _ := expectRows(b, rival.run, million)
		row(rival.name, took, fmt.Sprintf("%.2f", rival.ours.seconds), ratio(took, rival.ours))
	}
}

// BenchmarkVerify compares the orders with a file of the tap's own messages.
func BenchmarkVerify(b *testing.B) {
	s := newSource(b)
	s.fill(million)
	sync := s.tap("orders", fullTable, nil, nil)
	messages, err := os.Create(filepath.Join(b.TempDir(), "messages.jsonl"))
	s.check(err)
	timeOnce(b, sync(), messages)
	s.check(messages.Close())
	verify := func() *exec.Cmd {
		cmd := sync()
		cmd.Args = append(cmd.Args, "verify", "--against", messages.Name())
		return cmd
	}
	took := timeInTurn(b, 3, sync, verify, s.released(verify))
	heading("Verifying one million orders", timedColumns("Against "+fullTable)...)
	row(fullTable, took[0], ratio(took[0], took[0]))
	row("verify against a file", took[1], ratio(took[1], took[0]))
	row("The same by 0.1.0", took[2], ratio(took[2], took[0]))
}

// BenchmarkScale compares ten million rows with one million.
func BenchmarkScale(b *testing.B) {
	var took [][]timing
	for _, rows := range []int{million, 10 * million} {
		s := newSource(b)
		start := s.bookmark("orders", 0)
		s.fill(rows)
		took = append(took, timeInTurn(b, 3, s.threeMethods(start, nil, rows)...))
		s.Stop(b)
	}
	heading("Ten million orders", timedColumns("Times one million's time", "One million's peak MB")...)
	for i, method := range []string{fullTable, incremental, logBased} {
		row(method, took[1][i], ratio(took[1][i], took[0][i]), fmt.Sprint(took[0][i].peakMB))
	}
}

func (s source) logEnd() mysql.Position {
	status := s.Rows(s.b, "SHOW MASTER STATUS")[0]
	end := mysql.Position{Name: status[0]}
	_, err := fmt.Sscan(status[1], &end.Pos)
	s.check(err)
	return end
}

// timeRawLog reads a span of one log file with go-mysql, decoding nothing.
func (s source) timeRawLog(from, until mysql.Position) timing {
	var seconds []float64
	for range rounds {
		began := time.Now()
		syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
			ServerID: 78, Flavor: mysql.MySQLFlavor, Host: s.Host, Port: uint16(s.Port), User: s.User, Password: s.Password,
			RawModeEnabled: true, Logger: slog.New(slog.DiscardHandler),
		})
		events, err := syncer.StartSync(from)
		s.check(err)
		for at := from.Pos; at < until.Pos; {
			event, err := events.GetEvent(context.Background())
			s.check(err)
			at = event.Header.LogPos
		}
		seconds = append(seconds, time.Since(began).Seconds())
		syncer.Close()
	}
	slices.Sort(seconds)
	return timing{seconds: seconds[rounds/2]}
}
