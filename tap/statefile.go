package tap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/textfile"
)

// loadState reads the state for a sync, a check or a verification. No path is a first run.
func loadState(path string) (*bookmarks.State, error) {
	if path == "" {
		return bookmarks.Parse(nil)
	}
	file, err := readStateFile(path)
	if err != nil {
		return nil, err
	}
	if doubt := file.doubtIfEmpty(); doubt != "" {
		slog.Warn(fmt.Sprintf("%s %s. Restore the last good state if you have it; to start afresh on purpose, pass {} or no --state",
			describeFile("state", path), doubt))
	}
	return file.state, nil
}

// stateFile is a file of one state, or of many, as a target prints them. The last one counts.
type stateFile struct {
	state *bookmarks.State
	// last is where the state came from, and earlier is the state with bookmarks that precedes it. Either may be nil.
	last, earlier *textfile.Piece
	// other is the first piece after the last state that is no Singer message either, and passed is one before it.
	other, passed *textfile.Piece
	// pieces counts all, and messages the Singer messages other than STATE.
	pieces, messages int
	// head is that of the last state.
	head stateHead
}

// stateHead tells what a JSON object is, at little cost.
type stateHead struct {
	Type      string     `json:"type"`
	Bookmarks presence   `json:"bookmarks"`
	Syncing   presence   `json:"currently_syncing"`
	Value     *stateHead `json:"value"`
	Wrapped   *stateHead `json:"singer_state"`
}

// presence says whether a key is there, and whether it holds anything.
type presence struct{ present, filled bool }

func (p *presence) UnmarshalJSON(data []byte) error {
	*p = presence{true, slices.Contains(data, '"')}
	return nil
}

// inner gives the state in a STATE message or in Meltano's wrapper, and otherwise the head itself.
func (h *stateHead) inner() *stateHead {
	switch {
	case h.Wrapped != nil:
		return h.Wrapped
	case h.Type == "STATE" && h.Value != nil:
		return h.Value
	}
	return h
}

const passLastLine = `, and if it has a state on each line, pass only the last, which "tail -n 1" gives`

var otherMessages = []string{"SCHEMA", "RECORD", "ACTIVATE_VERSION", "BATCH"}

func readStateFile(path string) (*stateFile, error) {
	data, err := readFile("state", path)
	if err != nil {
		return nil, err
	}
	pieces, err := textfile.Pieces(data)
	if err != nil {
		return nil, unreadable("state", path, err)
	}
	f := new(stateFile)
	for piece := range pieces {
		if f.add(piece); f.pieces-f.messages > textfile.MaxMembers {
			return nil, unreadable("state", path, fmt.Errorf("it holds more than the limit of %d JSON values; check that it is the right file%s",
				textfile.MaxMembers, passLastLine))
		}
	}
	chosen, err := f.choose(data)
	if err != nil {
		return nil, unreadable("state", path, err)
	}
	if f.state, err = bookmarks.Parse(chosen); err != nil {
		return nil, err
	}
	if f.head.Wrapped != nil && f.head.Bookmarks.present {
		slog.Warn(describeFile("state", path) + `: the "bookmarks" beside "singer_state" are ignored; move them inside it if they are meant`)
	}
	if f.pieces > 1 {
		f.explainChoice(describeFile("state", path))
	}
	return f, nil
}

func (f *stateFile) add(piece textfile.Piece) {
	f.pieces++
	var head stateHead
	if piece.Kind == textfile.Whole {
		_ = json.Unmarshal(piece.Bytes(), &head) // What does not fit is no state, or bookmarks.Parse says why.
	}
	switch {
	case slices.Contains(otherMessages, head.Type):
		f.messages++
	case head.inner() != &head, head.Bookmarks.present, head.Syncing.present, isEmptyObject(piece.Bytes()):
		if f.head.inner().Bookmarks.filled {
			f.earlier = f.last
		}
		f.last, f.head, f.passed, f.other = &piece, head, cmp.Or(f.passed, f.other), nil
	case f.other == nil:
		f.other = &piece
	}
}

func isEmptyObject(value []byte) bool {
	return value[0] == '{' && string(bytes.TrimSpace(value[1:])) == "}"
}

// choose gives the JSON of the state that counts. It does not go back past anything that may be a later state
// which a person has edited.
func (f *stateFile) choose(whole []byte) ([]byte, error) {
	switch {
	case f.last == nil && f.messages > 0:
		return nil, errors.New("it holds the tap's messages, and no STATE among them; pass the last state that the target printed, " +
			"or none to start afresh")
	case f.last == nil:
		return textfile.Clean(whole)
	case f.other == nil || f.other.Kind == textfile.Torn:
		return f.last.Bytes(), f.last.Check()
	}
	remedy := fmt.Sprintf("or, to go on from the state on line %d, remove all that follows that state", f.last.Line())
	if f.other.Kind == textfile.Damaged && f.other.Bytes()[0] == '{' {
		return nil, fmt.Errorf("%w; %s", f.other.Check(), remedy)
	}
	return nil, fmt.Errorf("line %d: what follows the state is neither a state nor a Singer message; correct it %s", f.other.Line(), remedy)
}

// explainChoice says which of several pieces counts, and what was odd about the others.
func (f *stateFile) explainChoice(file string) {
	line := f.last.Line()
	switch {
	case f.other != nil:
		slog.Warn(fmt.Sprintf("%s: what begins on line %d is cut short, so the state on line %d counts, and some rows may be sent again",
			file, f.other.Line(), line))
	case f.passed != nil:
		slog.Warn(fmt.Sprintf("%s: line %d is no state and is passed over; the last state, on line %d, counts", file, f.passed.Line(), line))
	default:
		slog.Info(fmt.Sprintf("%s: the last state, on line %d, counts", file, line))
	}
	if f.messages > 0 {
		slog.Warn(fmt.Sprintf("%s holds the tap's own messages, so the rows before line %d count as delivered; "+
			"unless a target has loaded them all, pass the last state that the target printed", file, line))
	}
	if lost := f.lostBookmarks(); len(lost) > 0 {
		slog.Warn(fmt.Sprintf("%s: the state on line %d lacks %s of the one on line %d, first %.200s, and a stream with none is copied again; "+
			"to go on from line %[4]d instead, remove all that follows that state", file, line, counted(len(lost), "bookmark"), f.earlier.Line(), lost[0]))
	}
}

// lostBookmarks finds nothing among the states of one pipeline, since a run passes on every bookmark.
func (f *stateFile) lostBookmarks() []string {
	if f.earlier == nil || f.earlier.Check() != nil {
		return nil
	}
	earlier, err := bookmarks.Parse(f.earlier.Bytes())
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(earlier.Names(), func(name string) bool { return f.state.Has(name) || !earlier.Has(name) })
}

// doubtIfEmpty says why a file that gives no bookmark is unlikely to be meant so. A state that is plainly empty is.
func (f *stateFile) doubtIfEmpty() string {
	const effect = "so every stream starts afresh and everything is copied again"
	empty, _ := bookmarks.Parse(nil)
	switch {
	case len(f.state.Names()) > 0 || f.head.inner().Bookmarks.present:
		return ""
	case !bytes.Equal(f.state.Value(), empty.Value()):
		return `has no "bookmarks", ` + effect + "; it is probably another kind of file, or a part of a state"
	case f.last == nil:
		return "is empty, " + effect + "; probably a run failed before its target printed a state, or the shell emptied the file " +
			`because the same command redirects to it with ">"`
	}
	return ""
}
