package loader

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"tap-mysql/internal/loader/jsonscan"
	"tap-mysql/internal/loader/pgtable"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/table"
)

// input reads the messages and queues them. It serves one goroutine.
type input struct {
	job     *Job
	db      *pgtable.Database
	queue   *queue
	streams map[string]*stream
	line    int64
	// last is the stream of the last RECORD, and lastHead the start of its line, through its type and its stream.
	last     *stream
	lastHead []byte
}

// maxHead passes over the lines whose record comes before their stream.
const maxHead = 256

const askTheAuthors = "report it to the tap's authors"

var errTornLine = errors.New("the input ends inside this line, so the tap was cut off; see its log, then run again with the last saved state")

func (in *input) read() error {
	number, err := eachLine(in.job.In, func(number int64, line []byte, ended bool) error {
		if in.line = number; !ended && !isObject(line) {
			return errTornLine
		}
		return in.dispatch(line)
	})
	if failed, ofStream := errors.AsType[*streamError](err); ofStream {
		return fmt.Errorf("line %d, stream %.200s: %w", number, failed.stream, failed.error)
	} else if err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

type streamError struct {
	error
	stream []byte
}

func isObject(line []byte) bool {
	c := jsonscan.New(line)
	eachMember(&c, "record", func() { eachMember(&c, "", func() { c.Value() }) })
	return line[0] == '{' && c.Done()
}

// heading reads no more of a message than it takes to find its type and its stream.
func heading(line []byte) (messageType, streamName []byte, length int) {
	c := jsonscan.New(line)
	for more := c.Open('{'); more; more = c.Next('}') {
		switch name := c.Name(); {
		case string(name) == `"type"` && c.Peek() == '"':
			messageType = c.Value()
		case string(name) == `"stream"` && c.Peek() == '"':
			streamName = c.Value()
		default:
			eachMember(&c, "", func() { c.Value() })
		}
		if messageType != nil && streamName != nil {
			break
		}
	}
	return messageType, streamName, c.Offset()
}

func (in *input) dispatch(line []byte) error {
	if in.last != nil && bytes.HasPrefix(line, in.lastHead) {
		return in.queue.addRecord(in.last, line, in.line, "", in.line)
	}
	messageType, streamName, length := heading(line)
	in.last, in.lastHead = nil, append(in.lastHead[:0], line[:min(length, maxHead)]...)
	// A RECORD is checked when it is loaded.
	if string(messageType) != `"RECORD"` || streamName == nil {
		if !isObject(line) {
			return pgtable.ErrNotJSON
		}
		if !utf8.Valid(line) {
			return pgtable.ErrNotUTF8
		}
	}
	var handle func(*input, []byte, []byte) error
	switch string(messageType) {
	case `"RECORD"`:
		handle = (*input).record
	case `"STATE"`:
		return in.state(line)
	case `"SCHEMA"`:
		handle = (*input).schema
	case `"ACTIVATE_VERSION"`, `"` + singer.TypeActivateMember + `"`:
		handle = (*input).activation
	case `"BATCH"`:
		handle = (*input).batch
	case `"` + singer.TypeColumns + `"`:
		handle = (*input).columns
	case "":
		return errors.New("the message has no type; keep all but messages off the tap's stdout")
	default:
		return fmt.Errorf("the message type %.60s is unknown; upgrade target-pg, or have the tap leave it out", messageType)
	}
	if streamName == nil {
		return fmt.Errorf("the %s message names no stream; %s", jsonscan.Text(messageType), askTheAuthors)
	}
	name := jsonscan.Text(streamName)
	if err := handle(in, name, line); err != nil {
		return &streamError{err, name}
	}
	return nil
}

// declared gives a stream that is ready for records.
func (in *input) declared(name []byte) (*stream, error) {
	s := in.streams[string(name)]
	switch {
	case s == nil || s.schemaLine == nil:
		return nil, errors.New("the message comes before the stream's SCHEMA; give the loader the tap's output from its start")
	case s.columns != nil:
		return nil, errors.New("the message stands between a COLUMNS message and its SCHEMA; " + askTheAuthors)
	}
	return s, nil
}

// named gives a stream, which may be new.
func (in *input) named(name []byte) *stream {
	if in.streams[string(name)] == nil {
		in.streams[string(name)] = &stream{name: string(name), showsCopies: in.job.ShowCopies}
	}
	return in.streams[string(name)]
}

func (in *input) record(name, line []byte) error {
	s, err := in.declared(name)
	if err != nil {
		return err
	}
	if len(in.lastHead) < maxHead {
		in.last = s
	}
	return in.queue.addRecord(s, line, in.line, "", in.line)
}

func (in *input) state(line []byte) error {
	var value []byte
	c := jsonscan.New(line)
	eachMember(&c, "value", func() { value = c.Value() })
	switch {
	case value == nil:
		return errors.New("the STATE message has no value; " + askTheAuthors)
	case string(value) != "null":
		in.queue.addState(state{in.line, bytes.Clone(value)})
	}
	return nil
}

// decode reads a message other than a RECORD.
func decode[Message any](line []byte) (*Message, error) {
	message := new(Message)
	err := json.Unmarshal(line, message)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("the message's %s has the wrong type; %s", wrong.Field, askTheAuthors)
	} else if err != nil {
		return nil, pgtable.ErrNotJSON
	}
	return message, nil
}

