// Package health tells how a run is doing, from outside its writers, so that it still tells while the target is stuck.
package health

import (
	"slices"
	"sync"
	"time"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/spec"
)

// Monitor watches one run. It is safe for concurrent use, and a nil Monitor does nothing.
type Monitor struct {
	// delivered counts the bytes of output that have reached the target.
	delivered func() int64
	quit      chan struct{}

	mu     sync.Mutex
	output *emit.Output
	// skew is how far the source's clock is ahead of this machine's.
	skew time.Duration
	// samples leads with the last one whose output has been delivered.
	samples  []sample
	outcomes []Stream
}

// sample says that once so many bytes have been delivered, so have each feed's changes up to a time on the source. That time is
// zero for a feed that does not read the log.
type sample struct {
	written int64
	taken   time.Time
	upTo    []time.Time
}

const sampleEvery = time.Second

// NewMonitor starts a Monitor. The caller closes it.
func NewMonitor(delivered func() int64) *Monitor {
	m := &Monitor{delivered: delivered, quit: make(chan struct{})}
	go func() {
		ticker := time.NewTicker(sampleEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				m.Lag()
			case <-m.quit:
				return
			}
		}
	}()
	return m
}

// Close ends the sampling.
func (m *Monitor) Close() { close(m.quit) }

// Watch takes the run's output, before anything has been written.
func (m *Monitor) Watch(output *emit.Output) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.output = output
	m.takeSample()
}

// SetClock notes the time on the source.
func (m *Monitor) SetClock(now time.Time) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.skew = time.Until(now)
}

// IsWaiting reports whether some output has not been delivered.
func (m *Monitor) IsWaiting() bool {
	if m == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.output != nil && m.delivered() < m.output.Written()
}

// Lag is how far the target is behind.
type Lag struct {
	// Streams gives, for each feed that reads the log, the age of the oldest change that may not have been delivered.
	Streams map[*emit.Feed]time.Duration
	// Waited is how long the oldest output has waited for the target.
	Waited time.Duration
}

// Worst gives the largest of the ages.
func (l Lag) Worst() time.Duration {
	worst := l.Waited
	for _, lag := range l.Streams {
		worst = max(worst, lag)
	}
	return worst
}

// Lag measures it now.
func (m *Monitor) Lag() Lag {
	m.mu.Lock()
	defer m.mu.Unlock()
	lag := Lag{Streams: map[*emit.Feed]time.Duration{}}
	if m.output == nil {
		return lag
	}
	feeds := m.takeSample()
	for delivered := m.delivered(); len(m.samples) > 1 && m.samples[1].written <= delivered; {
		m.samples = m.samples[1:]
	}
	if len(m.samples) > 1 {
		lag.Waited = time.Since(m.samples[1].taken)
	}
	for i, f := range feeds {
		// A feed's first copy has no earlier sample to go by.
		first := slices.IndexFunc(m.samples, func(s sample) bool { return i < len(s.upTo) && !s.upTo[i].IsZero() })
		if !m.samples[len(m.samples)-1].upTo[i].IsZero() {
			lag.Streams[f] = max(time.Since(m.samples[first].upTo[i])+m.skew, 0)
		}
	}
	return lag
}

// takeSample reads the bookmarks before the count of bytes, so the count includes all records that they account for.
func (m *Monitor) takeSample() []*emit.Feed {
	feeds := m.output.Feeds()
	s := sample{taken: time.Now(), upTo: make([]time.Time, len(feeds))}
	for i, f := range feeds {
		if b := f.Bookmark(); b.Method == spec.LogBased && !b.Memo.IsGone {
			s.upTo[i] = b.SyncedAt
		}
	}
	s.written = m.output.Written()
	if last := len(m.samples) - 1; last >= 0 && m.samples[last].written == s.written {
		m.samples[last].upTo = s.upTo
		return feeds
	}
	// Dropping a sample can only make the lag look larger for a while.
	const most = 64
	if len(m.samples) == most {
		m.samples = slices.Delete(m.samples, m.closestPair(), m.closestPair()+1)
	}
	m.samples = append(m.samples, s)
	return feeds
}

// closestPair gives the place of the sample that follows its predecessor most closely, other than the two that set the lag now.
func (m *Monitor) closestPair() int {
	gap := func(at int) time.Duration { return m.samples[at].taken.Sub(m.samples[at-1].taken) }
	closest := 2
	for at := 3; at < len(m.samples); at++ {
		if gap(at) < gap(closest) {
			closest = at
		}
	}
	return closest
}

func (m *Monitor) feeds() []*emit.Feed {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.output == nil {
		return nil
	}
	return m.output.Feeds()
}
