package runner

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"tap-mysql/internal/statefile"
)

// confirmations knows which states have been sent to the target and how far it has confirmed them. States are numbered from 1, and 0
// is the one that the run started from. It is safe for concurrent use.
//
// A target may print a state that mixes the bookmarks of several that it was given, or that lacks some. So each bookmark is
// confirmed on its own, and only if the tap did send it.
type confirmations struct {
	file *statefile.File

	mu sync.Mutex
	// saved is what the file holds, and last is the state of number sent.
	saved, last state
	// forms lists for each stream the forms that its bookmark has had, from the saved one on.
	forms map[string][]form
	// ends gives the bytes of output up to the end of each state, from the confirmed one to the one last sent.
	ends            []int64
	sent, confirmed int
	// covering is the first state that follows all there is to load.
	covering int
	bytes    int64

	// hasPrinted is true once the present process has printed a state, and since is when the target last confirmed one.
	hasPrinted bool
	since      time.Time
}

// form is one value of a bookmark, which the states from a number on have had.
type form struct {
	digest [sha256.Size]byte
	from   int
}

// saveError is a failure of the state file, and not of the target.
type saveError struct{ error }

func newConfirmations(file *statefile.File, value []byte) *confirmations {
	first, _ := parseState(value) // The tap wrote it.
	l := &confirmations{file: file, saved: first.clone(), last: first, forms: map[string][]form{}, ends: []int64{0}, since: time.Now()}
	for stream, bookmark := range first.bookmarks {
		l.forms[stream] = []form{{digest: digestOf(bookmark)}}
	}
	return l
}

// noteMessages counts messages other than STATE.
func (l *confirmations) noteMessages(length int, needLoading bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytes += int64(length); needLoading {
		l.covering = l.sent + 1
	}
}

func (l *confirmations) noteState(value []byte, length int) {
	next, _ := parseState(value) // The tap wrote it.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes += int64(length)
	l.add(next)
}

// repeatState notes that the last state is sent again, and gives it.
func (l *confirmations) repeatState() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(l.last)
	return l.last.encode()
}

func (l *confirmations) add(next state) {
	l.sent, l.ends = l.sent+1, append(l.ends, l.bytes)
	for stream, bookmark := range next.bookmarks {
		if l.forms[stream] == nil {
			l.forms[stream] = []form{{}}
		}
		if bytes.Equal(bookmark, l.last.bookmarks[stream]) {
			continue
		}
		if forms, digest := l.forms[stream], digestOf(bookmark); digest != forms[len(forms)-1].digest {
			l.forms[stream] = append(forms, form{digest, l.sent})
		}
	}
	l.last = next
}

// confirm takes a line that the target printed, and saves what it confirms.
func (l *confirmations) confirm(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	printed, ok := parseState(line)
	if !ok || printed.bookmarks == nil && slices.ContainsFunc(slices.Collect(maps.Keys(printed.others)), l.isForeign) {
		return fmt.Errorf("the target printed a line that is no state, %.60q; have it write all else to stderr", bytes.TrimSpace(line))
	}
	if printed.bookmarks == nil {
		return nil // Some print an empty state when they have none.
	}
	places := map[string]int{}
	for stream, bookmark := range printed.bookmarks {
		if isNothing(bookmark) {
			continue
		}
		digest := digestOf(bookmark)
		if places[stream] = slices.IndexFunc(l.forms[stream], func(f form) bool { return f.digest == digest }); places[stream] < 0 {
			return fmt.Errorf("the target printed a bookmark of %.200q that it was not given, or an older one than before; "+
				"it must print states as they are", stream)
		}
	}
	for stream, place := range places {
		l.forms[stream], l.saved.bookmarks[stream] = l.forms[stream][place:], printed.bookmarks[stream]
	}
	for key, value := range printed.others {
		if !l.isForeign(key) {
			l.saved.others[key] = value
		}
	}
	l.hasPrinted = true
	earliest, _ := l.savedRange()
	return l.save(earliest)
}

func (l *confirmations) isForeign(key string) bool { return l.last.others[key] == nil }

// confirmAll saves the last state.
func (l *confirmations) confirmAll() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.saved = l.last.clone()
	for stream, forms := range l.forms {
		l.forms[stream] = forms[len(forms)-1:]
	}
	since := l.since
	defer func() { l.since = since }() // The target has not been made to load, so the next records need not wait for that.
	return l.save(l.sent)
}

// savedRange gives the first and the last state that the saved one may stand for, since several in a row can be alike.
func (l *confirmations) savedRange() (earliest, latest int) {
	latest = l.sent
	for _, forms := range l.forms {
		if earliest = max(earliest, forms[0].from); len(forms) > 1 {
			latest = min(latest, forms[1].from-1)
		}
	}
	// Alike or not, a state that the target prints is one that it was given.
	return min(max(earliest, l.confirmed+1), latest), latest
}

func (l *confirmations) save(confirmed int) error {
	if err := l.file.Save(l.saved.encode()); err != nil {
		return &saveError{err}
	}
	l.advance(confirmed)
	return nil
}

func (l *confirmations) advance(confirmed int) {
	if confirmed > l.confirmed {
		l.ends, l.confirmed, l.since = l.ends[confirmed-l.confirmed:], confirmed, time.Now()
	}
}

func (l *confirmations) noteStart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hasPrinted = false
}

// noteEnd follows a process that has ended well. Of the streams that it had rows of, it names one whose last bookmark is not saved.
func (l *confirmations) noteEnd(streams map[string]bool) (hasPrinted bool, unconfirmed string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for stream, forms := range l.forms {
		// A bookmark may have come back to the form that is saved.
		if last := len(forms) - 1; forms[0].digest == forms[last].digest {
			l.forms[stream] = forms[last:]
		}
	}
	_, latest := l.savedRange()
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		// A merged stream has no bookmark of its name.
		if forms, isKnown := l.forms[stream]; latest < l.covering && (!isKnown || len(forms) > 1) {
			return l.hasPrinted, stream
		}
	}
	if l.since = time.Now(); l.hasPrinted {
		l.advance(l.sent)
	}
	return l.hasPrinted, ""
}

// waited gives the time since the target last confirmed anything, or 0 if it keeps up by itself.
func (l *confirmations) waited() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hasPrinted && l.confirmed >= l.sent-1 {
		return 0
	}
	return time.Since(l.since)
}

func (l *confirmations) delivered() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.covering <= l.confirmed {
		return l.bytes
	}
	return l.ends[0]
}

func isNothing(bookmark json.RawMessage) bool {
	return string(bookmark) == "null" || bookmark[0] == '{' && string(bytes.TrimSpace(bookmark[1:])) == "}"
}
