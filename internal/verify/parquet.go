package verify

import (
	"cmp"
	"context"
	"os"

	"tap-mysql/internal/emit"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/lake"
	"tap-mysql/internal/parquet"
)

// lakeFiles stands for the tables that a lake's queries give.
type lakeFiles struct{ *lake.Reader }

func (lakeFiles) locate(context.Context, []*delivery) error { return nil }

func (lakeFiles) close() {}

func (l lakeFiles) read(ctx context.Context, streams []*delivery, into *sorter) error {
	for _, group := range byStream(streams) {
		r := newReplay(group, l.Place(group[0].sentAs()), into)
		var record []byte
		var err error
		r.isFound, err = l.Each(ctx, r.stream, func(c *lake.Change) error {
			if c.Layout.IsMerged != group[0].member.IsSet() {
				return nil
			}
			record = c.Layout.AppendRecord(record[:0], c.Row, group[0].options)
			p, err := r.partOf(record)
			switch {
			case p == nil || err != nil:
				return err
			case c.Operation == emit.Activation:
				p.retirements = append(p.retirements, stamp{version: c.Version, sequence: c.SequenceKey})
				return nil
			case c.Operation == emit.Delete && len(p.key) == 0:
				return nil
			}
			return r.addChange(p, record, c)
		})
		if err != nil {
			return err
		}
		r.end()
	}
	return nil
}

// addChange goes by the operation, since in a table with no key _sdc_deleted_at may be a column like any other.
func (r *replay) addChange(p *part, record []byte, c *lake.Change) error {
	if err := p.digester.load(record, new(stamp)); err != nil {
		return err
	}
	p.bar.Add(1)
	return p.digester.addTo(r.into, stamp{deleted: c.Operation == emit.Delete, version: c.Version, sequence: c.SequenceKey})
}

// addParquet takes a BATCH file.
func (r *replay) addParquet(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fault.Input("cannot read the destination: %v; check that the file is still there", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return unreadable(path, err)
	}
	reader, err := parquet.NewReader(file, info.Size(), nil)
	if err != nil {
		return unreadable(path, err)
	}
	var record []byte
	var added error
	err = reader.Each(func(row []byte) error {
		record = reader.Layout.AppendRecord(record[:0], row, r.parts[0].options)
		added = cmp.Or(ctx.Err(), r.add(record, 0))
		return added
	})
	if err != nil && added == nil {
		return unreadable(path, err)
	}
	return added
}
