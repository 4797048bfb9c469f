// Package merge unites the SCHEMAs of a merged stream's members, and says which members cannot share one. It does no I/O.
package merge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/singer"
	"tap-mysql/internal/table"
)

// ErrConflict is in every refusal.
var ErrConflict = errors.New("cannot be merged into")

// Claim is a member's right to have its way where members differ. It is the stronger, the more surely the target holds
// rows of that shape.
type Claim int

// The claims, weakest first.
const (
	// Gone is for a table that has only its last changes to send.
	Gone Claim = iota
	// New has sent nothing to the stream.
	New
	// Altered has sent rows, but its columns have changed since.
	Altered
	// Unchanged has sent rows of its present columns.
	Unchanged
	// Running is sending rows now.
	Running
)

// Offer is the SCHEMA that one member needs.
type Offer struct {
	Table  table.Name
	Schema *singer.Schema
	Claim  Claim
}

// Unite gives a SCHEMA that serves every offer which has no refusal. Where offers conflict, the stronger claim wins, and
// then the majority. The held SCHEMA may be nil; the result keeps as much of it as it can.
func Unite(held *singer.Schema, offers []Offer) (united *singer.Schema, refusals []error) {
	u := newUnion()
	refusals = make([]error, len(offers))
	for _, at := range u.rank(offers) {
		if refusals[at] = u.conflict(&offers[at]); refusals[at] == nil {
			u.add(&offers[at])
		}
	}
	if held != nil && u.first != nil {
		u.keep(held)
	}
	return u.schema(), refusals
}

// Covers reports whether every record of the second SCHEMA is valid under the first.
func Covers(held, next *singer.Schema) bool {
	u := newUnion()
	u.add(&Offer{Schema: held})
	return keyOf(held) == keyOf(next) && !slices.ContainsFunc(next.Properties, func(p singer.Property) bool {
		c := u.byName[strings.ToLower(p.Name)]
		return c == nil || c.name != p.Name || !c.kind.holds(u.kindOf(p))
	})
}

// union is a SCHEMA in the making.
type union struct {
	// first is the offer that set the key.
	first          *Offer
	replicationKey string
	columns        []*column
	// byName ignores case, as many targets do.
	byName map[string]*column
	kinds  map[string]*kind
}

type column struct {
	name string
	kind *kind
	// from is the first table that has the column.
	from table.Name
}

func newUnion() *union { return &union{byName: map[string]*column{}, kinds: map[string]*kind{}} }

// kindOf parses each distinct schema once, since most members are alike.
func (u *union) kindOf(p singer.Property) *kind {
	if u.kinds[string(p.Schema)] == nil {
		u.kinds[string(p.Schema)] = parseKind(p.Schema)
	}
	return u.kinds[string(p.Schema)]
}

// rank gives the places of the offers, those that should have their way first.
func (u *union) rank(offers []Offer) []int {
	type answer struct{ question, name, family string }
	answersOf := func(schema *singer.Schema) []answer {
		answers := []answer{{family: keyOf(schema)}}
		for _, p := range schema.Properties {
			answers = append(answers, answer{strings.ToLower(p.Name), p.Name, u.kindOf(p).family})
		}
		return answers
	}
	votes, voters := map[answer]int{}, map[string]int{}
	for _, offer := range offers {
		for _, a := range answersOf(offer.Schema) {
			votes[a]++
			voters[a.question]++
		}
	}
	// An offer's support is that of its most contested column.
	places, support := make([]int, len(offers)), make([]float64, len(offers))
	for at, offer := range offers {
		places[at], support[at] = at, 1
		for _, a := range answersOf(offer.Schema) {
			support[at] = min(support[at], float64(votes[a])/float64(voters[a.question]))
		}
	}
	slices.SortStableFunc(places, func(a, b int) int {
		return cmp.Or(cmp.Compare(offers[b].Claim, offers[a].Claim), cmp.Compare(support[b], support[a]))
	})
	return places
}

// keyOf ignores the order of the key's columns, which means nothing to a target.
func keyOf(schema *singer.Schema) string {
	return strings.Join(slices.Sorted(slices.Values(schema.Key)), "\x00")
}

func (u *union) conflict(offer *Offer) error {
	refuse := func(problem, remedy string) error {
		return fmt.Errorf("%s %w %s: %s; %s, or give the table another merge_into", offer.Table, ErrConflict, offer.Schema.Stream, problem, remedy)
	}
	if u.first != nil && keyOf(u.first.Schema) != keyOf(offer.Schema) {
		return refuse(fmt.Sprintf("it has %s, and %s has %s", describeKey(offer.Schema), u.first.Table, describeKey(u.first.Schema)),
			"give both the same key, in the source or with key properties in the catalog")
	}
	for _, p := range offer.Schema.Properties {
		switch c, own := u.byName[strings.ToLower(p.Name)], u.kindOf(p); {
		case c == nil:
		case c.name != p.Name:
			return refuse(fmt.Sprintf("its column %s is spelled %s in %s", p.Name, c.name, c.from), "spell both alike, deselect the column")
		case c.kind.family != own.family:
			return refuse(fmt.Sprintf("its column %s holds %s, and that of %s holds %s", p.Name, own.describe(), c.from, c.kind.describe()),
				"give both the same type, deselect the column")
		}
	}
	return nil
}

func describeKey(schema *singer.Schema) string {
	own := slices.DeleteFunc(slices.Clone(schema.Key), func(name string) bool {
		return name == singer.SourceName || name == singer.SourceDatabase || name == singer.SourceTable
	})
	if len(own) == 0 {
		return "no key"
	}
	return "the key (" + strings.Join(own, ", ") + ")"
}

func (u *union) add(offer *Offer) {
	if u.first == nil {
		u.first, u.replicationKey = offer, offer.Schema.ReplicationKey
	} else if u.replicationKey != offer.Schema.ReplicationKey {
		u.replicationKey = ""
	}
	for _, p := range offer.Schema.Properties {
		u.widen(p, offer.Table)
	}
}

// keep adds what the target already has, so that a stream does not narrow and widen again within a run.
func (u *union) keep(held *singer.Schema) {
	for _, p := range held.Properties {
		u.widen(p, table.Name{})
	}
}

// widen makes room for a property's values, unless they are of another family than its column's.
func (u *union) widen(p singer.Property, from table.Name) {
	switch c, own := u.byName[strings.ToLower(p.Name)], u.kindOf(p); {
	case c == nil:
		c = &column{p.Name, own, from}
		u.columns, u.byName[strings.ToLower(p.Name)] = append(u.columns, c), c
	case c.kind.family == own.family:
		c.kind = c.kind.join(own)
	}
}

func (u *union) schema() *singer.Schema {
	if u.first == nil {
		return nil
	}
	schema := &singer.Schema{Stream: u.first.Schema.Stream, Key: u.first.Schema.Key, ReplicationKey: u.replicationKey}
	for _, c := range u.columns {
		schema.Properties = append(schema.Properties, singer.Property{Name: c.name, Schema: c.kind.text})
	}
	return schema
}
