package binlog

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A server logs rows that were rolled back to a savepoint if the transaction also did something that cannot be
// undone. A trigger or stored function has savepoints of its own, which hide the caller's until it returns, and the
// log shows neither its start nor its end. So ROLLBACK TO may mean any earlier savepoint of that name: what follows
// the latest is undone, and what lies between the first and the latest is in doubt.

// savepoints holds those that a transaction may still have.
type savepoints struct {
	// names is in the order of the log, and events has the numbers of the events that set each name.
	names  []string
	events map[string][]int
}

func (s *savepoints) set(name string, event int) {
	if s.events == nil {
		s.events = map[string][]int{}
	}
	s.names, s.events[name] = append(s.names, name), append(s.events[name], event)
}

// rollBackTo forgets the savepoints after the latest of a name, and gives the events that set that name.
func (s *savepoints) rollBackTo(name string) []int {
	for len(s.events[name]) > 0 && s.names[len(s.names)-1] != name {
		last := s.names[len(s.names)-1]
		s.names, s.events[last] = s.names[:len(s.names)-1], s.events[last][:len(s.events[last])-1]
	}
	return s.events[name]
}

// savepointName gives one text for all the spellings that a server may take for the same name. Servers ignore
// case and most accents, but not trailing spaces. To join two names that they keep apart only adds doubt.
func savepointName(identifier string) string {
	if len(identifier) >= 2 && (identifier[0] == '`' || identifier[0] == '"') {
		quote := identifier[:1]
		identifier = strings.ReplaceAll(identifier[1:len(identifier)-1], quote+quote, quote)
	}
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			r = []rune(norm.NFD.String(string(r)))[0]
		}
		switch r = unicode.ToLower(unicode.ToUpper(r)); r {
		case 'ß':
			return 's'
		case 'ϲ':
			return 'σ'
		}
		return r
	}, identifier)
}

// rollbacks says which of a transaction's events were rolled back, and which may have been.
type rollbacks struct{ undone, doubtful eventRanges }

// eventRanges is in order of their first events.
type eventRanges []struct{ first, last int }

// add takes in a range, in place of those that begin within or after it.
func (r *eventRanges) add(first, last int) {
	for len(*r) > 0 && (*r)[len(*r)-1].first >= first {
		*r = (*r)[:len(*r)-1]
	}
	*r = append(*r, struct{ first, last int }{first, last})
}

// has reports whether a range holds the event. The numbers asked about must not fall.
func (r *eventRanges) has(event int) bool {
	for len(*r) > 0 && (*r)[0].last < event {
		*r = (*r)[1:]
	}
	return len(*r) > 0 && (*r)[0].first <= event
}
