package binlog

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tap-mysql/internal/position"
	"tap-mysql/internal/source"
)

// Durability names the settings by which a crash can cost the log, or InnoDB's tables, transactions that were
// committed. Each is "" if it is safe.
type Durability struct{ Log, Tables string }

func durabilityOf(values map[string]string) (d Durability) {
	if every := values["sync_binlog"]; every != "1" && every != "" {
		d.Log = "sync_binlog=" + every
	}
	// MariaDB also has 3, which flushes more than 1 does.
	if flush := values["innodb_flush_log_at_trx_commit"]; flush == "0" || flush == "2" {
		d.Tables = "innodb_flush_log_at_trx_commit=" + flush
	}
	return d
}

// String names the settings that are not safe.
func (d Durability) String() string {
	if d.Log != "" && d.Tables != "" {
		return d.Log + " and " + d.Tables
	}
	return d.Log + d.Tables
}

// Durability gives today's settings. The log does not tell those of an earlier time.
func (l *Log) Durability() Durability { return l.settings.durability }

// uncleanStop is the event for a file that the server began at its start, after one that it had not closed.
func uncleanStop(start position.Offset, head *fileHead) Event {
	reason := "the server stopped without closing its log, and started again at " + head.created.Format(time.RFC3339)
	return Event{Kind: UncleanStopEvent, Start: start, Time: head.created, Reason: reason}
}

// endsInStop reports whether a file, given by its end, closes with the event of a clean shutdown.
func (l *Log) endsInStop(ctx context.Context, end position.Offset) (bool, error) {
	for _, size := range []uint64{headerSize + checksumSize, headerSize} {
		events, err := l.listEvents(ctx, end.At(end.Pos-size), 1)
		// The server refuses an offset at which no event begins.
		if err != nil && (source.ErrorCode(err) == 0 || source.IsTransient(err)) {
			return false, err
		}
		if len(events) == 1 && events[0].kind == "Stop" {
			return true, nil
		}
	}
	return false, nil
}

// stopsBetween gives the unclean stops between neighbours in a part of the list.
func (l *Log) stopsBetween(ctx context.Context, files fileList) (stops []Event, err error) {
	for i, file := range files[1:] {
		found, err := l.stops.get(file.File, func() ([]Event, error) {
			head, err := l.head(ctx, file)
			if isUnreadable(err) {
				return nil, nil // It stops only those who have to read the file.
			}
			if err != nil || !head.afterStart {
				return nil, err
			}
			if stopped, err := l.endsInStop(ctx, files[i]); stopped || err != nil {
				return nil, err
			}
			return []Event{uncleanStop(file.At(0), head)}, nil
		})
		if err != nil {
			return nil, err
		}
		stops = append(stops, found...)
	}
	return stops, nil
}

// purgedStops gives an event if the server was restarted between a time and the start of its oldest file. Only a
// purged file could prove that stop clean.
func (l *Log) purgedStops(ctx context.Context, since time.Time, oldest position.Offset) ([]Event, error) {
	head, err := l.head(ctx, oldest)
	if isUnreadable(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	started, err := l.startedAt(ctx)
	if err != nil || !head.afterStart && (!started.After(since) || started.After(head.created)) {
		return nil, err
	}
	reason := "the server was restarted before it began " + oldest.File + ", and the file that would show whether it stopped cleanly is gone"
	return []Event{{Kind: UncleanStopEvent, Start: oldest.At(0), Time: head.created, Reason: reason}}, nil
}

// startedAt gives the second in which the server last started, or a little earlier.
func (l *Log) startedAt(ctx context.Context) (time.Time, error) {
	return l.started.get(struct{}{}, func() (time.Time, error) {
		now := l.now().Truncate(time.Second)
		values, err := l.queryNamed(ctx, "SHOW GLOBAL STATUS LIKE 'Uptime'")
		return now.Add(-time.Duration(number(values["Uptime"])) * time.Second), err
	})
}

// UncleanStops gives the UncleanStopEvents after a saved position without reading the log's transactions, for a
// caller that has no Reader. It gives none for a position that belongs to another history.
func (l *Log) UncleanStops(ctx context.Context, saved position.Position) ([]Event, error) {
	const slack = 5 * time.Second
	started, err := l.startedAt(ctx)
	if err != nil || started.Add(slack).Before(saved.Time) {
		return nil, err
	}
	found, err := l.Locate(ctx, saved)
	if err != nil || found.Standing != Usable && found.Standing != Purged {
		return nil, err
	}
	var stops []Event
	if found.Position.Pos == firstEvent {
		stops = l.skipped.in(found.Position.File)
	}
	if found.Position.File == l.order.opened {
		return stops, nil
	}
	files, err := l.files(ctx)
	if err != nil {
		return nil, err
	}
	from := max(files.index(found.Position.File), files.index(saved.File))
	if found.Standing == Usable {
		from = files.index(found.Position.File)
	}
	if from < 0 {
		if stops, err = l.purgedStops(ctx, saved.Time, files[0]); err != nil {
			return nil, err
		}
	}
	later, err := l.stopsBetween(ctx, files[max(from, 0):])
	return append(stops, later...), err
}

// skippedStops holds, by file, the unclean stops that Locate leapt over on its way to the start of that file.
// It then gives the file's very first byte, and the events start there, so that only such a position gets them.
type skippedStops struct {
	mu     sync.Mutex
	byFile map[string][]Event
}

func (s *skippedStops) in(file string) []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.byFile[file])
}

func (s *skippedStops) add(start position.Offset, stop Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byFile == nil {
		s.byFile = map[string][]Event{}
	}
	if !slices.ContainsFunc(s.byFile[start.File], func(held Event) bool { return held.Reason == stop.Reason }) {
		stop.Start = start
		s.byFile[start.File] = append(s.byFile[start.File], stop)
	}
}

// keepStops sees to it that a position that was found by its GTIDs misses no stop after its last transaction.
func (s *search) keepStops(ctx context.Context, p *position.Position, isOwnLog bool) error {
	at := s.files.index(p.File)
	if at < 0 {
		return renamed(p.File)
	}
	// The files from first on begin after the same transactions as the position does.
	first := at + 1
	for ; first > 0; first-- {
		head, err := s.log.head(ctx, s.files[first-1])
		if err != nil {
			return fmt.Errorf("look for restarts before %s: %w", p.File, err)
		}
		if !head.previous.Union(s.purged).Contains(p.GTID) {
			break
		}
	}
	if first > at {
		return nil
	}
	stops, err := s.log.stopsBetween(ctx, s.files[max(first-1, 0):at+1])
	if err == nil && first == 0 && isOwnLog {
		var purged []Event
		purged, err = s.log.purgedStops(ctx, s.saved.Time, s.files[0])
		stops = append(purged, stops...)
	}
	if err != nil || len(stops) == 0 {
		return err
	}
	head, err := s.log.head(ctx, p.Offset)
	if err != nil {
		return err
	}
	p.Pos, p.Fingerprint = firstEvent, head.fingerprint(firstEvent)
	for _, stop := range stops {
		s.log.skipped.add(p.Offset, stop)
	}
	return nil
}
