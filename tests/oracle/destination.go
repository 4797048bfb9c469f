package oracle

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Destination is a set of tables that upsert by key, or append without one, and honour deletes and
// ACTIVATE_VERSION. The zero value is empty and ready.
type Destination struct {
	// SkipValidation saves time on big tables by not checking records against their SCHEMA.
	SkipValidation bool
	// IgnoreActivateVersion behaves as the pipelinewise targets do.
	IgnoreActivateVersion bool
	// ReadParquet, unless it is nil, gives the rows of a Parquet file.
	ReadParquet func(path string) ([]Record, error)

	tables map[string]*table
}

type table struct {
	schema   *schema
	key      []string
	rows     map[string]row
	arrivals int
}

type row struct {
	record  json.RawMessage
	version int64
	arrival int
}

// Apply loads one message and returns how many records it carried.
func (d *Destination) Apply(m Message) (records int, err error) {
	if m.Type == TypeState {
		return 0, nil
	}
	if m.Type == TypeSchema {
		return 0, d.declare(m)
	}
	t := d.tables[m.Stream]
	if t == nil {
		return 0, fmt.Errorf("%s for %s before any SCHEMA", m.Type, m.Stream)
	}
	switch m.Type {
	case TypeRecord:
		return 1, d.load(t, m.RawRecord, m.Record, m.Version)
	case TypeBatch:
		return d.loadBatch(t, m)
	}
	if !d.IgnoreActivateVersion {
		maps.DeleteFunc(t.rows, func(_ string, r row) bool { return r.version < m.Version })
	}
	return 0, nil
}

// Rows returns a stream's live rows in the order of their last arrival.
func (d *Destination) Rows(stream string) []Record {
	t := d.tables[stream]
	if t == nil {
		return nil
	}
	records := make([]Record, 0, len(t.rows))
	for _, r := range t.inOrder() {
		records = append(records, r.fields())
	}
	return records
}

// Clone returns an independent copy, for trying several futures from one point.
func (d *Destination) Clone() *Destination {
	clone := *d
	clone.tables = make(map[string]*table, len(d.tables))
	for name, t := range d.tables {
		copied := *t
		copied.rows = maps.Clone(t.rows)
		clone.tables[name] = &copied
	}
	return &clone
}

func (d *Destination) declare(m Message) error {
	s, err := parseSchema(m.Schema)
	if err != nil {
		return fmt.Errorf("SCHEMA of %s: %w", m.Stream, err)
	}
	if d.tables == nil {
		d.tables = map[string]*table{}
	}
	t := d.tables[m.Stream]
	if t == nil {
		t = &table{rows: map[string]row{}}
		d.tables[m.Stream] = t
	}
	t.schema = s
	if !slices.Equal(t.key, m.KeyProperties) {
		t.rekey(m.KeyProperties)
	}
	return nil
}

func (d *Destination) load(t *table, raw json.RawMessage, record Record, version int64) error {
	if !d.SkipValidation {
		if err := t.schema.validate(raw); err != nil {
			return err
		}
	}
	for _, column := range t.key {
		if record.Field(column) == "null" {
			return fmt.Errorf("key column %q is null or missing", column)
		}
	}
	t.arrivals++
	identity := t.identity(record, t.arrivals)
	if record.IsDelete() {
		delete(t.rows, identity)
		return nil
	}
	t.rows[identity] = row{record: raw, version: version, arrival: t.arrivals}
	return nil
}

func (d *Destination) loadBatch(t *table, m Message) (records int, err error) {
	read := readBatchFile
	if m.Encoding.Format == "parquet" && d.ReadParquet != nil {
		read = d.readParquetFile
	} else if m.Encoding.Format != "jsonl" {
		return 0, fmt.Errorf("BATCH in format %q", m.Encoding.Format)
	}
	for _, address := range m.Manifest {
		seen := map[string]bool{}
		// SDK targets give the rows of a batch no version, whatever the message says, unless a field holds one.
		err := read(address, m.Encoding.Compression, func(raw json.RawMessage) error {
			records++
			var record Record
			if err := json.Unmarshal(raw, &record); err != nil {
				return err
			}
			// They may merge a file in one statement.
			if identity := t.identity(record, records); seen[identity] {
				return fmt.Errorf("the key %s stands twice", identity)
			}
			seen[t.identity(record, records)] = true
			const field = "_sdc_table_version"
			version, isVersioned := record[field]
			if !isVersioned {
				return d.load(t, raw, record, 0)
			}
			delete(record, field)
			var number int64
			badNumber := json.Unmarshal(version, &number)
			raw, err := json.Marshal(record)
			return errors.Join(badNumber, err, d.load(t, raw, record, number))
		})
		if err != nil {
			return records, fmt.Errorf("%s: %w", address, err)
		}
	}
	return records, nil
}

func (d *Destination) readParquetFile(address, _ string, visit func(json.RawMessage) error) error {
	location, err := url.Parse(address)
	if err != nil {
		return err
	}
	records, err := d.ReadParquet(location.Path)
	for i := 0; err == nil && i < len(records); i++ {
		var raw json.RawMessage
		if raw, err = json.Marshal(records[i]); err == nil {
			err = visit(raw)
		}
	}
	return err
}

func readBatchFile(address, compression string, visit func(json.RawMessage) error) error {
	location, err := url.Parse(address)
	if err != nil {
		return err
	}
	file, err := os.Open(location.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	var text io.Reader = file
	if compression == "gzip" {
		if text, err = gzip.NewReader(file); err != nil {
			return err
		}
	}
	for decoder := json.NewDecoder(text); err == nil; {
		var raw json.RawMessage
		if err = decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = visit(raw)
		}
	}
	return err
}

// identity is the key's JSON, so keys compare by bytes and never by the source's collation.
func (t *table) identity(record Record, arrival int) string {
	if len(t.key) == 0 {
		return strconv.Itoa(arrival)
	}
	parts := make([]string, len(t.key))
	for i, column := range t.key {
		parts[i] = record.Field(column)
	}
	return strings.Join(parts, ",")
}

func (t *table) rekey(key []string) {
	rows := t.inOrder()
	t.key = key
	clear(t.rows)
	for _, r := range rows {
		t.rows[t.identity(r.fields(), r.arrival)] = r
	}
}

func (t *table) inOrder() []row {
	return slices.SortedFunc(maps.Values(t.rows), func(a, b row) int { return cmp.Compare(a.arrival, b.arrival) })
}

func (r row) fields() Record {
	var record Record
	_ = json.Unmarshal(r.record, &record) // It parsed when it arrived.
	return record
}
