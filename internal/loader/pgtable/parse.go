package pgtable

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"tap-mysql/internal/loader/jsonscan"
)

// The faults of a line that is no message.
var (
	ErrNotJSON = errors.New("the line is not one whole JSON object; see the tap's log, and keep all but messages off its stdout")
	ErrNotUTF8 = errors.New("the line is not UTF-8; have the tap write UTF-8, as PYTHONIOENCODING=utf-8 does")
)

// envelope is a RECORD message without its record. A run of messages often shares one.
type envelope struct {
	head, tail         []byte
	version, extracted []byte
}

// parse fills the values from a RECORD message or a bare record.
func (e *encoder) parse(text []byte, bare bool) error {
	if !utf8.Valid(text) {
		return ErrNotUTF8
	}
	rest, sameHead := bytes.CutPrefix(text, e.envelope.head)
	inside, sameTail := bytes.CutSuffix(rest, e.envelope.tail)
	c, parsed := jsonscan.New(inside), false
	if bare || e.envelope.head != nil && sameHead && sameTail {
		e.parseRecord(&c)
		parsed = c.Done()
	}
	if !parsed && bare {
		return ErrNotJSON
	}
	if !parsed {
		if err := e.parseMessage(text); err != nil {
			return err
		}
	}
	if !isNull(e.envelope.version) {
		e.values[e.plan.version] = e.envelope.version
	}
	return nil
}

func (e *encoder) parseMessage(text []byte) error {
	e.envelope = envelope{}
	c := jsonscan.New(text)
	for more := c.Open('{'); more; more = c.Next('}') {
		switch name := c.Name(); {
		case string(name) == `"record"` && c.Peek() == '{':
			e.envelope.head = text[:c.Offset()]
			e.parseRecord(&c)
			e.envelope.tail = text[c.Offset():]
		case string(name) == `"version"`:
			e.envelope.version = c.Value()
		case string(name) == `"time_extracted"`:
			e.envelope.extracted = c.Value()
		default:
			c.Value()
		}
	}
	switch {
	case !c.Done():
		return ErrNotJSON
	case e.envelope.head == nil:
		return errors.New("the RECORD message has no record that is an object; report it to the tap's authors")
	}
	return nil
}

// parseRecord is quickest for fields in the order of the SCHEMA.
func (e *encoder) parseRecord(c *jsonscan.Cursor) {
	clear(e.values)
	fields, next := e.plan.fields, 0
	for more := c.Open('{'); more; more = c.Next('}') {
		if next >= len(fields) || fields[next].label == "" || !c.Expect(fields[next].label) {
			name := c.Name()
			if name == nil {
				return
			}
			at, declared := e.plan.places[string(jsonscan.Text(name))]
			if !declared {
				e.pass(name, c.Value())
				continue
			}
			next = at
		}
		e.values[next] = c.Value()
		next++
	}
}

// pass warns of a field that the SCHEMA lacks.
func (e *encoder) pass(name, value []byte) {
	if !isNull(value) {
		e.warn(fmt.Sprintf("the field %.200s is not in the SCHEMA, and is not loaded; refresh the tap's catalog", name))
	}
}
