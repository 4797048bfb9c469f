package cascade

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"tap-mysql/internal/cascade/index"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/step"
	"tap-mysql/internal/value"
)

// indexer keeps a feed's parts of rows in step with the records that are sent. It implements emit.Indexer.
type indexer struct {
	index  *index.Index
	hasher hasher
	// The next three change only while the feed is being planned. sealer is nil unless the key is masked.
	sealer *sealer
	parts  []*part
	weigh  func([]*datum) error

	mu sync.Mutex
	// unweighed are rows of the log, in their order, that wait for the hashes of their text.
	unweighed []*sentRow
}

// sentRow is a row as the index knows it.
type sentRow struct {
	isRemoved bool
	// key is the tokens of the key properties, and form what their JSON needs beyond them.
	key, form []byte
	// data has the shape's noted columns.
	data []datum

	scratch []byte
	hashes  []index.Hash
}

var spareRows = sync.Pool{New: func() any { return new(sentRow) }}

// The JSON of a key's column is its token, that in quotes, or else follows with its length.
const (
	jsonIsToken byte = iota
	jsonIsQuoted
	jsonFollows
)

// Note implements emit.Indexer.
func (l *indexer) Note(encoder *rows.Encoder, cells [][]byte) error {
	return l.note(l.parts, encoder, cells, false)
}

func (l *indexer) note(parts []*part, encoder *rows.Encoder, cells [][]byte, isRemoved bool) error {
	if len(parts) == 0 {
		return nil
	}
	row, _ := spareRows.Get().(*sentRow)
	row.isRemoved, row.data = isRemoved, row.data[:0]
	if err := row.readKey(encoder, cells); err != nil {
		return err
	}
	if l.sealer != nil {
		row.key, row.form = l.sealer.seal(row.key, row.form)
	}
	noted, areFormed := encoder.Noted()
	mustWait := false
	for i := range noted {
		token, err := noted[i].Token(row.scratch[:0], cells)
		if err != nil {
			return err
		}
		if column := noted[i].Column(); !areFormed && column.IsText() {
			row.data, mustWait = append(row.data, l.hasher.datumOf(column, bytes.Clone(token))), true
		} else {
			row.data = append(row.data, datum{hash: l.hasher.hash(token)})
		}
	}
	if !mustWait {
		return row.file(parts)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unweighed = append(l.unweighed, row)
	return nil
}

func (r *sentRow) readKey(encoder *rows.Encoder, cells [][]byte) (err error) {
	r.key, r.form = r.key[:0], r.form[:0]
	isPlain := true
	for i, cell := range encoder.KeyCells() {
		if i > 0 {
			r.key = append(r.key, 0)
		}
		start := len(r.key)
		if r.key, err = cell.Token(r.key, cells); err != nil {
			return err
		} else if r.key == nil {
			return value.ErrNoKey
		}
		if r.scratch, err = cell.JSON(r.scratch[:0], cells); err != nil {
			return err
		}
		switch token, sent := r.key[start:], r.scratch; {
		case bytes.Equal(sent, token):
			r.form = append(r.form, jsonIsToken)
			continue
		case len(sent) == len(token)+2 && sent[0] == '"' && bytes.Equal(sent[1:len(sent)-1], token):
			r.form = append(r.form, jsonIsQuoted)
		default:
			r.form = append(binary.AppendUvarint(append(r.form, jsonFollows), uint64(len(sent))), sent...)
		}
		isPlain = false
	}
	if isPlain {
		r.form = r.form[:0]
	}
	return nil
}

// file puts the row into the parts or takes it out, and gives it up.
func (r *sentRow) file(parts []*part) error {
	defer spareRows.Put(r)
	for _, p := range parts {
		r.hashes = r.hashes[:0]
		for _, at := range p.noted {
			if r.hashes = append(r.hashes, nullHash); at >= 0 {
				r.hashes[len(r.hashes)-1] = r.data[at].hash
			}
		}
		columns := len(r.hashes)
		for lane := range p.Lanes {
			hash, _ := p.laneHash(lane, r.hashes[:columns])
			r.hashes = append(r.hashes, hash)
		}
		if err := r.fileUnder(p, r.hashes[columns:]); err != nil {
			return err
		}
	}
	return nil
}

// fileUnder takes the row's hash in each lane, or 0 where it has none.
func (r *sentRow) fileUnder(p *part, lanes []index.Hash) error {
	write := p.store.Put
	if r.isRemoved {
		write = p.store.Remove
	}
	for lane, hash := range lanes {
		if hash == 0 {
			continue
		}
		others := r.scratch[:0]
		for other, hash := range lanes {
			if other != lane {
				others = appendHash(others, hash)
			}
		}
		others = append(others, r.form...)
		r.scratch = others
		if err := write(hash, r.key, r.scratch); err != nil {
			return err
		}
	}
	return nil
}

// take removes an entry from every lane. It gives the row's key, and that as a record without its closing brace.
func (l *indexer) take(p *part, lane int, hash index.Hash, entry index.Entry, order keyset.Order) (key keyset.Key, record []byte, err error) {
	others := len(p.Lanes) - 1
	row := sentRow{isRemoved: true, key: entry.Key, form: entry.Value[others*index.HashBytes:]}
	if err := row.fileUnder(p, slices.Insert(readHashes(entry.Value, others), lane, hash)); err != nil {
		return nil, nil, err
	}
	tokens, form := row.key, row.form
	if l.sealer != nil {
		if tokens, form, err = l.sealer.open(form); err != nil {
			return nil, nil, err
		}
	}
	key = strings.Split(string(tokens), "\x00")[:len(order)]
	for i, token := range key {
		record = append(append(append(record, ','), singer.Quote(order[i].Name)...), ':')
		kind := jsonIsToken
		if len(form) > 0 {
			kind, form = form[0], form[1:]
		}
		switch kind {
		case jsonIsToken:
			record = append(record, token...)
		case jsonIsQuoted:
			record = append(append(append(record, '"'), token...), '"')
		default:
			size, skip := binary.Uvarint(form)
			record, form = append(record, form[skip:][:size]...), form[skip:][size:]
		}
	}
	record[0] = '{'
	return key, record, nil
}

// fileUnweighed files the rows that wait. It needs a connection, so none may be held.
func (l *indexer) fileUnweighed() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.unweighed) == 0 {
		return nil
	}
	var data []*datum
	for _, row := range l.unweighed {
		for i := range row.data {
			data = append(data, &row.data[i])
		}
	}
	// After an error the rows still wait, so that their records are held back.
	if err := l.weigh(data); err != nil {
		return err
	}
	for len(l.unweighed) > 0 {
		row := l.unweighed[0]
		l.unweighed = l.unweighed[1:]
		if err := row.file(l.parts); err != nil {
			return err
		}
	}
	return nil
}

// Secure implements emit.Indexer.
func (l *indexer) Secure() error {
	if err := l.fileUnweighed(); err != nil {
		return err
	}
	return l.index.Commit()
}

// Vouch implements emit.Indexer.
func (l *indexer) Vouch() step.Step { return step.VouchForIndex(l.index.Serial()) }
