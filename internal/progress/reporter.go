// Package progress shows how a run is going: bars on a terminal, else periodic lines and Singer metrics.
package progress

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tap-mysql/internal/table"
)

const (
	redrawEvery = 200 * time.Millisecond
	logEvery    = 30 * time.Second
)

// Reporter follows the streams of one run. A nil Reporter does nothing.
type Reporter struct {
	terminal *Terminal
	stop     func()

	mu      sync.Mutex
	streams []*Stream
	// lag is nil until it is watched.
	lag func() (time.Duration, bool)
}

// New starts a reporter that draws on terminal, or logs if terminal is nil. The caller closes it.
func New(terminal *Terminal) *Reporter {
	r := &Reporter{terminal: terminal}
	every, report := logEvery, r.log
	if terminal != nil {
		every, report = redrawEvery, r.draw
	}
	quit, done := make(chan struct{}), make(chan struct{})
	r.stop = sync.OnceFunc(func() {
		close(quit)
		<-done
	})
	go func() {
		defer close(done)
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				report()
			case <-quit:
				return
			}
		}
	}()
	return r
}

// Close stops reporting, after the last metrics.
func (r *Reporter) Close() {
	if r == nil {
		return
	}
	r.stop()
	if r.terminal != nil {
		r.terminal.show(nil)
	}
	r.logMetrics()
}

// Stream starts following a stream.
func (r *Reporter) Stream(name string, t table.Name) *Stream {
	if r == nil {
		return nil
	}
	s := &Stream{reporter: r, name: name, table: t, began: time.Now()}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.streams = append(r.streams, s)
	return s
}

// WatchLag takes the measure of how far the target is behind the source. It reports false while no stream reads the log.
func (r *Reporter) WatchLag(lag func() (time.Duration, bool)) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lag = lag
}

func (r *Reporter) snapshot() (streams []*Stream, lag time.Duration, lagKnown bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lag != nil {
		lag, lagKnown = r.lag()
	}
	return r.streams, lag, lagKnown
}

// lines describes the running copies, oldest first, and then the log reader.
func (r *Reporter) lines(describe func(copyStatus) string) []string {
	streams, lag, lagKnown := r.snapshot()
	var copies []copyStatus
	var records int64
	for _, s := range streams {
		records += s.records.Load()
		if status, copying := s.copyStatus(); copying {
			copies = append(copies, status)
		}
	}
	slices.SortStableFunc(copies, func(a, b copyStatus) int { return cmp.Compare(b.elapsed, a.elapsed) })
	lines := make([]string, 0, len(copies)+1)
	for _, status := range copies {
		lines = append(lines, describe(status))
	}
	if lagKnown {
		lines = append(lines, describeLog(records, lag))
	}
	return lines
}

func (r *Reporter) draw() { r.terminal.show(r.lines(copyStatus.bar)) }

func (r *Reporter) log() {
	for _, line := range r.lines(copyStatus.sentence) {
		slog.Info(line)
	}
	r.logMetrics()
}

func (r *Reporter) logMetrics() {
	streams, lag, lagKnown := r.snapshot()
	for _, s := range streams {
		s.logRecordCount()
	}
	if lagKnown {
		r.logMetric(metric{Type: "timer", Metric: "replication_lag", Value: seconds(lag)})
	}
}
