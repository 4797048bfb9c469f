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
	return textfile.Nearest(word, slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		if isLiteral(word) {
			return name != word && withoutDigits(name) == stem
		}
		return strings.HasPrefix(stem, withoutDigits(name))
	}))
}

func withoutDigits(name string) string {
	return strings.Join(strings.FieldsFunc(name, unicode.IsDigit), "")
}

// nearestStream also recognises a table's name that lacks its database.
func nearestStream(word string, streams []aliases) string {
	known := make([]string, 0, 2*len(streams))
	for _, a := range streams {
		if strings.HasSuffix(a.id, "-"+word) {
			return a.id
		}
		known = append(known, a.name, a.id)
	}
	return mistypedFrom(word, known)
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

// warnOfMistypedKeys passes over the keys that resemble none of ours, since metadata is open to any tool.
func warnOfMistypedKeys(data []byte) {
	var document struct {
		Streams []struct {
			ID       string `json:"tap_stream_id"`
			Metadata []struct {
				Metadata map[string]json.RawMessage `json:"metadata"`
			} `json:"metadata"`
		} `json:"streams"`
	}
	_ = json.Unmarshal(data, &document) // parseEntries has checked the shape.
	firstUse := map[string]string{}
	for _, stream := range slices.Backward(document.Streams) {
		for _, m := range stream.Metadata {
			for key := range m.Metadata {
				firstUse[key] = stream.ID
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(firstUse)) {
		if nearest := textfile.Nearest(key, editedKeys); nearest != "" && !strings.EqualFold(nearest, key) {
			slog.Warn(fmt.Sprintf("catalog: stream %q: the metadata key %q is ignored; did you mean %q?", firstUse[key], key, nearest))
		}
	}
}
