package progress

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tap-mysql/internal/table"
)

var orders = table.Name{Database: "shop", Table: "orders"}

func captureLog(t *testing.T) *bytes.Buffer {
	var log bytes.Buffer
	previous := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	t.Cleanup(func() { slog.SetDefault(previous) })
	return &log
}

func TestPeriodicLinesAndMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := captureLog(t)
		r := New(nil)
		s := r.Stream("shop-orders", orders)
		s.BeginCopy(120_000)
		s.Add(30_000)
		r.WatchLag(func() (time.Duration, bool) { return 2500 * time.Millisecond, true })
		time.Sleep(logEvery + time.Second)
		s.Add(5)
		s.Finish(errors.New("broken"))
		r.Stream("shop-quiet", orders).Finish(nil)
		r.Close()

		got := strings.ReplaceAll(log.String(), `\"`, `"`)
		for _, want := range []string{
			"shop-orders: copying, 25%, 30,000 rows, 1,000/s, about 1m30s left",
			"log: 3s behind the source, 30,000 records",
			`METRIC: {"type":"counter","metric":"record_count","value":30000,"tags":{"stream":"shop-orders","database":"shop","table":"orders"}}`,
			`"record_count","value":5,`,
			`"job_duration","value":31,`,
			`"status":"failed"`,
			`"replication_lag","value":2.5,`,
		} {
			if !strings.Contains(got, want) {
				t.Errorf("no %s in:\n%s", want, got)
			}
		}
		if strings.Contains(got, "shop-quiet") {
			t.Errorf("a quiet stream was logged:\n%s", got)
		}
	})
}

func TestBarsStayBelowTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen bytes.Buffer
		terminal := &Terminal{out: &screen, width: func() int { return 45 }}
		r := New(terminal)
		s := r.Stream("orders", orders)
		s.BeginCopy(100)
		s.Add(50)
		time.Sleep(redrawEvery + time.Millisecond)
		if _, err := terminal.Write([]byte("a log line\n")); err != nil {
			t.Fatal(err)
		}
		r.Close()

		const bar, erase = "orders [==========>         ] 50% 50 rows, 2\n", "\x1b[1A\r\x1b[J"
		if want := bar + erase + "a log line\n" + bar + erase; screen.String() != want {
			t.Errorf("got  %q\nwant %q", screen.String(), want)
		}
	})
}

func TestCopyPastItsEstimateShowsNoShare(t *testing.T) {
	got := copyStatus{name: "orders", rows: 2000, estimated: 1500, elapsed: time.Second}.bar()
	if want := "orders: copying, 2,000 rows, 2,000/s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNilReporterLogsNothing(t *testing.T) {
	log := captureLog(t)
	var r *Reporter
	s := r.Stream("orders", orders)
	s.BeginCopy(1)
	s.Add(1)
	s.EndCopy()
	s.Finish(nil)
	r.WatchLag(nil)
	r.Close()
	if log.Len() > 0 {
		t.Errorf("logged %s", log)
	}
}
