package tap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// report is what a check found. Its JSON is described in docs/health.md.
type report struct {
	Ready    bool      `json:"ready"`
	Error    string    `json:"error"`
	Warnings int       `json:"warnings"`
	Problems int       `json:"problems"`
	Sections []section `json:"sections"`

	firstProblem error
}

type section struct {
	Name     string    `json:"name"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

func (r *report) section(name string) { r.Sections = append(r.Sections, section{name, []finding{}}) }

// line adds a finding under the mark that the text shows.
func (r *report) line(mark, text string) {
	last := &r.Sections[len(r.Sections)-1]
	last.Findings = append(last.Findings, finding{strings.ReplaceAll(strings.ToLower(mark), " ", "_"), text})
}

func (r *report) note(format string, args ...any) { r.line("ok", fmt.Sprintf(format, args...)) }

func (r *report) warn(format string, args ...any) {
	r.Warnings++
	r.line("warning", fmt.Sprintf(format, args...))
}

// problem records something that would make a sync fail.
func (r *report) problem(err error) {
	r.Problems++
	r.firstProblem = cmp.Or(r.firstProblem, fmt.Errorf("%s: %w", r.Sections[len(r.Sections)-1].Name, err))
	r.line("problem", err.Error())
}

// conclude takes the error that cut the check short, if one did, and gives that of the check.
func (r *report) conclude(err error) error {
	if err == nil && r.Problems > 0 {
		err = fmt.Errorf("a sync would fail (%s). %w", counted(r.Problems, "problem"), r.firstProblem)
	}
	if r.Ready = err == nil; err != nil {
		r.Error = err.Error()
	}
	return err
}

func (r *report) writeText(out io.Writer) error {
	var paragraphs []string
	for _, s := range r.Sections {
		text := s.Name + "\n"
		for _, f := range s.Findings {
			text += fmt.Sprintf("  %-8s %s\n", strings.NewReplacer("problem", "PROBLEM", "_", " ").Replace(f.Kind), f.Text)
		}
		paragraphs = append(paragraphs, text)
	}
	if r.Ready {
		paragraphs = append(paragraphs, fmt.Sprintf("Ready to sync, with %s.\n", counted(r.Warnings, "warning")))
	}
	_, err := io.WriteString(out, strings.Join(paragraphs, "\n"))
	return err
}

func (r *report) writeJSON(out io.Writer) error {
	if r.Sections == nil {
		r.Sections = []section{}
	}
	return writeJSON(out, r)
}

func writeJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
