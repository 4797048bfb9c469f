package value_test

import (
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// logTail follows the log from when its fixture was made.
type logTail struct {
	f      *fixture
	log    *binlog.Log
	reader *binlog.Reader
}

func openLogTail(f *fixture) logTail {
	t, ctx := f.test, f.test.Context()
	pool := f.dialer.Pool()
	log := must(binlog.Open(ctx, pool, 0))(t)
	reader := must(log.Read(ctx, must(log.Observe(ctx))(t), func(name table.Name) bool { return name.Database == f.database }))(t)
	t.Cleanup(func() { reader.Close(); pool.Close() })
	return logTail{f, log, reader}
}

// inserted reads to the end of the log, and gives the rows that were inserted into a table.
func (l logTail) inserted(t failer, into *table.Table, o value.Options) (rows [][]reading) {
	t.Helper()
	ctx := l.f.test.Context()
	end := must(l.log.End(ctx))(t)
	for {
		event := must(l.reader.Next(ctx, end))(t)
		if event == nil {
			return rows
		}
		if event.Kind != binlog.RowsEvent || event.Rows.Map.Name != into.Name || event.Rows.Operation != binlog.Insert {
			continue
		}
		must(event, event.Rows.Map.Fit(&into.Definition))(t)
		var codecs []value.Codec
		for i := range into.Columns {
			codecs = append(codecs, must(value.FromLog(&into.Columns[i], event.Rows.Map.Columns[i], o))(t))
		}
		var before, after binlog.Image
		for must(event.Rows.Next(&before, &after))(t) {
			rows = append(rows, readRow(t, codecs, after.Cells))
		}
	}
}
