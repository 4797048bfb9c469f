package runner

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"tap-mysql/internal/profile"
	"tap-mysql/internal/singer"
)

// target is one process of the target.
type target interface {
	write(lines []byte) error
	// end closes its input and waits for it.
	end() error
	// abort kills it and waits.
	abort()
}

// relay passes whole lines to the target, and decides when a process starts and ends.
type relay struct {
	options       *Options
	confirmations *confirmations
	start         func() (target, error)
	// schemas holds each stream's last SCHEMA, for the processes to come.
	schemas map[string][]byte
	// partial is the start of a line whose end is still to come.
	partial []byte
	// err, once it is set, refuses all further messages.
	err error

	// running is nil between two processes. The rest is about that process.
	running target
	// announced has the streams whose SCHEMA it has been given, and hasRows those of which it has had a RECORD or a BATCH.
	announced, hasRows map[string]bool
	// oldest gives the version of each stream's first RECORD, which is 0 if that had none.
	oldest        map[string]int64
	endsWithState bool
}

var (
	errClosed      = errors.New("the run has ended")
	errUnconfirmed = errors.New("the target ended without confirming all its records")
)

func (r *relay) write(data []byte) error {
	if r.err == nil {
		r.err = r.split(data)
	}
	return r.err
}

func (r *relay) split(data []byte) error {
	if len(r.partial) > 0 {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 {
			r.partial = append(r.partial, data...)
			return nil
		}
		if err := r.pass(append(r.partial, data[:end]...)); err != nil {
			return err
		}
		data = data[end:]
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	r.partial = slices.Clone(data[whole:])
	return r.pass(data[:whole])
}

// pass takes lines. It writes each run of records in one piece.
func (r *relay) pass(lines []byte) error {
	for len(lines) > 0 {
		end := bytes.IndexByte(lines, '\n') + 1
		head := singer.Peek(lines[:end])
		if head.Type == singer.TypeState {
			if err := r.passState(lines[:end]); err != nil {
				return err
			}
			lines = lines[end:]
			continue
		}
		if err := r.prepare(head, lines[:end]); err != nil {
			return err
		}
		if head.Type == singer.TypeRecord {
			end += r.plainRecords(lines[end:])
		}
		r.confirmations.noteMessages(end, head.Type != singer.TypeSchema)
		r.endsWithState = false
		if err := r.running.write(lines[:end]); err != nil {
			return err
		}
		lines = lines[end:]
	}
	return nil
}

// plainRecords gives the length of the records at the start of the lines that need nothing prepared.
func (r *relay) plainRecords(lines []byte) (length int) {
	var known []byte
	for line := range bytes.Lines(lines) {
		if known == nil || !bytes.HasPrefix(line, known) {
			head := singer.Peek(line)
			if _, hasRecords := r.oldest[head.Stream]; head.Type != singer.TypeRecord || !hasRecords {
				break
			}
			known = line[:head.Length]
		}
		length += len(line)
	}
	return length
}

// prepare has a process ready that takes the message in its turn.
func (r *relay) prepare(head singer.Head, line []byte) (err error) {
	if r.wouldOvertake(head, line) {
		slog.Debug("ending the target, so that it loads its records before the next message", "stream", head.Stream, "type", head.Type)
		if err := r.end(); err != nil {
			return err
		}
	}
	if r.running == nil {
		if r.running, err = r.start(); err != nil {
			return err
		}
		r.announced, r.hasRows, r.oldest = map[string]bool{}, map[string]bool{}, map[string]int64{}
		r.confirmations.noteStart()
	}
	switch _, hasRecords := r.oldest[head.Stream]; {
	case head.Type == singer.TypeSchema:
		r.schemas[head.Stream], r.announced[head.Stream] = slices.Clone(line), true
	case head.Type == singer.TypeRecord && !hasRecords:
		r.oldest[head.Stream], r.hasRows[head.Stream] = singer.VersionOf(line), true
	case head.Type == singer.TypeBatch:
		r.hasRows[head.Stream] = true
	}
	if schema := r.schemas[head.Stream]; schema != nil && !r.announced[head.Stream] {
		r.announced[head.Stream] = true
		return r.running.write(schema)
	}
	return nil
}

// wouldOvertake reports whether the running process might act on the message ahead of records that it still holds.
func (r *relay) wouldOvertake(head singer.Head, line []byte) bool {
	switch p := &r.options.Profile; {
	case r.running == nil:
	case head.Type == singer.TypeSchema:
		return r.announced[head.Stream] && p.SecondSchema != profile.InOrder
	case head.Type == singer.TypeActivateVersion && p.Activation != profile.InOrder && p.Activation != profile.Ignored:
		// It spares the records of its own version, whenever they are loaded.
		return r.oldest[head.Stream] != 0 && r.oldest[head.Stream] < singer.VersionOf(line)
	}
	return false
}

func (r *relay) passState(line []byte) error {
	r.confirmations.noteState(singer.StateValue(line), len(line))
	if r.running == nil {
		// All before it has been loaded, so it needs no one's word.
		return r.confirmations.confirmAll()
	}
	r.endsWithState = true
	if err := r.running.write(line); err != nil {
		return err
	}
	switch waited, o := r.confirmations.waited(), r.options; {
	case o.FlushInterval == 0:
	case o.Profile.FlushesBy(profile.ByItself) && waited > max(o.Timeout, o.FlushInterval):
		return fmt.Errorf("the target has confirmed nothing for %s (target_timeout_seconds), and was killed", waited.Round(time.Second))
	case !o.Profile.FlushesBy(profile.ByItself) && waited >= o.FlushInterval:
		return r.end()
	}
	return nil
}

// end has the process load all that it holds, and checks that it says so.
func (r *relay) end() error {
	// A target prints only a state that it has been given, and some only if no record follows that.
	if !r.endsWithState {
		if err := r.running.write(singer.StateLine(r.confirmations.repeatState())); err != nil {
			return err
		}
	}
	err := r.running.end()
	if r.running = nil; err != nil {
		return err
	}
	switch hasPrinted, unconfirmed := r.confirmations.noteEnd(r.hasRows); {
	case !hasPrinted:
		return errors.New("the target ended without printing a state, so nothing counts as loaded; check that it is a Singer target, and that its stdout is not redirected")
	case r.options.Profile.RepeatsStates:
		return r.confirmations.confirmAll()
	case unconfirmed != "":
		return fmt.Errorf("%w, first those of %s (if it is a pipelinewise target or target-duckdb, set target)", errUnconfirmed, unconfirmed)
	}
	return nil
}

// close ends the last process. After a failure that is killed, since its input may be incomplete.
func (r *relay) close() (err error) {
	if r.running != nil && r.err == nil {
		err = r.end()
	}
	if r.running != nil {
		r.running.abort()
	}
	r.running, r.err = nil, cmp.Or(r.err, errClosed)
	return err
}
