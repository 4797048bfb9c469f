// Package masks decides which options each column has. The config goes by names, and names change, so it follows masked
// columns and tables through their renames, and withholds a column where it cannot tell.
package masks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tap-mysql/internal/convert"
	"tap-mysql/internal/glob"
	"tap-mysql/internal/spec"
)

// rule is one entry of a stream's columns in the config.
type rule struct {
	stream, column string
	spec.ColumnOptions
	// folded is the column's pattern in lower case, since such names ignore case.
	folded    string
	isLiteral bool
}

// Rules is the config's column options, ready to be matched. It is safe for concurrent use.
type Rules struct {
	config spec.Columns
	secret convert.Secret
	// byStream holds each stream pattern's rules, the most specific first.
	byStream map[string][]*rule
	globs    []string
	hasMask  bool
}

// NewRules takes the config's options, which may be nil.
func NewRules(config *spec.Columns) *Rules {
	r := &Rules{config: *cmp.Or(config, new(spec.Columns)), byStream: map[string][]*rule{}}
	r.secret = convert.NewSecret(r.config.Secret)
	for stream, columns := range r.config.ByStream {
		for _, column := range slices.SortedFunc(maps.Keys(columns), mostSpecificFirst) {
			r.byStream[stream] = append(r.byStream[stream], &rule{stream, column, columns[column], strings.ToLower(column), glob.IsLiteral(column)})
			r.hasMask = r.hasMask || columns[column].Mask.Hides()
		}
		if !glob.IsLiteral(stream) {
			r.globs = append(r.globs, stream)
		}
	}
	return r
}

func mostSpecificFirst(a, b string) int {
	return cmp.Or(cmp.Compare(glob.Specificity(b), glob.Specificity(a)), cmp.Compare(b, a))
}

// patternsFor gives the stream patterns that match any of a stream's names, the most specific first.
func (r *Rules) patternsFor(names ...string) (patterns []string) {
	for _, name := range names {
		if r.byStream[name] != nil {
			patterns = append(patterns, name)
		}
		for _, pattern := range r.globs {
			if glob.Match(pattern, name) {
				patterns = append(patterns, pattern)
			}
		}
	}
	return r.configured(patterns)
}

// configured gives those of the patterns that the config has, each once and the most specific first.
func (r *Rules) configured(patterns []string) []string {
	patterns = slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return r.byStream[pattern] == nil })
	slices.SortFunc(patterns, mostSpecificFirst)
	return slices.Compact(patterns)
}

// ruling is the rules that match one name under some stream patterns, the most specific first.
type ruling []*rule

func (r *Rules) rulingFor(patterns []string, column string) (found ruling) {
	column = strings.ToLower(column)
	for _, pattern := range patterns {
		for _, candidate := range r.byStream[pattern] {
			if candidate.folded == column || !candidate.isLiteral && glob.Match(candidate.folded, column) {
				found = append(found, candidate)
			}
		}
	}
	return found
}

// mask gives the one that wins, or "".
func (rs ruling) mask() spec.Mask {
	if at := slices.IndexFunc(rs, func(r *rule) bool { return r.Mask != "" }); at >= 0 && rs[at].Mask.Hides() {
		return rs[at].Mask
	}
	return ""
}

func (rs ruling) hasOptions() bool {
	return rs.mask() != "" || slices.ContainsFunc(rs, func(r *rule) bool { return r.TimeZone != "" || r.As != "" })
}

// names reports whether a person wrote the name itself.
func (rs ruling) names() bool {
	return slices.ContainsFunc(rs, func(r *rule) bool { return r.isLiteral })
}

// HasMask reports whether any column is to be masked.
func (r *Rules) HasMask() bool { return r.hasMask }
