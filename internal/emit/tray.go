package emit

import (
	"cmp"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tap-mysql/internal/typed"
)

// tray turns rows of one feed and layout into one file after another. It is safe for concurrent use.
type tray struct {
	feed   *Feed
	layout *typed.Layout
	// waits keeps the rows in memory until their file is due. That costs less than an open file where they are few.
	waits bool
	// mayRepeatKeys leaves only the last of the waiting rows of each key.
	mayRepeatKeys bool
	// outlastsChunks lets a bookmark pass rows that are not in a published file yet. The tray is then on the shelf.
	outlastsChunks bool

	mu sync.Mutex
	// frames are the rows that wait.
	frames []byte
	file   File
	// rows counts those for the next file.
	rows int
	// run gathers rows for one write to the file.
	run []byte
}

func (t *tray) output() *Output { return t.feed.Stream.output }

// add takes whole frames.
func (t *tray) add(frames []byte) error {
	shelf := &t.output().shelf
	if err := t.locked(func() error { return t.take(frames) }); err != nil || !t.waits {
		return err
	}
	if fullest := shelf.overflow(); fullest != nil {
		return fullest.seal()
	}
	return nil
}

// locked makes a failure final for the run if a bookmark may have passed the tray's rows, or else for the tray's chunk.
func (t *tray) locked(do func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	shelf := &t.output().shelf
	err := shelf.failure()
	if err == nil {
		err = do()
	}
	if err != nil && t.outlastsChunks {
		err = shelf.fail(err)
	}
	if err != nil {
		t.empty()
	}
	shelf.note(t)
	return err
}

func (t *tray) take(frames []byte) error {
	limit := t.output().run.Batch.Rows
	for len(frames) > 0 {
		rest := frames
		for len(rest) > 0 && (limit == 0 || t.rows < limit) {
			var row []byte
			if _, row, rest = cutFrame(rest); !t.waits {
				t.run = append(t.run, row...)
			}
			t.rows++
		}
		if t.waits {
			t.frames = append(t.frames, frames[:len(frames)-len(rest)]...)
		} else if err := t.writeRun(); err != nil {
			return err
		}
		if frames = rest; t.rows == limit || t.isFull() {
			if err := t.publish(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tray) isFull() bool { return len(t.frames) > waitingBytes || t.file != nil && t.file.IsFull() }

func (t *tray) writeRun() error {
	run := t.run
	if t.run = run[:0]; len(run) == 0 {
		return nil
	}
	return t.write(run)
}

func (t *tray) write(rows []byte) (err error) {
	if t.file == nil {
		if t.file, err = t.output().files.Create(t.layout); err != nil {
			return err
		}
	}
	return t.file.Write(rows)
}

// writeWaiting keeps each row in the place of its key's last change, since a target may take two spellings of a key for one.
func (t *tray) writeWaiting() error {
	last := map[string]int{}
	for rest := t.frames; len(rest) > 0 && t.mayRepeatKeys; {
		var key []byte
		key, _, rest = cutFrame(rest)
		last[string(key)] = len(rest)
	}
	for rest := t.frames; len(rest) > 0; {
		var key, row []byte
		if key, row, rest = cutFrame(rest); !t.mayRepeatKeys || last[string(key)] == len(rest) {
			t.run = append(t.run, row...)
		}
		if len(t.run) >= flushBytes {
			if err := t.writeRun(); err != nil {
				return err
			}
		}
	}
	return t.writeRun()
}

func (t *tray) publish() error {
	defer t.empty()
	if err := t.writeWaiting(); err != nil || t.file == nil {
		return err
	}
	file := t.file
	t.file = nil
	message, err := file.Publish()
	if err != nil {
		return err
	}
	return t.output().writer.Records(message)
}

func (t *tray) empty() {
	if t.file != nil {
		t.file.Discard()
	}
	t.frames, t.file, t.rows, t.run = nil, nil, 0, nil
}

// seal publishes the rows so far, and announces their file.
func (t *tray) seal() error { return t.locked(t.publish) }

// sealEarly is for a tray that may be nil, and that has no rows unless it is on the shelf.
func (t *tray) sealEarly() {
	if t != nil {
		_ = t.seal() // The shelf keeps the failure for the next write.
	}
}

func (t *tray) endChunk() error {
	if t.outlastsChunks {
		return nil
	}
	return t.seal()
}

// abandon drops the rows of a chunk that failed, unless they share a file with others.
func (t *tray) abandon() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.outlastsChunks {
		t.empty()
	}
}

// waitingBytes bounds the rows that wait on the shelf, and those of any other tray.
const waitingBytes = 32 << 20

// shelf holds the trays with rows that a bookmark may have passed. They are sealed before each STATE.
type shelf struct {
	hasHadRows atomic.Bool

	mu sync.Mutex
	// trays gives the size of the rows that wait in each, and waiting their sum.
	trays   map[*tray]int
	waiting int
	lost    error
}

// lostRowsError says that rows which a bookmark may have passed are in no file, so that no STATE may follow.
type lostRowsError struct{ cause error }

func (e *lostRowsError) Error() string { return e.cause.Error() }
func (e *lostRowsError) Unwrap() error { return e.cause }

// note needs the tray's lock.
func (s *shelf) note(t *tray) {
	if !t.outlastsChunks {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting += len(t.frames) - s.trays[t]; t.rows == 0 {
		delete(s.trays, t)
		return
	}
	if s.trays == nil {
		s.trays = map[*tray]int{}
	}
	s.trays[t] = len(t.frames)
	s.hasHadRows.Store(true)
}

func (s *shelf) fail(cause error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lost = cmp.Or[error](s.lost, &lostRowsError{cause})
	return s.lost
}

func (s *shelf) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lost
}

func (s *shelf) hasRows() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.trays) > 0
}

// overflow gives the fullest tray if too much is waiting.
func (s *shelf) overflow() (fullest *tray) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting <= waitingBytes {
		return nil
	}
	for t, size := range s.trays {
		if size > s.trays[fullest] {
			fullest = t
		}
	}
	return fullest
}

// seal seals the trays that are picked, or with nil all. It fails if any tray ever has.
func (s *shelf) seal(picks func(*tray) bool) error {
	const atOnce = 4
	var picked []*tray
	s.mu.Lock()
	for t := range s.trays {
		if picks == nil || picks(t) {
			picked = append(picked, t)
		}
	}
	s.mu.Unlock()
	var sealing errgroup.Group
	sealing.SetLimit(atOnce)
	for _, t := range picked {
		sealing.Go(t.seal)
	}
	return cmp.Or(sealing.Wait(), s.failure())
}
