//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"testing"
	"time"
)

// BenchmarkIdleState follows 2,000 quiet tables until it has seen the time between two STATEs, which is some minutes.
func BenchmarkIdleState(b *testing.B) {
	const tables = 2000
	s := newSource(b)
	s.createSmallTables(tables)
	tap := s.tap("t????", logBased, nil, settings{"follow": true})
	heading("Following 2,000 idle tables", "", "Bytes of a STATE", "Seconds between two", "GB a day")
	for i, follow := range []command{tap, s.released(tap)} {
		size, gap := s.awaitIdleStates(follow, tables)
		fmt.Printf("| %s | %d | %.0f | %.2f |\n", []string{"This tap", "Release 0.1.0"}[i], size, gap.Seconds(),
			float64(size)*24/gap.Hours()/1e9)
	}
}

// awaitIdleStates passes over the copy, and the first half minute after it.
func (s source) awaitIdleStates(follow command, rows int) (size int, gap time.Duration) {
	cmd := follow()
	stdout, err := cmd.StdoutPipe()
	s.check(err)
	s.check(cmd.Start())
	defer cmd.Wait()         //nolint:errcheck // It is killed.
	defer cmd.Process.Kill() //nolint:errcheck // It may have ended.
	var copied, last time.Time
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadBytes('\n')
		s.check(err)
		switch {
		case bytes.HasPrefix(line, []byte(`{"type":"RECORD"`)):
			rows, copied = rows-1, time.Now()
		case !bytes.HasPrefix(line, []byte(`{"type":"STATE"`)) || rows > 0:
		case !last.IsZero() && time.Since(copied) > 30*time.Second:
			return len(line), time.Since(last)
		default:
			last = time.Now()
		}
	}
}

// BenchmarkHugeValue gives the memory for one value of 64 MB from the log.
func BenchmarkHugeValue(b *testing.B) {
	const size = 64 << 20
	s := newSource(b)
	heading("A value of 64 MB from the log", timedColumns("Peak MB of 0.1.0")...)
	for _, value := range [][2]string{
		{"LONGBLOB", fmt.Sprintf("REPEAT(UNHEX(MD5(1)), %d)", size/16)},
		{"JSON", fmt.Sprintf("JSON_OBJECT('text', REPEAT(MD5(1), %d))", size/32)},
	} {
		s.exec("DROP TABLE IF EXISTS huge; CREATE TABLE huge (id INT PRIMARY KEY, n INT, body " + value[0] + ")")
		_, printed := expectRows(b, s.released(s.tap("huge", logBased, nil, nil)), 0)
		for _, change := range [][2]string{{"inserted", "INSERT INTO huge VALUES (1, 1, " + value[1] + ")"}, {"in an updated row", "UPDATE huge SET n = 2"}} {
			s.exec(change[1])
			tap := s.tap("huge", logBased, printed.state, settings{"max_record_bytes": 1 << 30})
			took, _ := expectRows(b, tap, 1)
			var before timing
			before, printed = expectRows(b, s.released(tap), 1)
			row(value[0]+", "+change[0], took, fmt.Sprint(before.peakMB))
		}
	}
}
