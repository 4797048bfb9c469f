package pgtable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"tap-mysql/internal/loader/column"
	"tap-mysql/internal/loader/jsonscan"
	"tap-mysql/internal/singer"
)

// maxRowBytes bounds the rows that are encoded at once, which can be far larger than records that omit fields.
const maxRowBytes = 6 << 20

// maxWarnings bounds what a stream whose every record has new fields can leave in memory and in the log.
const maxWarnings = 100

// unversioned is the version of a row that has none.
const unversioned = math.MinInt64

// encoder turns records into rows. It serves one goroutine.
type encoder struct {
	*rows
	table *Table
	// values holds the JSON of each field of the current record, and nil for one that it lacks.
	values [][]byte
	// repeated holds the last value of each field that the loader adds, and its cell.
	repeated   []struct{ value, cell []byte }
	lastMember [][]byte
	// envelope is that of the last RECORD message.
	envelope envelope
}

// encode parses records until they or the room for rows run out, or until one is at fault.
func (t *Table) encode(p *plan, records []record, bare bool) *rows {
	e := &encoder{rows: newRows(p), table: t, values: make([][]byte, len(p.fields))}
	e.repeated = make([]struct{ value, cell []byte }, len(p.fields))
	now := time.Now()
	stamps := [...][]byte{
		fromBatchTime:   singer.Quote(now.UTC().Format("2006-01-02T15:04:05.000000Z")),
		fromBatchMillis: strconv.AppendInt(nil, now.UnixMilli(), 10),
		fromStartMillis: strconv.AppendInt(nil, t.db.started.UnixMilli(), 10),
		fromDefault:     nil,
	}
	for ; e.taken < len(records) && len(e.data) < maxRowBytes; e.taken++ {
		if e.err = e.parse(records[e.taken].text, bare); e.err == nil {
			stamps[fromTimeExtracted] = e.envelope.extracted
			e.err = e.appendRow(stamps[:])
		}
		if e.err != nil {
			return e.rows
		}
	}
	e.keepLastOfEachKey()
	return e.rows
}

func isNull(value []byte) bool { return len(value) == 0 || value[0] == 'n' }

func (e *encoder) appendRow(stamps [][]byte) (err error) {
	if err := e.noteVersion(); err != nil {
		return err
	}
	p := e.plan
	r := row{start: len(e.data), record: e.taken, keyStart: len(e.keys), deleted: !isNull(e.values[p.deletedAt])}
	e.data = binary.BigEndian.AppendUint16(e.data, uint16(len(p.fields)))
	for i := range p.fields {
		f := &p.fields[i]
		if f.origin != fromRecord {
			e.values[i] = stamps[f.origin]
		}
		if e.values[i] == nil {
			e.values[i] = f.constant
		}
		if f.origin == fromRecord {
			e.data, err = e.appendCell(e.data, f, f.encode, e.values[i])
		} else {
			err = e.appendRepeated(i)
		}
		if err != nil {
			return err
		}
	}
	for _, at := range p.key {
		f := &p.fields[at]
		if isNull(e.values[at]) {
			return fmt.Errorf("the record has no value for the key property %s; choose key properties that are never null", f.name)
		}
		if e.keys, err = e.appendCell(e.keys, f, f.encodeKey, e.values[at]); err != nil {
			return err
		}
	}
	r.end, r.keyEnd, r.keyHead = len(e.data), len(e.keys), keyHead(e.keys[r.keyStart:])
	e.list = append(e.list, r)
	e.noteMember()
	return nil
}

// appendCell appends a value with its length, as COPY and arrays both have it.
func (e *encoder) appendCell(dst []byte, f *field, encode column.Encoder, value []byte) ([]byte, error) {
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(dst, nullLength)
	if isNull(value) {
		return dst, nil
	}
	dst, err := encode(dst, value)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthSize))
	switch {
	case err == nil, f.origin == fromTimeExtracted && column.IsAltered(err):
	case f.encodeKey == nil && e.table.db.settings.allows(err):
		e.warn(alteredWarning(f.name, err))
	default:
		if errors.Is(err, column.ErrMisfit) {
			e.misfit = &misfit{f.name, value}
			if e.misfit.widen(f.pgType, f.declared) == f.pgType {
				e.misfit = nil
			}
		}
		return dst, e.table.valueError(f, f.pgType, value, err)
	}
	return dst, nil
}

func (e *encoder) appendRepeated(at int) (err error) {
	last, f := &e.repeated[at], &e.plan.fields[at]
	if last.cell == nil || !bytes.Equal(last.value, e.values[at]) {
		last.value = e.values[at]
		last.cell, err = e.appendCell(last.cell[:0], f, f.encode, last.value)
	}
	e.data = append(e.data, last.cell...)
	return err
}

func (e *encoder) noteVersion() error {
	version, value := int64(unversioned), e.values[e.plan.version]
	last := &e.repeated[e.plan.version]
	if len(e.list) > 0 && bytes.Equal(last.value, value) {
		return nil
	}
	if last.value = value; !isNull(value) {
		var err error
		if version, err = strconv.ParseInt(string(bytes.Trim(value, `"`)), 10, 64); err != nil {
			return errors.New("the record's version is not a whole number of 64 bits; report it to the tap's authors")
		}
	}
	e.lowest, e.highest = min(e.lowest, version), max(e.highest, version)
	return nil
}

func (e *encoder) noteMember() {
	same := e.lastMember != nil
	for i, at := range e.plan.member {
		same = same && bytes.Equal(e.lastMember[i], e.values[at])
	}
	if same || len(e.plan.member) == 0 {
		return
	}
	e.lastMember = e.lastMember[:0]
	var names []string
	for _, at := range e.plan.member {
		value := e.values[at]
		if e.lastMember = append(e.lastMember, value); len(value) > 0 && value[0] == '"' {
			value = jsonscan.Text(value)
		}
		names = append(names, string(value))
	}
	e.members[jsonList(names)] = true
}

func (e *encoder) warn(warning string) {
	if len(e.warnings) < maxWarnings {
		e.warnings[warning] = true
	}
}
