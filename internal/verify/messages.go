package verify

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/singer"
)

// messageFile is the output of one or more runs. It stands for a table that upserts by key, and honours
// deletes and ACTIVATE_VERSION.
type messageFile string

func (messageFile) locate(context.Context, []*delivery) error { return nil }

func (messageFile) close() {}

func (f messageFile) read(ctx context.Context, streams []*delivery, into *sorter) error {
	replays := map[string]*replay{}
	for _, group := range byStream(streams) {
		r := newReplay(group, string(f), into)
		defer r.end()
		replays[r.stream] = r
	}
	return eachLine(ctx, string(f), func(number int, line []byte) error {
		m, err := parseMessage(line)
		if r := replays[string(m.stream)]; err == nil && r != nil {
			r.isFound = true
			err = r.apply(ctx, &m)
		}
		if errors.Is(err, errNotObject) || errors.Is(err, errNotMessage) {
			return fault.Input("line %d of %s is not a Singer message: %v; give --against the tap's whole output, "+
				"or the folder that target-jsonl writes to", number, f, err)
		}
		return err
	})
}

var errNotMessage = errors.New("a field that its type needs is missing or wrong")

type message struct {
	kind, stream, record, version, manifest, member []byte
}

func parseMessage(line []byte) (m message, err error) {
	err = eachMember(line, func(name, value []byte) {
		switch string(name) {
		case "type":
			m.kind = unquote(value)
		case "stream":
			m.stream = unquote(value)
		case "record":
			m.record = value
		case "version":
			m.version = value
		case "manifest":
			m.manifest = value
		case "member":
			m.member = value
		}
	})
	if err == nil && string(m.kind) != "STATE" && (m.kind == nil || m.stream == nil) {
		err = errNotMessage
	}
	return m, err
}

// replay takes the messages of one stream.
type replay struct {
	*sorting
	stream, place string
	into          *sorter
	// isFound is true if the destination has the stream.
	isFound bool
}

func newReplay(group []*delivery, place string, into *sorter) *replay {
	return &replay{sorting: newSorting(group), stream: group[0].sentAs(), place: place, into: into}
}

func (r *replay) end() {
	for _, p := range r.parts {
		if p.isHistory = true; r.isFound {
			p.place = r.place
		}
	}
	r.noteStrangers()
}

func (r *replay) apply(ctx context.Context, m *message) (err error) {
	var version int64
	if !isNull(m.version) {
		if version, err = strconv.ParseInt(string(m.version), 10, 64); err != nil {
			return errNotMessage
		}
	}
	switch string(m.kind) {
	case "RECORD":
		return r.add(m.record, version)
	case "ACTIVATE_VERSION":
		for _, p := range r.parts {
			p.activations = append(p.activations, version)
		}
	case singer.TypeActivateMember:
		p, err := r.partOf(m.member)
		if p != nil && r.members != nil {
			p.activations = append(p.activations, version)
		}
		return err
	case "BATCH":
		return r.addBatch(ctx, m.manifest)
	}
	return nil
}

func (r *replay) add(record []byte, version int64) error {
	p, err := r.partOf(record)
	if p == nil || err != nil {
		return err
	}
	s := stamp{version: version, activations: uint32(len(p.activations))}
	if err := p.digester.load(record, &s); err != nil {
		return err
	}
	p.bar.Add(1)
	return p.digester.addTo(r.into, s)
}

func (r *replay) addFile(ctx context.Context, path string) error {
	return eachLine(ctx, path, func(number int, record []byte) error {
		err := r.add(record, 0)
		if errors.Is(err, errNotObject) {
			return fault.Input("line %d of %s is not a record: %v; mend or remove the line", number, path, err)
		}
		return err
	})
}

func (r *replay) addBatch(ctx context.Context, manifest []byte) error {
	var addresses []string
	if json.Unmarshal(manifest, &addresses) != nil {
		return errNotMessage
	}
	for _, address := range addresses {
		path, ok := localPath(address)
		if !ok {
			return fault.Input("a BATCH message of %s names a file that is not local; verify against the target's tables instead", r.stream)
		}
		add := r.addFile
		if filepath.Ext(path) == ".parquet" {
			add = r.addParquet
		}
		if err := add(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

func localPath(address string) (string, bool) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "file" {
		return "", false
	}
	path := parsed.Host + parsed.Path
	if trimmed := strings.TrimPrefix(path, "/"); filepath.VolumeName(trimmed) != "" {
		path = trimmed
	}
	return filepath.FromSlash(path), true
}
