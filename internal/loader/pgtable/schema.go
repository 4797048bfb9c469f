package pgtable

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"tap-mysql/internal/singer"
)

// Schema is a SCHEMA message, with the COLUMNS message before it if there was one.
type Schema struct {
	Properties []singer.Property
	Key        []string
	Columns    *singer.Columns
	// Split names the split that the tap runs a part of, or is empty.
	Split string
}

// The columns that every table has.
const (
	deletedAt    = "_sdc_deleted_at"
	tableVersion = "_sdc_table_version"
)

// origin says where a column's values come from.
type origin uint8

const (
	fromRecord origin = iota
	fromTimeExtracted
	fromBatchTime
	fromBatchMillis
	fromStartMillis
	// fromDefault is for a column that the SCHEMA predates.
	fromDefault
)

var (
	instantSchema = json.RawMessage(`{"type":"string","format":"date-time"}`)
	integerSchema = json.RawMessage(`{"type":"integer"}`)
)

// property is a column that a SCHEMA needs.
type property struct {
	name   string
	schema json.RawMessage
	origin origin
	// own is true for a column that the loader adds.
	own bool
	// id, was and constant are from the COLUMNS message. Only a column that has just been added has a constant.
	id, was  string
	constant json.RawMessage
}

// recordMetadata are the columns of add_record_metadata, as the Singer SDK names them.
var recordMetadata = []property{
	{name: "_sdc_extracted_at", schema: instantSchema, origin: fromTimeExtracted},
	{name: "_sdc_received_at", schema: instantSchema, origin: fromBatchTime},
	{name: "_sdc_batched_at", schema: instantSchema, origin: fromBatchTime},
	{name: "_sdc_sequence", schema: integerSchema, origin: fromBatchMillis},
	{name: "_sdc_sync_started_at", schema: integerSchema, origin: fromStartMillis},
}

func (s *Schema) declares(name string) bool {
	return slices.ContainsFunc(s.Properties, func(p singer.Property) bool { return p.Name == name })
}

// isMerged reports whether the rows come from several tables, which other loaders may be writing too.
func (s *Schema) isMerged() bool {
	return s.declares(singer.SourceDatabase) && s.declares(singer.SourceTable)
}

// Check finds what is wrong with the messages themselves.
func (s *Schema) Check() error {
	for i, name := range s.Key {
		if !s.declares(name) || slices.Contains(s.Key[:i], name) {
			return fmt.Errorf("the key property %q is not among the properties, or stands twice", name)
		}
	}
	if s.Columns == nil {
		return nil
	}
	if s.isMerged() {
		return errors.New("a merged stream takes no COLUMNS message, since its members migrate one by one")
	}
	for _, changed := range s.Columns.Changed {
		if !s.declares(changed.Name) || changed.ID == "" {
			return fmt.Errorf("the COLUMNS message before it names %q, which has no id or is not among the properties", changed.Name)
		}
	}
	owners := map[string]string{}
	for _, p := range s.properties(false) {
		if other, taken := owners[p.id]; taken && !p.own {
			return fmt.Errorf("the COLUMNS message before it gives %q and %q the same id", other, p.name)
		}
		owners[p.id] = p.name
	}
	return nil
}

// properties lists the columns that the SCHEMA needs: its own, and then the loader's.
func (s *Schema) properties(withMetadata bool) []property {
	all := make([]property, 0, len(s.Properties))
	place := map[string]int{}
	for i, p := range s.Properties {
		all, place[p.Name] = append(all, property{name: p.Name, schema: p.Schema, id: p.Name, was: p.Name}), i
	}
	if s.Columns != nil {
		for _, changed := range s.Columns.Changed {
			p := &all[place[changed.Name]]
			p.id, p.was, p.constant = changed.ID, cmp.Or(changed.Was, p.name), changed.Default
		}
	}
	added := []property{{name: deletedAt, schema: instantSchema}, {name: tableVersion, schema: integerSchema}}
	if withMetadata {
		added = append(added, recordMetadata...)
	}
	for _, p := range added {
		p.own = true
		if at, declared := place[p.name]; !declared {
			all = append(all, p)
		} else if p.origin == fromRecord {
			all[at] = p
		}
	}
	return all
}
