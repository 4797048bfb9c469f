package streams

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/textfile"
	"tap-mysql/internal/value"
)

const timeToken = "2006-01-02 15:04:05.000000"

// replicationKey is a stream's replication key. A nil token stands for no value.
type replicationKey struct {
	column *table.Column
	// compare is nil for a column that only the server can order.
	compare keyset.Comparison
}

// chooseKey takes the configured replication key, else the state's, else a column that the server stamps.
func (w *work) chooseKey(live *table.Table, b *bookmarks.Bookmark) error {
	if b.Edits.KeyColumn && w.ReplicationKey != "" && !strings.EqualFold(b.Key.Column, w.ReplicationKey) && b.Key.Column != "" {
		return fault.Input("replication_key was changed to %q in the state, but the catalog or config names %q; change it there instead",
			b.Key.Column, w.ReplicationKey)
	}
	name := w.ReplicationKey
	if name == "" && (b.Edits.KeyColumn || !b.Delivered.Known || live.Column(b.Key.Column) != nil) {
		name = b.Key.Column
	}
	column := live.Column(name)
	if name != "" && column == nil {
		return fault.Input("the replication key %q is not a column of %s; %s", name, live.Name,
			textfile.Suggest(name, columnNames(&live.Definition), "name one of its columns"))
	}
	if at := slices.IndexFunc(live.Columns, func(c table.Column) bool { return c.OnUpdateNow }); column == nil && at >= 0 {
		column = &live.Columns[at]
	}
	if column == nil && b.Key.Value != nil && (b.Edits.KeyValue || !b.Delivered.Known) {
		return fault.Input("replication_key_value is set in the state, but %s has no replication key; "+
			"name its column in replication_key, or set the value to null", live.Name)
	}
	if column == nil {
		forgetKey(b, "")
		return nil
	}
	w.key = &replicationKey{column: column, compare: keyset.ComparisonFor(column)}
	return w.key.checkSavedValue(b)
}

func columnNames(d *table.Definition) []string {
	names := make([]string, len(d.Columns))
	for i, column := range d.Columns {
		names[i] = column.Name
	}
	return names
}

func (k *replicationKey) checkSavedValue(b *bookmarks.Bookmark) error {
	if b.Key.Column != "" && !strings.EqualFold(b.Key.Column, k.column.Name) {
		if b.Edits.KeyValue && b.Key.Value != nil {
			return fault.Input("replication_key_value was edited for %s, but the replication key is now %s; "+
				"set replication_key to %[2]q too, or set the value to null", b.Key.Column, k.column.Name)
		}
		lost := "the replication key changed from " + b.Key.Column + " to " + k.column.Name
		forgetKey(b, k.column.Name)
		b.Key.Lost = lost
	}
	b.Key.Column = k.column.Name
	if b.Key.Value == nil {
		return nil
	}
	_, err := value.TokenOf(k.column, b.Key.Value)
	switch {
	case err == nil:
	case b.Edits.KeyValue || !b.Delivered.Known:
		return fault.Input("replication_key_value does not fit the column %s: %w; correct it, or set it to null", k.column.Name, err)
	default:
		forgetKey(b, k.column.Name)
		b.Key.Lost = "the saved value no longer fits the type of " + k.column.Name
	}
	return nil
}

func forgetKey(b *bookmarks.Bookmark, column string) {
	b.Key = bookmarks.Key{Column: column}
	if b.Mark != nil {
		b.Mark = &bookmarks.Mark{Position: b.Mark.Position, Definition: b.Mark.Definition}
	}
}

