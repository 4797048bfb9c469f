package ddl

import (
	"regexp"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

var (
	// shadowName matches the table that gh-ost or pt-online-schema-change fills and then swaps in.
	shadowName = regexp.MustCompile(`^_+(.+)_(?:gho|new)$`)
	// helperSuffix also matches gh-ost's changelog and checkpoint, and the table that either tool swaps out.
	helperSuffix = regexp.MustCompile(`_(?:gho|ghc|ghk|del|new|old)$`)
	// timestampSuffix is what gh-ost's --timestamp-old-table puts before _del.
	timestampSuffix = regexp.MustCompile(`_\d{14}$`)
)

// ShadowOf gives the table that an online schema change would replace with this one. It drops every leading
// underscore, because pt-online-schema-change adds more until the name is free; IsShadowOf also serves a
// table whose own name begins with one.
func ShadowOf(name table.Name) (original table.Name, ok bool) {
	match := shadowName.FindStringSubmatch(name.Table)
	if match == nil {
		return table.Name{}, false
	}
	return table.Name{Database: name.Database, Table: match[1]}, true
}

// IsShadowOf reports whether an online schema change of original would give its new table this name.
func IsShadowOf(name, original table.Name) bool {
	return shadowName.MatchString(name.Table) && slices.Contains(owners(name), original)
}

// IsHelperTable reports whether an online schema change made the table, for another that exists.
func IsHelperTable(name table.Name, exists func(table.Name) bool) bool {
	return slices.ContainsFunc(owners(name), exists)
}

// owners gives the tables for which a helper could have this name.
func owners(helper table.Name) []table.Name {
	suffix := helperSuffix.FindString(helper.Table)
	if suffix == "" {
		return nil
	}
	var names []table.Name
	for stem := strings.TrimSuffix(helper.Table, suffix); len(stem) > 1 && stem[0] == '_'; {
		stem = stem[1:]
		names = append(names, table.Name{Database: helper.Database, Table: stem})
		if suffix == "_del" {
			names = append(names, table.Name{Database: helper.Database, Table: timestampSuffix.ReplaceAllString(stem, "")})
		}
	}
	return names
}
