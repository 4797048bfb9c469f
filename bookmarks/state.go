package bookmarks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/textfile"
)

const wrapperKey = "singer_state"

type object = map[string]json.RawMessage

// State is a Singer state. Bookmarks that are never put, and keys beside them, pass through unchanged.
type State struct {
	wrapped   bool
	others    object
	bookmarks object
	former    formerColumns
}

// Parse reads a state, Meltano's wrapper around one, or a whole STATE message. No data is the empty state.
func Parse(data []byte) (*State, error) {
	top, ok := parseObject(data)
	state := &State{}
	if inner, wrapped := top[wrapperKey]; wrapped {
		top, ok = parseObject(inner)
		state.wrapped = true
	} else if string(top["type"]) == `"STATE"` {
		top, ok = parseObject(top["value"])
	}
	if !ok {
		return nil, fault.Input(`the state is not a JSON object; pass the last state that the target printed, such as {"bookmarks": {}}`)
	}
	if state.bookmarks, ok = parseObject(top["bookmarks"]); !ok {
		return nil, fault.Input(`"bookmarks" in the state is not a JSON object; give it one entry for each stream`)
	}
	if err := refuseOtherDocument(top); err != nil {
		return nil, err
	}
	delete(top, "bookmarks")
	top["currently_syncing"] = json.RawMessage("null")
	state.others, state.former = top, parseFormerColumns(top[formerColumnsKey])
	return state, nil
}

// otherDocumentKeys mark a catalog, a config, Meltano's own storage, or a bookmark with nothing around it.
var otherDocumentKeys = []string{"streams", "host", "completed", "partial", "replication_method", "log_file", "record"}

// refuseOtherDocument catches a file that would pass for an empty state and so cause a silent reload.
func refuseOtherDocument(top object) error {
	if _, has := top["bookmarks"]; has {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if slices.Contains(otherDocumentKeys, key) || textfile.Nearest(key, []string{"bookmarks", wrapperKey}) != "" {
			return fault.Input(`the state has no "bookmarks", but has %q; pass the last state that the target printed, or none to start afresh`, key)
		}
	}
	return nil
}

func parseObject(data []byte) (object, bool) {
	var parsed object
	if len(data) > 0 && json.Unmarshal(data, &parsed) != nil {
		return nil, false
	}
	compacted := object{}
	for key, raw := range parsed {
		var line bytes.Buffer
		_ = json.Compact(&line, raw) // It has just been parsed.
		compacted[key] = line.Bytes()
	}
	return compacted, true
}

// Names gives the names of the streams that have bookmarks, sorted.
func (s *State) Names() []string { return slices.Sorted(maps.Keys(s.bookmarks)) }

// Has reports whether the stream has a bookmark.
func (s *State) Has(name string) bool { return scalar(s.bookmarks[name]) != nil }

// Get gives a stream's bookmark, with any edits applied. A stream that has none gives the zero Bookmark.
func (s *State) Get(name string) (Bookmark, error) {
	if !s.Has(name) {
		return Bookmark{}, nil
	}
	var head struct {
		Version whole `json:"state_version"`
	}
	if json.Unmarshal(s.bookmarks[name], &head) == nil && head.Version > newestFormat {
		return Bookmark{}, fault.Input("the bookmark of %s has state_version %d, and this tap reads up to %d; upgrade tap-mysql",
			name, head.Version, newestFormat)
	}
	bookmark, err := decode(s.bookmarks[name])
	if err = cmp.Or(err, bookmark.checkColumnCounts()); err != nil {
		return Bookmark{}, fault.Input("in the bookmark of %s, %.2000w", name, err)
	}
	return bookmark, s.refuseMistypedKey(name)
}

// mostColumns is twice what a server allows.
const mostColumns = 2 * 4096

// checkColumnCounts refuses lists that no table could have filled, since a run compares each column with the others.
func (b *Bookmark) checkColumnCounts() error {
	switch {
	case b.Definition != nil && len(b.Definition.Columns) > mostColumns:
		return damaged("definition")
	case b.Mark != nil && b.Mark.Definition != nil && len(b.Mark.Definition.Columns) > mostColumns:
		return damaged("mark_definition")
	case len(b.Delivered.Omitted) > mostColumns:
		return damaged("omitted_columns")
	case len(b.Delivered.Withheld) > mostColumns:
		return damaged("withheld_columns")
	}
	return nil
}

// refuseMistypedKey keeps an edit under a wrong or repeated key from being ignored.
func (s *State) refuseMistypedKey(name string) error {
	known := slices.Clone(peerKeys)
	for _, field := range reflect.VisibleFields(reflect.TypeFor[stored]()) {
		known = append(known, strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"))
	}
	seen := map[string]bool{}
	for _, key := range keysOf(s.bookmarks[name]) {
		if seen[key] {
			return fault.Input("the bookmark of %s has the key %q twice; remove one", name, key)
		}
		if seen[key] = true; slices.Contains(known, key) {
			continue
		}
		if nearest := textfile.Nearest(key, known); nearest != "" {
			return fault.Input("the bookmark of %s has the unknown key %q; write %q instead", name, key, nearest)
		}
	}
	return nil
}

// keysOf lists the keys of a valid JSON object as they are written, repeats included.
func keysOf(raw json.RawMessage) (keys []string) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		token, _ := decoder.Token()
		key, _ := token.(string)
		keys, err = append(keys, key), decoder.Decode(new(json.RawMessage))
	}
	return keys
}

// Put replaces a stream's bookmark.
func (s *State) Put(name string, bookmark *Bookmark) {
	s.bookmarks[name] = bookmark.encode()
	if s.former.follow(name, bookmark.Definition) {
		s.others[formerColumnsKey] = s.former.encode()
	}
}

// Switch sets a stream's method, as a person would.
func (s *State) Switch(name string, method spec.Method) error {
	// Without the catalog's last word, this edit wins over a catalog that has changed in the meantime.
	return s.edit(name, object{"replication_method": marshal(string(method)), "catalog_replication_method": []byte("null")})
}

// Resync asks for a stream to be copied again.
func (s *State) Resync(name string) error { return s.edit(name, object{"resync": []byte("true")}) }

// edit changes only the given keys, so that other edits and a peer's keys keep their meaning.
func (s *State) edit(name string, changes object) error {
	keys, ok := parseObject(s.bookmarks[name])
	if !ok {
		_, err := s.Get(name)
		return err
	}
	maps.Copy(keys, changes)
	s.bookmarks[name] = marshal(keys)
	_, err := s.Get(name)
	return err
}

// Value gives the state on one line, for a STATE message.
func (s *State) Value() []byte {
	line := bytes.TrimSuffix(marshal(s.others), []byte("}"))
	line = append(line, `,"bookmarks":{`...)
	for i, name := range s.Names() {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(append(append(line, marshal(name)...), ':'), s.bookmarks[name]...)
	}
	return append(line, "}}"...)
}

// Document gives the state as an indented file, in Meltano's wrapper if it came in one.
func (s *State) Document() []byte {
	value := s.Value()
	if s.wrapped {
		value = marshal(object{wrapperKey: value})
	}
	var document bytes.Buffer
	_ = json.Indent(&document, value, "", "  ") // Value is valid JSON.
	return append(document.Bytes(), '\n')
}