// chooseMethod settles the method. A stream that cannot use a default that it inherits is copied whole.
func (w *work) chooseMethod(live *table.Table, b *bookmarks.Bookmark) error {
	asked := w.Method
	if w.MethodInherited && (asked == spec.LogBased && live.IsView || asked == spec.Incremental && w.key == nil) {
		asked = spec.FullTable
		w.methodReason = "the default " + string(w.Method) + " does not fit a view or a table with no replication key"
	} else if w.MethodInherited && asked == spec.LogBased && evadesLog(live) {
		asked = spec.FullTable
		w.methodReason = "the default LOG_BASED does not fit the " + live.Engine + " engine"
	}
	if reason := b.ChooseMethod(asked); reason != "" {
		w.methodReason = reason
	}
	if b.Method == spec.Incremental && w.key == nil {
		return fault.Input("INCREMENTAL needs a replication key, and no column of %s has ON UPDATE CURRENT_TIMESTAMP; "+
			"name one with replication-key in the catalog, or replication_key in the config or the bookmark", live.Name)
	}
	return nil
}

func (k *replicationKey) isTime() bool { return k != nil && k.column.IsPointInTime() }

// token reads a value of the state. It gives nil if there is none, or no key.
func (k *replicationKey) token(saved json.RawMessage) []byte {
	if k == nil || saved == nil {
		return nil
	}
	token, err := value.TokenOf(k.column, saved)
	if err != nil {
		return nil
	}
	return []byte(token)
}

// stateValue writes a token for the state: times as records have them, and no number with a fraction.
func (k *replicationKey) stateValue(token []byte) json.RawMessage {
	switch {
	case token == nil:
		return nil
	case k.isTime():
		day, clock, hasClock := strings.Cut(string(token), " ")
		if !hasClock {
			clock = "00:00:00"
		}
		return singer.Quote(day + "T" + strings.TrimSuffix(clock, ".000000") + "+00:00")
	case k.column.IsInteger(), k.column.Type == "year", k.column.Type == "bit":
		return bytes.Clone(token)
	case k.column.Charset == "":
		return singer.Quote(strings.TrimPrefix(string(token), "0x"))
	}
	return singer.Quote(string(value.TokenText(k.column, token)))
}

// at gives the token that the server would stamp on a row at a moment. TIMESTAMP values are read in UTC,
// and other times are taken to be in the server's zone.
func (k *replicationKey) at(moment time.Time, c clock) []byte {
	if k.column.Type != "timestamp" {
		moment = moment.Add(c.Local.Sub(c.Now))
	}
	return k.format(moment)
}

// earliestAt also allows for an application that stamps rows in UTC on a server that runs east of it.
func (k *replicationKey) earliestAt(moment time.Time, c clock) []byte {
	return slices.MinFunc([][]byte{k.at(moment, c), k.format(moment)}, bytes.Compare)
}

func (k *replicationKey) format(moment time.Time) []byte {
	if k.column.Type == "date" {
		return []byte(moment.UTC().Format(time.DateOnly))
	}
	step := time.Second
	for range k.column.Scale {
		step /= 10
	}
	return []byte(moment.UTC().Truncate(step).Format(timeToken))
}

// parse reads a time's token. It fails for a zero or invalid date.
func (k *replicationKey) parse(token []byte) (time.Time, bool) {
	moment, err := time.Parse(timeToken[:min(len(token), len(timeToken))], string(token))
	return moment, err == nil && moment.Year() > 0
}

// earlier steps a time back. Other tokens stay as they are.
func (k *replicationKey) earlier(token []byte, by time.Duration) []byte {
	if by == 0 || !k.isTime() {
		return token
	}
	if moment, ok := k.parse(token); ok && moment.Add(-by).Year() > 0 {
		return k.format(moment.Add(-by))
	}
	return token
}

// raise moves the bookmark's key up to a token. For a key that only the server can order, the caller has
// had the server check that the token is not lower.
func (k *replicationKey) raise(b *bookmarks.Bookmark, token []byte) {
	b.Key.Known = true
	if token == nil {
		return
	}
	if _, valid := k.parse(token); k.isTime() && !valid {
		return
	}
	if saved := k.token(b.Key.Value); saved == nil || k.compare == nil || k.compare(token, saved) > 0 {
		b.Key.Value = k.stateValue(token)
	}
}
