package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/singer"
)

// Each member of a merged stream is compared on its own, with the rows that bear its marks.

// byStream groups the deliveries that were sent under one name, in their order.
func byStream(all []*delivery) (groups [][]*delivery) {
	places := map[string]int{}
	for _, d := range all {
		at, isKnown := places[d.sentAs()]
		if !isKnown {
			at, places[d.sentAs()], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], d)
	}
	return groups
}

// sorting sends each row of a stream to the delivery that it belongs to.
type sorting struct {
	parts []*part
	// members is nil unless the stream is merged.
	members map[singer.Member]*part
	// strangers are the members that the destination has and the run does not: gone, unselected, or another job's.
	strangers map[singer.Member]bool
}

// part is a delivery with the digester of its rows.
type part struct {
	*delivery
	digester *digester
}

func newSorting(group []*delivery) *sorting {
	s := &sorting{strangers: map[singer.Member]bool{}}
	if group[0].member.IsSet() {
		s.members = map[singer.Member]*part{}
	}
	for _, d := range group {
		p := &part{d, finding(d.layout)}
		if s.parts = append(s.parts, p); s.members != nil {
			s.members[singer.MemberOf(d.member.SourceName, d.member.Table)] = p
		}
	}
	return s
}

// partOf gives the part of a record, or of any JSON object that holds marks. It is nil for a stranger.
func (s *sorting) partOf(object []byte) (*part, error) {
	if s.members == nil {
		return s.parts[0], nil
	}
	var m singer.Member
	err := eachMember(object, func(name, value []byte) {
		switch {
		case isNull(value):
		case string(name) == singer.SourceName:
			m.Name = string(unquote(value))
		case string(name) == singer.SourceDatabase:
			m.Database = string(unquote(value))
		case string(name) == singer.SourceTable:
			m.Table = string(unquote(value))
		}
	})
	return s.partMarked(m), err
}

func (s *sorting) partMarked(m singer.Member) *part {
	p := s.members[m]
	if p == nil {
		s.strangers[m] = true
	}
	return p
}

// noteStrangers says, with the first member, whose rows were passed over.
func (s *sorting) noteStrangers() {
	const mostNamed = 5
	var names []string
	for m := range s.strangers {
		if m.Table == "" {
			names = append(names, "rows with no "+singer.SourceTable)
		} else {
			names = append(names, strings.TrimSpace(m.Name+" "+m.Database+"."+m.Table))
		}
	}
	if slices.Sort(names); len(names) > mostNamed {
		names = append(names[:mostNamed], fmt.Sprintf("and %d more", len(names)-mostNamed))
	}
	if first := s.parts[0]; len(names) > 0 {
		first.notes = append(first.notes, fmt.Sprintf("The stream %s has other sources too, which are not compared: %s.", first.sentAs(), strings.Join(names, ", ")))
	}
}

// readMembers reads a merged stream's table once for all of its members.
func (p *postgres) readMembers(ctx context.Context, group []*delivery, into *sorter) error {
	const name, database, table = 0, 1, 2
	t := p.tables[group[0]].table
	all := &match{table: t, columns: []pgColumn{t.column(singer.SourceName), t.column(singer.SourceDatabase), t.column(singer.SourceTable)}}
	if all.columns[database].name == "" || all.columns[table].name == "" {
		for _, d := range group {
			d.problem = fault.Input("the table %s does not hold a merged stream; sync first, or if it is another table of that name, "+
				"add ?schema=NAME to the URL in --against", t)
		}
		return nil
	}
	s, places := newSorting(group), map[*part][]int{}
	for _, member := range s.parts {
		for _, c := range p.tables[member.delivery].columns {
			if !slices.Contains(all.columns, c) {
				all.columns = append(all.columns, c)
			}
			places[member] = append(places[member], slices.Index(all.columns, c))
		}
	}
	defer s.noteStrangers()
	return p.query(ctx, all.selectSQL(), func(cells [][]byte) error {
		member := s.partMarked(singer.Member{Name: string(cells[name]), Database: string(cells[database]), Table: string(cells[table])})
		if member == nil {
			return nil
		}
		values := member.digester.values
		for i, at := range places[member] {
			values[i] = appendCell(values[i][:0], cells[at], &member.columns[i], all.columns[at].dataType)
		}
		member.bar.Add(1)
		return member.digester.addTo(into, stamp{})
	})
}
