package emit

import (
	"bytes"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"tap-mysql/internal/singer"
)

// Stream is one name in the messages.
type Stream struct {
	name   string
	output *Output
	// hasRecords is true if a record has been sent since the SCHEMA.
	hasRecords atomic.Bool
	// isUnflushed is true if one has been sent since the target was last made to load them.
	isUnflushed atomic.Bool
	// isOrderInDoubt is true from a SCHEMA that relied on an unknown loader's habit until Doubts is called.
	isOrderInDoubt atomic.Bool

	mu sync.Mutex
	// schema is the one that the target holds.
	schema *singer.Schema
	// united is the one that a merged stream needs.
	united *singer.Schema
	feeds  []*Feed
}

// Stream starts a stream, of which nothing has been sent yet.
func (o *Output) Stream(name string) *Stream { return &Stream{name: name, output: o} }

// Announce sends a SCHEMA, unless the target has one that serves.
func (s *Stream) Announce(schema *singer.Schema) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schema != nil && covers(s.schema, schema) && reflect.DeepEqual(s.schema.Columns, schema.Columns) {
		return nil
	}
	if s.schema != nil {
		if err := s.makeRoomForSchema(); err != nil {
			return err
		}
	}
	s.schema = schema
	s.hasRecords.Store(false)
	return s.output.writer.Schema(s.adapted(schema))
}

// covers reports whether every record of the second SCHEMA is valid under the first.
func covers(held, next *singer.Schema) bool {
	return slices.Equal(held.Key, next.Key) && !slices.ContainsFunc(next.Properties, func(property singer.Property) bool {
		return !slices.ContainsFunc(held.Properties, func(other singer.Property) bool {
			return other.Name == property.Name && bytes.Equal(other.Schema, property.Schema)
		})
	})
}
