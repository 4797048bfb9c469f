package singer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// Property is one field of a record, with its JSON Schema.
type Property struct {
	Name   string
	Schema json.RawMessage
}

// Schema is the content of a SCHEMA message.
type Schema struct {
	Stream string
	// Properties keep their order, which targets use for new tables.
	Properties     []Property
	Key            []string
	ReplicationKey string
	// Columns is the hint that goes just before it, or nil.
	Columns *Columns
	// Split names the split that the sender is a part of, whose other parts may be loaded into the same table meanwhile.
	Split string
}

// Line gives the message.
func (s *Schema) Line() []byte {
	line := fmt.Appendf(nil, `{"type":"SCHEMA","stream":%s,"schema":{"type":"object","properties":{`, Quote(s.Stream))
	for i, property := range s.Properties {
		if i > 0 {
			line = append(line, ',')
		}
		line = fmt.Appendf(line, "%s:%s", Quote(property.Name), property.Schema)
	}
	line = fmt.Appendf(line, `}},"key_properties":%s`, quoteAll(s.Key))
	if s.ReplicationKey != "" {
		line = fmt.Appendf(line, `,"bookmark_properties":[%s]`, Quote(s.ReplicationKey))
	}
	if s.Split != "" {
		line = fmt.Appendf(line, `,"x-split":%s`, Quote(s.Split))
	}
	return append(line, "}\n"...)
}

// Schema writes a SCHEMA message, with nothing between it and its hint.
func (w *Writer) Schema(schema *Schema) error {
	if schema.Columns != nil {
		return w.write(false, schema.Columns.Line(), schema.Line())
	}
	return w.write(false, schema.Line())
}

// ActivateVersion tells the target to retire the stream's rows of other versions.
func (w *Writer) ActivateVersion(stream string, version int64) error {
	return w.write(false, fmt.Appendf(nil, `{"type":"ACTIVATE_VERSION","stream":%s,"version":%d}`+"\n", Quote(stream), version))
}

// Envelope is the part of a RECORD message that a run of rows shares: Head, the record, then Tail.
type Envelope struct {
	Head, Tail []byte
}

// NewEnvelope gives the envelope for rows read at one moment. A version of 0 is left out.
func NewEnvelope(stream string, version int64, extracted time.Time) Envelope {
	var tail []byte
	if version != 0 {
		tail = strconv.AppendInt(append(tail, `,"version":`...), version, 10)
	}
	tail = append(tail, `,"time_extracted":"`...)
	tail = extracted.UTC().AppendFormat(tail, "2006-01-02T15:04:05.000000Z")
	return Envelope{
		Head: fmt.Appendf(nil, `{"type":"RECORD","stream":%s,"record":`, Quote(stream)),
		Tail: append(tail, "\"}\n"...),
	}
}

// Quote gives text as a JSON string.
func Quote(text string) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return bytes.TrimSuffix(quoted.Bytes(), []byte("\n"))
}

func quoteAll(texts []string) []byte {
	quoted := make([][]byte, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(quoted, []byte(",")))
}
