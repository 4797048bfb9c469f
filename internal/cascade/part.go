package cascade

import (
	"encoding/json"
	"slices"

	"tap-mysql/internal/cascade/index"
	"tap-mysql/internal/table"
)

// layout says what a part of the index holds. It is stored with the part.
//
// A part with a Key holds the rows of one stream that the target may have. An entry's key is a row's tokens, and its value is
// the row's hash in each other lane, and then what the key's JSON needs beyond the tokens.
//
// A part without one holds links: the rows that a table between a parent and a stream's own has had. An entry's key is
// a hash for each column. No link is ever removed, so streams at different positions can share the part.
type layout struct {
	Database string  `json:"database"`
	Table    string  `json:"table"`
	Columns  []field `json:"columns"`
	// Lanes has the columns of each foreign key. A row is filed once for each, under the hash of their values.
	Lanes [][]int `json:"lanes"`
	// Referenced are the columns of links that other foreign keys refer to.
	Referenced []int   `json:"referenced"`
	Key        []field `json:"key"`
	// IsSealed is true if the key is masked.
	IsSealed bool `json:"sealed"`
}

func (l *layout) name() table.Name { return table.Name{Database: l.Database, Table: l.Table} }

func (l *layout) holdsLinks() bool { return l.Key == nil }

func (l *layout) isOfKind(other *layout) bool {
	return l.name() == other.name() && l.holdsLinks() == other.holdsLinks()
}

func (l *layout) encode() json.RawMessage {
	encoded, _ := json.Marshal(l) // Strings and numbers cannot fail.
	return encoded
}

func (l *layout) names() []string {
	names := make([]string, len(l.Columns))
	for i, f := range l.Columns {
		names[i] = f.Name
	}
	return names
}

// include gives the places of some fields, which it adds if need be.
func (l *layout) include(fields []field) (places []int) {
	for _, f := range fields {
		if !slices.Contains(l.Columns, f) {
			l.Columns = append(l.Columns, f)
		}
		places = append(places, slices.Index(l.Columns, f))
	}
	return places
}

// places gives nil if a column is missing.
func (l *layout) places(names []string) (places []int) {
	for _, name := range names {
		at := slices.IndexFunc(l.Columns, func(f field) bool { return table.SameName(f.Name, name) })
		if at < 0 {
			return nil
		}
		places = append(places, at)
	}
	return places
}

// lane gives the number of the lane for a key's columns, or -1.
func (l *layout) lane(columns []string) int {
	places := l.places(columns)
	return slices.IndexFunc(l.Lanes, func(lane []int) bool { return slices.Equal(lane, places) })
}

// covers reports whether a part serves wherever another would.
func (l *layout) covers(need *layout) bool {
	isMissing := func(f field) bool { return !slices.Contains(l.Columns, f) }
	lacksLane := func(lane []int) bool { return l.lane(pick(need.names(), lane)) < 0 }
	isUnwatched := func(at int) bool { return !slices.Contains(pick(l.Columns, l.Referenced), need.Columns[at]) }
	return l.isOfKind(need) && slices.Equal(l.Key, need.Key) && !slices.ContainsFunc(need.Columns, isMissing) &&
		!slices.ContainsFunc(need.Lanes, lacksLane) && !slices.ContainsFunc(need.Referenced, isUnwatched)
}

// fits reports whether a table still has the columns.
func (l *layout) fits(definition *table.Definition) bool {
	return slices.Equal(fieldsOf(definition, l.names()), l.Columns)
}

// laneHash gives the hash under which a lane files a row. A row with a NULL there has no parent, and is not filed.
func (l *layout) laneHash(lane int, row []index.Hash) (hash index.Hash, isFiled bool) {
	var room [8]index.Hash
	values := room[:0]
	for _, at := range l.Lanes[lane] {
		values = append(values, row[at])
	}
	switch {
	case slices.Contains(values, nullHash):
		return 0, false
	case slices.Contains(values, unknownHash):
		return combine(lane), true
	}
	return combine(lane, values...), true
}

func pick[T any](from []T, places []int) []T {
	picked := make([]T, len(places))
	for i, at := range places {
		picked[i] = from[at]
	}
	return picked
}

// part is a part of the index, as one stream uses it.
type part struct {
	layout
	store *index.Part
	// isPending is true until the log has been read past the scan that filled it.
	isPending bool
	// isSpoiled is true once rows may have come that it does not know.
	isSpoiled bool
	// noted has, for a part of rows, each column's place among the shape's noted ones. It is -1 if the table has lost the column.
	noted []int
}

func (p *part) putLink(row []index.Hash, filed func(index.Hash)) error {
	var room [8 * index.HashBytes]byte
	key := room[:0]
	for _, hash := range row {
		key = appendHash(key, hash)
	}
	for lane := range p.Lanes {
		if hash, isFiled := p.laneHash(lane, row); isFiled {
			if err := p.store.Put(hash, key, nil); err != nil {
				return err
			}
			filed(hash)
		}
	}
	return nil
}

// laneFor gives the lane in which a key's children can be found by values of such fields, or -1.
func (p *part) laneFor(key *table.ForeignKey, values []field) int {
	lane := p.lane(key.Columns)
	if lane < 0 || !haveSameClasses(pick(p.Columns, p.Lanes[lane]), values) || !p.holdsLinks() && slices.Contains(pick(p.noted, p.Lanes[lane]), -1) {
		return -1
	}
	return lane
}
