package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"tap-mysql/internal/textfile"
)

// entry is a stream as any of the MySQL taps writes it, and as Meltano rewrites it.
type entry struct {
	ID     string `json:"tap_stream_id"`
	Stream string `json:"stream"`
	Table  string `json:"table_name"`
	Schema struct {
		Selected   flag                    `json:"selected"`
		Properties map[string]columnSchema `json:"properties"`
	} `json:"schema"`
	Metadata []struct {
		Breadcrumb []string `json:"breadcrumb"`
		Metadata   metadata `json:"metadata"`
	} `json:"metadata"`
	Selected flag `json:"selected"`
	underscored
}

// underscored holds the keys that the Meltano SDK keeps on the entry. People also write them in the metadata.
type underscored struct {
	DatabaseName      string  `json:"database_name"`
	ReplicationMethod string  `json:"replication_method"`
	ReplicationKey    string  `json:"replication_key"`
	KeyProperties     columns `json:"key_properties"`
}

type columnSettings struct {
	Inclusion         string `json:"inclusion"`
	Selected          flag   `json:"selected"`
	SelectedByDefault flag   `json:"selected-by-default"`
}

type columnSchema struct {
	columnSettings
	Type   json.RawMessage `json:"type"`
	Format json.RawMessage `json:"format"`
}

type metadata struct {
	columnSettings
	underscored
	Database     string  `json:"database-name"`
	Datatype     string  `json:"datatype"`
	SchemaName   string  `json:"schema-name"`
	Method       string  `json:"replication-method"`
	ForcedMethod string  `json:"forced-replication-method"`
	Key          string  `json:"replication-key"`
	Keys         columns `json:"key-properties"`
	TableKeys    columns `json:"table-key-properties"`
	ViewKeys     columns `json:"view-key-properties"`
}

// flag is a boolean that may be absent or quoted.
type flag int8

const (
	unset flag = iota
	off
	on
)

func (f *flag) UnmarshalJSON(data []byte) error {
	switch value, ok := textfile.Boolean(string(bytes.Trim(data, `"`))); {
	case ok && value:
		*f = on
	case ok:
		*f = off
	case string(data) != "null":
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[bool]()}
	}
	return nil
}

// columns is a list of names, or one name alone.
type columns []string

func (c *columns) UnmarshalJSON(data []byte) error {
	var name string
	if json.Unmarshal(data, &name) != nil {
		return json.Unmarshal(data, (*[]string)(c))
	}
	if name != "" {
		*c = columns{name}
	}
	return nil
}

// splitEntries leaves the streams as text, so that only one at a time is held decoded.
func splitEntries(data []byte) ([]json.RawMessage, error) {
	var document struct {
		Streams []json.RawMessage `json:"streams"`
	}
	if err := json.Unmarshal(data, &document); err != nil || document.Streams == nil {
		return nil, errors.New(`it is not an object with a "streams" array; make a catalog with --discover`)
	}
	return document.Streams, nil
}

func parseEntry(raw []byte, index int) (*entry, error) {
	e := new(entry)
	err := json.Unmarshal(raw, e)
	wrong, isWrong := errors.AsType[*json.UnmarshalTypeError](err)
	if !isWrong {
		return e, err
	}
	field := strings.NewReplacer("columnSettings.", "", "underscored.", "", "metadata.metadata.", "metadata.").Replace(wrong.Field)
	return nil, fmt.Errorf("%s: %s must be %s; correct it, or make the catalog again with --discover",
		e.label(index), cmp.Or(field, "the entry"), describeKind(wrong.Type.Kind()))
}

func (e *entry) label(index int) string {
	if e.ID == "" {
		return fmt.Sprintf("stream number %d", index+1)
	}
	return fmt.Sprintf("stream %.200q", e.ID)
}

func describeKind(kind reflect.Kind) string {
	switch kind {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}
