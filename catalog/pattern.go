package catalog

import (
	"slices"
	"strings"

	"tap-mysql/internal/spec"
)

// pattern is one entry of the select setting: "stream" or "stream.column", after an optional "!".
type pattern struct {
	text           string
	excludes       bool
	stream, column string
}

func parsePattern(text string) *pattern {
	rest, excludes := strings.CutPrefix(text, "!")
	// No name holds a NUL, so it can stand in for an escaped dot.
	stream, column, _ := strings.Cut(strings.ReplaceAll(rest, `\.`, "\x00"), ".")
	if column == "" {
		column = "*"
	}
	return &pattern{text, excludes, strings.ReplaceAll(stream, "\x00", "."), strings.ReplaceAll(column, "\x00", ".")}
}

func (p *pattern) dropsStream() bool { return p.excludes && p.column == "*" }

// matchesColumn ignores case, as the server does.
func (p *pattern) matchesColumn(name string) bool {
	return Match(strings.ToLower(p.column), strings.ToLower(name))
}

// patterns are the entries that apply to one stream. An exclusion wins wherever it stands.
type patterns []*pattern

// parsePatterns drops repeats.
func parsePatterns(texts []string) (all patterns) {
	seen := map[string]bool{}
	for _, text := range texts {
		if !seen[text] {
			all, seen[text] = append(all, parsePattern(text)), true
		}
	}
	return all
}

func (ps patterns) indexByStream() globIndex {
	globs := make([]string, len(ps))
	for i, p := range ps {
		globs[i] = p.stream
	}
	return newGlobIndex(globs)
}

// exclusionsFirst puts ahead the patterns in which a typo would let data out.
func (ps patterns) exclusionsFirst() patterns {
	including := slices.DeleteFunc(slices.Clone(ps), func(p *pattern) bool { return p.excludes })
	return append(slices.DeleteFunc(slices.Clone(ps), func(p *pattern) bool { return !p.excludes }), including...)
}

func (ps patterns) include() bool {
	return slices.ContainsFunc(ps, func(p *pattern) bool { return !p.excludes })
}

func (ps patterns) selectStream() bool {
	return ps.include() && !slices.ContainsFunc(ps, (*pattern).dropsStream)
}

func (ps patterns) choose(column string) spec.Choice {
	choice := spec.Deselected
	for _, p := range ps {
		switch {
		case !p.matchesColumn(column):
		case p.excludes:
			return spec.Deselected
		case isLiteral(p.column):
			choice = spec.Selected
		case choice != spec.Selected:
			choice = spec.Implied
		}
	}
	return choice
}

func (ps patterns) excluded() []string {
	var names []string
	for _, p := range ps {
		if p.excludes && isLiteral(p.column) {
			names = append(names, p.column)
		}
	}
	return names
}