// storable spells a name as jsonscan does.
func storable(name string) string { return strings.ReplaceAll(name, "\x00", "\uFFFD") }

type columnsMessage struct {
	singer.Columns
	Receipt string `json:"receipt"`
}

func (in *input) columns(name, line []byte) error {
	message, err := decode[columnsMessage](line)
	if err != nil {
		return err
	}
	if message.Version < 1 || message.Revision < 1 {
		return errors.New("the COLUMNS message needs a version and a revision; " + askTheAuthors)
	}
	in.named(name).columns = message
	return nil
}

func (in *input) schema(name, line []byte) error {
	s := in.named(name)
	if s.columns == nil && bytes.Equal(line, s.schemaLine) {
		return nil
	}
	schema, err := parseSchema(line)
	if err != nil {
		return err
	}
	t := &task{stream: s, line: in.line, size: len(line), schema: schema}
	if s.columns != nil {
		schema.Columns, t.receipt = &s.columns.Columns, s.columns.Receipt
	}
	if err := schema.Check(); err != nil {
		return fmt.Errorf("the SCHEMA cannot be used: %w; correct the tap's catalog, or a mapper that changes the stream", err)
	}
	if s.table == nil {
		if s.table, err = in.db.Table(s.name); err != nil {
			return err
		}
		s.progress = in.job.Progress.Stream(s.name, table.Name{Database: s.table.Name().Schema, Table: s.table.Name().Table})
		in.queue.addStream(s)
	}
	s.schemaLine, s.columns = bytes.Clone(line), nil
	return in.queue.add(t)
}

func parseSchema(line []byte) (*pgtable.Schema, error) {
	message, err := decode[struct {
		Schema struct {
			Properties json.RawMessage `json:"properties"`
		} `json:"schema"`
		Key   []string `json:"key_properties"`
		Split string   `json:"x-split"`
	}](line)
	if err != nil {
		return nil, err
	}
	schema, seen := &pgtable.Schema{Split: storable(message.Split)}, map[string]bool{}
	for _, name := range message.Key {
		schema.Key = append(schema.Key, storable(name))
	}
	c := jsonscan.New(message.Schema.Properties)
	for more := c.Open('{'); more; more = c.Next('}') {
		name := string(jsonscan.Text(c.Name()))
		if seen[name] {
			return nil, fmt.Errorf("the SCHEMA has the property %q twice; correct the tap's catalog", name)
		}
		schema.Properties, seen[name] = append(schema.Properties, singer.Property{Name: name, Schema: c.Value()}), true
	}
	if !c.Done() {
		return nil, errors.New("the SCHEMA has no properties; correct the tap's catalog")
	}
	return schema, nil
}

func (in *input) activation(name, line []byte) error {
	s, err := in.declared(name)
	if err != nil {
		return err
	}
	message, err := decode[struct {
		Type    string         `json:"type"`
		Version *int64         `json:"version"`
		Member  *singer.Member `json:"member"`
		Receipt string         `json:"receipt"`
	}](line)
	switch {
	case err != nil:
		return err
	case message.Version == nil:
		return errors.New("the message has no version; " + askTheAuthors)
	case (message.Type == singer.TypeActivateMember) != (message.Member != nil),
		message.Member != nil && (message.Member.Database == "" || message.Member.Table == ""):
		return errors.New("ACTIVATE_MEMBER, and no other message, names a member by its database and table; " + askTheAuthors)
	case !in.job.Config.ActivateVersion:
		return nil
	}
	return in.queue.add(&task{stream: s, line: in.line, activation: &activation{*message.Version, message.Member}, receipt: message.Receipt})
}
