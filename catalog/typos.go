package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"unicode"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/textfile"
)

// mistypedFrom gives the known name of which a word that matches nothing is a slip, or "". The word may
// instead be for something that is gone or yet to come: events_2027 or events_2026_* beside events_2026.
func mistypedFrom(word string, known []string) string {
	stem := withoutDigits(word)
	if wildcard := strings.IndexAny(word, wildcards); wildcard >= 0 {
		stem = withoutDigits(word[:wildcard])
	}
	return textfile.NearestFunc(word, known, func(name string) bool {
		if isLiteral(word) {
			return name == word || withoutDigits(name) != stem
		}
		return !strings.HasPrefix(stem, withoutDigits(name))
	})
}

func withoutDigits(name string) string {
	return strings.Join(strings.FieldsFunc(name, unicode.IsDigit), "")
}

// nearestStream also recognises a table's name that lacks its database.
func nearestStream(word string, streams []aliases) string {
	known, suffix := make([]string, 0, len(streams)), "-"+word
	for _, a := range streams {
		if strings.HasSuffix(a.id, suffix) {
			return a.id
		}
		if known = append(known, a.name); a.id != a.name {
			known = append(known, a.id)
		}
	}
	return mistypedFrom(word, known)
}

// typoSearch bounds the work on a list's entries that match nothing, each of which is compared with every name.
type typoSearch struct {
	textfile.Complaints
	compared, skipped int
}

// affords reports whether one more entry may be compared with so many names.
func (s *typoSearch) affords(names int) bool {
	const mostCompared = 5_000_000
	if s.compared += names; s.compared > mostCompared {
		s.skipped++
	}
	return s.skipped == 0
}

// close sums up the entries that got no warning of their own.
func (s *typoSearch) close(entries string) {
	s.Close("config: %d more " + entries + " and have no effect")
	if s.skipped > 0 {
		slog.Warn(fmt.Sprintf("config: so many %s that %d were not checked for typos; remove those that are not needed", entries, s.skipped))
	}
}

// SuggestTable words a hint, to end a sentence, for a table that was not found. It is empty if none is near.
func SuggestTable(ctx context.Context, conn *source.Conn, missing table.Name) string {
	candidates, _ := conn.ListTables(ctx, []string{missing.Database}) // Only the hint depends on it.
	known := make([]string, len(candidates))
	for i, c := range candidates {
		known[i] = c.Name.Table
	}
	if nearest := mistypedFrom(missing.Table, known); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// editedKeys are the metadata keys that people write.
var editedKeys = []string{
	"selected", "selected-by-default", "inclusion", "replication-method", "replication_method", "replication-key",
	"replication_key", "key-properties", "key_properties", "table-key-properties", "view-key-properties",
}

// metadataKeys holds, for each key of a catalog's metadata, the first stream that has it.
type metadataKeys map[string]string

func (k metadataKeys) add(rawEntry []byte) {
	var stream struct {
		ID       string `json:"tap_stream_id"`
		Metadata []struct {
			Metadata map[string]json.RawMessage `json:"metadata"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(rawEntry, &stream) // parseEntry has checked the shape.
	for _, m := range stream.Metadata {
		for key := range m.Metadata {
			if _, seen := k[key]; !seen {
				k[key] = stream.ID
			}
		}
	}
}

// warnOfMistyped passes over the keys that resemble none of ours, since metadata is open to any tool.
func (k metadataKeys) warnOfMistyped() {
	for _, key := range slices.Sorted(maps.Keys(k)) {
		if nearest := textfile.Nearest(key, editedKeys); nearest != "" && !strings.EqualFold(nearest, key) {
			slog.Warn(fmt.Sprintf("catalog: stream %q: the metadata key %q is ignored; did you mean %q?", k[key], key, nearest))
		}
	}
}
