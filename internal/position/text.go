package position

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	uuidPattern    = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	tagPattern     = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,31}$`)
	mariaDBPattern = regexp.MustCompile(`^(\d+)-(\d+)-(\d+)$`)
)

// ParseGTIDSet reads a set as MySQL or MariaDB writes it. Blank text is the empty set.
func ParseGTIDSet(text string) (GTIDSet, error) {
	var b Builder
	// The mysql client prints the line breaks in a long set as \n, and people paste them.
	for part := range strings.SplitSeq(strings.ReplaceAll(text, `\n`, ""), ",") {
		part = strings.ToLower(strings.TrimSpace(part))
		if part == "" {
			continue
		}
		if err := b.parse(part); err != nil {
			return GTIDSet{}, fmt.Errorf("%.80q is not part of a GTID set: %w", part, err)
		}
	}
	if len(b.spans) > 0 && len(b.heads) > 0 {
		return GTIDSet{}, errors.New("the GTID set mixes MySQL's form with MariaDB's")
	}
	return b.Set(), nil
}

// ParseGTID reads one transaction's GTID, and reports whether the text was one.
func ParseGTID(text string) (GTID, bool) {
	switch set, _ := ParseGTIDSet(text); {
	case len(set.heads) == 1:
		return set.heads[0], true
	case len(set.spans) == 1 && set.spans[0].first == set.spans[0].last:
		return GTID{Source: set.spans[0].source, Number: set.spans[0].first}, true
	}
	return GTID{}, false
}

func (b *Builder) parse(part string) error {
	if numbers := mariaDBPattern.FindStringSubmatch(part); numbers != nil {
		return b.parseHead(numbers[1], numbers[2], numbers[3])
	}
	uuid, rest, _ := strings.Cut(part, ":")
	if uuid = strings.TrimSpace(uuid); !uuidPattern.MatchString(uuid) {
		return errors.New("expected uuid:1-57 (MySQL) or 0-1-57 (MariaDB)")
	}
	var source Source
	if _, err := hex.Decode(source.UUID[:], []byte(strings.ReplaceAll(uuid, "-", ""))); err != nil {
		return err
	}
	fields := strings.Split(rest, ":")
	for i, field := range fields {
		field = strings.TrimSpace(field)
		if tagPattern.MatchString(field) && i < len(fields)-1 {
			source.Tag = field
		} else if err := b.parseRange(source, field); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) parseRange(source Source, text string) error {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	if firstErr != nil || lastErr != nil || first == 0 || last < first {
		return fmt.Errorf("expected a range such as 1-57, found %.40q", text)
	}
	b.AddRange(source, first, last)
	return nil
}

func (b *Builder) parseHead(domainText, serverText, numberText string) error {
	domain, domainErr := strconv.ParseUint(domainText, 10, 32)
	server, serverErr := strconv.ParseUint(serverText, 10, 32)
	number, numberErr := strconv.ParseUint(numberText, 10, 64)
	if domainErr != nil || serverErr != nil || numberErr != nil {
		return errors.New("a number is too large")
	}
	// gtid_binlog_state lists a domain once for each server that wrote to it.
	if b.heads[uint32(domain)].Number < number {
		b.Add(GTID{Domain: uint32(domain), ServerID: uint32(server), Number: number, MariaDB: true})
	}
	return nil
}

// String gives the set as its server writes it, on one line.
func (s GTIDSet) String() string {
	var text strings.Builder
	for _, head := range s.heads {
		text.WriteString("," + head.String())
	}
	var previous Source
	for i, span := range s.spans {
		if i == 0 || span.source.UUID != previous.UUID {
			text.WriteString("," + span.source.uuidText())
			previous.Tag = ""
		}
		if span.source.Tag != previous.Tag {
			text.WriteString(":" + span.source.Tag)
		}
		fmt.Fprintf(&text, ":%d", span.first)
		if span.last > span.first {
			fmt.Fprintf(&text, "-%d", span.last)
		}
		previous = span.source
	}
	return strings.TrimPrefix(text.String(), ",")
}
