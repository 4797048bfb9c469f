package progress

import (
	"sync/atomic"
	"time"

	"tap-mysql/internal/table"
)

// Stream counts one stream's records. A nil Stream does nothing.
type Stream struct {
	reporter *Reporter
	name     string
	table    table.Name
	began    time.Time

	records atomic.Int64
	// unreported counts the records since the last record_count metric.
	unreported atomic.Int64
	copying    atomic.Pointer[copyStart]
}

type copyStart struct {
	at        time.Time
	records   int64
	estimated int64
}

// BeginCopy starts a bar. An estimate of 0 means that the size is unknown.
func (s *Stream) BeginCopy(estimatedRows int64) {
	if s != nil {
		s.copying.Store(&copyStart{at: time.Now(), records: s.records.Load(), estimated: estimatedRows})
	}
}

// EndCopy removes the bar.
func (s *Stream) EndCopy() {
	if s != nil {
		s.copying.Store(nil)
	}
}

// Add counts records that were sent.
func (s *Stream) Add(records int) {
	if s != nil {
		s.records.Add(int64(records))
		s.unreported.Add(int64(records))
	}
}

// Finish logs the stream's last metrics. A quiet stream logs none, since a run may have thousands of them.
func (s *Stream) Finish(err error) {
	if s == nil {
		return
	}
	s.EndCopy()
	if err == nil && s.records.Load() == 0 {
		return
	}
	s.logRecordCount()
	duration := metric{Type: "timer", Metric: "job_duration", Value: seconds(time.Since(s.began)), Tags: s.tags()}
	duration.Tags.JobType, duration.Tags.Status = "sync_table", "succeeded"
	if err != nil {
		duration.Tags.Status = "failed"
	}
	s.reporter.logMetric(duration)
}

func (s *Stream) logRecordCount() {
	if count := s.unreported.Swap(0); count > 0 {
		s.reporter.logMetric(metric{Type: "counter", Metric: "record_count", Value: float64(count), Tags: s.tags()})
	}
}

func (s *Stream) tags() tags {
	return tags{Stream: s.name, Database: s.table.Database, Table: s.table.Table}
}

func (s *Stream) copyStatus() (status copyStatus, copying bool) {
	start := s.copying.Load()
	if start == nil {
		return copyStatus{}, false
	}
	return copyStatus{s.name, s.records.Load() - start.records, start.estimated, time.Since(start.at)}, true
}
