package emit

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"tap-mysql/internal/singer"
)

// ErrSchemaMustWait says that a stream cannot take another SCHEMA in this run.
var ErrSchemaMustWait = errors.New("the table's columns changed during the run, and some targets let older rows " +
	"overwrite newer ones after a second SCHEMA; nothing is lost: run the tap again to go on")

// Stream is one name in the messages.
type Stream struct {
	name   string
	output *Output
	// hasRecords is true if a record has been sent since the SCHEMA.
	hasRecords atomic.Bool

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
	if s.hasRecords.Load() && !s.output.run.Target.TakesHints {
		if err := s.makeTargetLoad(); err != nil {
			return err
		}
	}
	s.schema = schema
	s.hasRecords.Store(false)
	return s.output.writer.Schema(schema)
}

// makeTargetLoad has the target load the records that it holds. ACTIVATE_VERSION does that, and retires nothing once
// a copy is whole.
func (s *Stream) makeTargetLoad() error {
	run, b := &s.output.run, s.feeds[0].Bookmark()
	if s.isMerged() || !run.Follow || !run.ActivateVersion || b.Copy != nil || b.Unversioned {
		return ErrSchemaMustWait
	}
	return s.output.writer.ActivateVersion(s.name, b.Version)
}

// covers reports whether every record of the second SCHEMA is valid under the first.
func covers(held, next *singer.Schema) bool {
	return slices.Equal(held.Key, next.Key) && !slices.ContainsFunc(next.Properties, func(property singer.Property) bool {
		return !slices.ContainsFunc(held.Properties, func(other singer.Property) bool {
			return other.Name == property.Name && bytes.Equal(other.Schema, property.Schema)
		})
	})
}
