package emit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

var keyed = &rows.Shape{Key: keyset.Order{&table.Column{Name: "id"}}}

type rig struct {
	t      *testing.T
	out    bytes.Buffer
	output *Output
	feed   *Feed
}

func newRig(t *testing.T) *rig {
	state, err := bookmarks.Parse(nil)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t}
	r.output = New(&r.out, state, spec.Run{})
	r.feed = r.output.Stream("s").Feed(spec.Stream{Name: "s"}, bookmarks.Bookmark{}, nil)
	return r
}

func (r *rig) check(err error) {
	if err != nil {
		r.t.Error(err)
	}
}

// send writes a record that stands for any other.
func send(to *Writer, id string) error {
	return to.DeleteKey(fmt.Appendf(nil, `{"id":%q`, id), time.Now())
}

// messages gives the id of each record, and the warnings of each STATE.
func (r *rig) messages() (summary []string) {
	r.check(r.output.Flush())
	for line := range bytes.Lines(r.out.Bytes()) {
		var m struct {
			Record *struct{ ID string }
			Value  struct {
				Bookmarks map[string]struct{ Warnings []string }
			}
		}
		if r.check(json.Unmarshal(line, &m)); m.Record != nil {
			summary = append(summary, m.Record.ID)
		} else {
			summary = append(summary, "state "+strings.Join(m.Value.Bookmarks["s"].Warnings, " "))
		}
	}
	return summary
}

// race has a chunk read a row, and gives the log every chance to send a newer change before the chunk is written.
func race(t *testing.T, shape *rows.Shape) []string {
	r := newRig(t)
	var log sync.WaitGroup
	logEnded := make(chan struct{})
	_, err := r.output.Buffer().Chunk(t.Context(), r.feed, shape, Records, func(to *Writer) error {
		log.Go(func() {
			defer close(logEnded)
			buffer := r.output.Buffer()
			r.check(send(buffer.Hold(r.feed, shape), "newer"))
			r.check(buffer.Release())
		})
		// A gate for which the log is waiting lets no further chunk in.
		for r.feed.gate.TryRLock() {
			r.feed.gate.RUnlock()
			select {
			case <-logEnded:
				return send(to, "older")
			default:
				runtime.Gosched()
			}
		}
		return send(to, "older")
	})
	r.check(err)
	log.Wait()
	return r.messages()
}

func TestChunkIsWrittenBeforeANewerEvent(t *testing.T) {
	if got := race(t, keyed); !slices.Equal(got, []string{"older", "newer"}) {
		t.Errorf("the order is %q", got)
	}
	// An append-only feed has no order to keep, and so shows that the log does win the race when it may.
	if got := race(t, &rows.Shape{}); !slices.Equal(got, []string{"newer", "older"}) {
		t.Errorf("with no key the order is %q", got)
	}
}

func TestNoChunkIsReadUntilTheLogsRecordsAreWritten(t *testing.T) {
	r := newRig(t)
	buffer := r.output.Buffer()
	r.check(send(buffer.Hold(r.feed, keyed), "event"))
	if r.feed.gate.TryRLock() {
		t.Fatal("a chunk may be read while the log's record is in a buffer")
	}
	r.check(buffer.Release())
	_, err := r.output.Buffer().Chunk(t.Context(), r.feed, keyed, Records, func(to *Writer) error { return send(to, "chunk") })
	if got := r.messages(); err != nil || !slices.Equal(got, []string{"event", "chunk"}) {
		t.Errorf("the order is %q (%v)", got, err)
	}
}

func TestNoStateIsAheadOfItsRows(t *testing.T) {
	r := newRig(t)
	buffer := r.output.Buffer()
	r.check(send(buffer.Hold(r.feed, keyed), "1"))
	r.check(r.output.State())
	r.check(buffer.Commit(r.feed, step.Warn("past 1")))
	r.check(r.output.State())
	if got := r.messages(); !slices.Equal(got, []string{"state ", "1", "state past 1"}) {
		t.Errorf("the messages are %q", got)
	}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, errors.New("broken pipe") }

func TestBookmarkStaysWhenItsRowsCannotBeWritten(t *testing.T) {
	output := New(closedPipe{}, nil, spec.Run{})
	feed, buffer := output.Stream("s").Feed(spec.Stream{}, bookmarks.Bookmark{}, nil), output.Buffer()
	if err := send(buffer.Hold(feed, keyed), strings.Repeat("x", flushBytes/2)); err != nil {
		t.Fatal(err)
	}
	if err := buffer.Commit(feed, step.Warn("past it")); !IsLostTarget(err) || feed.Bookmark().Warnings != nil {
		t.Errorf("the commit gives %v, and leaves %q", err, feed.Bookmark().Warnings)
	}
}

func TestFailedChunkAndStoppedFeedSendNothing(t *testing.T) {
	r, cause := newRig(t), errors.New("the table changed")
	buffer := r.output.Buffer()
	_, failed := buffer.Chunk(t.Context(), r.feed, keyed, Records, func(to *Writer) error { return errors.Join(send(to, "half"), cause) })
	r.check(r.feed.Stop(cause))
	_, stopped := buffer.Chunk(t.Context(), r.feed, keyed, Records, func(to *Writer) error { return send(to, "late") })
	r.check(buffer.Release())
	if records, _ := r.feed.Sent(); !errors.Is(failed, cause) || !errors.Is(stopped, cause) || records != 0 || r.messages() != nil {
		t.Errorf("the chunks give %v and %v, and send %q", failed, stopped, r.messages())
	}
}
