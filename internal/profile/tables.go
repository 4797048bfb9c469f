package profile

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Tables says how a loader names the table of a stream.
type Tables struct {
	// Part is what the name keeps of the stream's, which is split at hyphens: "last", "after_first" or "whole".
	Part string `json:"part"`
	// Case is "lower" or "upper" if the loader changes that of tables and columns.
	Case string `json:"case"`
	// IsConformed is true if names pass through the Singer SDK's conform_name.
	IsConformed bool `json:"is_conformed"`
	// Quote encloses a name in the destination's SQL.
	Quote   string  `json:"quote"`
	Sharing Sharing `json:"sharing"`
}

// Sharing is what becomes of two streams whose tables have one name. With the zero value they share it if the loader's
// config names one schema for all.
type Sharing string

// The other cases.
const (
	SharedByDefault Sharing = "by_default"
	// SharingRefused is for a loader that fails rather than let them share.
	SharingRefused Sharing = "refused"
)

// Table gives the name of a stream's table, without its schema.
func (t Tables) Table(stream string) string {
	parts := strings.Split(stream, "-")
	switch {
	case t.Part == "last":
		parts = parts[len(parts)-1:]
	case t.Part == "after_first":
		// Of three parts or more, the first two are a catalog and a schema.
		parts = parts[min(len(parts)-1, 2):]
	case t.Case == "":
		return stream
	}
	name := strings.Join(parts, "_")
	if t.Case != "" {
		name = strings.ReplaceAll(name, ".", "_")
	}
	return t.fold(name)
}

// Column gives the name of a property's column. Snowflake's loader, the one that upper-cases, conforms only tables.
func (t Tables) Column(property string) string {
	t.IsConformed = t.IsConformed && t.Case != "upper"
	return t.fold(property)
}

func (t Tables) fold(name string) string {
	if t.IsConformed {
		name = conform(name)
	}
	switch t.Case {
	case "lower":
		return strings.ToLower(name)
	case "upper":
		return strings.ToUpper(name)
	}
	return name
}

// conform drops all but ASCII letters, digits and separators, and turns a leading digit into a letter.
func conform(name string) string {
	name = strings.TrimSpace(strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsSpace(r) || strings.ContainsRune("_.-", r)) {
			return r
		}
		return -1
	}, name))
	name = strings.NewReplacer(".", "_", "-", "_", " ", "_").Replace(name)
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		name = string(name[0]-'0'+'a') + name[1:]
	}
	return name
}

// Quoted gives a name for the destination's SQL.
func (t Tables) Quoted(name string) string {
	return t.Quote + strings.ReplaceAll(name, t.Quote, t.Quote+t.Quote) + t.Quote
}
