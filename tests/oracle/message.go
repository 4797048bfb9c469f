// Package oracle judges the tap's output. It loads Singer messages as an ideal target would, and
// compares the result with the source through code that shares nothing with the tap.
package oracle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// The types of message.
const (
	TypeSchema          = "SCHEMA"
	TypeRecord          = "RECORD"
	TypeState           = "STATE"
	TypeActivateVersion = "ACTIVATE_VERSION"
	TypeBatch           = "BATCH"
)

const deletedAt = "_sdc_deleted_at"

// Record holds each field's JSON exactly as it was written.
type Record map[string]json.RawMessage

// Field returns a field's JSON, and "null" if the record lacks it.
func (r Record) Field(name string) string {
	if value, ok := r[name]; ok {
		return string(value)
	}
	return "null"
}

// IsDelete reports whether the record removes its row.
func (r Record) IsDelete() bool { return r.Field(deletedAt) != "null" }

// Message is one line of Singer output.
type Message struct {
	Type          string          `json:"type"`
	Stream        string          `json:"stream"`
	Schema        json.RawMessage `json:"schema"`
	KeyProperties []string        `json:"key_properties"`
	RawRecord     json.RawMessage `json:"record"`
	Version       int64           `json:"version"`
	Value         json.RawMessage `json:"value"`
	Manifest      []string        `json:"manifest"`
	Encoding      struct {
		Format      string `json:"format"`
		Compression string `json:"compression"`
	} `json:"encoding"`

	// Record is RawRecord split into fields.
	Record Record `json:"-"`
}

// ParseMessage reads one line.
func ParseMessage(line []byte) (Message, error) {
	var m Message
	if !utf8.Valid(line) {
		return m, errors.New("not UTF-8")
	}
	if err := json.Unmarshal(line, &m); err != nil {
		return m, err
	}
	switch m.Type {
	case TypeRecord:
		err := json.Unmarshal(m.RawRecord, &m.Record)
		return m, err
	case TypeSchema, TypeState, TypeActivateVersion, TypeBatch:
		return m, nil
	default:
		return m, fmt.Errorf("unknown message type %q", m.Type)
	}
}

// Decode is json.Unmarshal, but keeps numbers exact as json.Number.
func Decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
