package config

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/loader/jsonscan"
	"tap-mysql/internal/textfile"
)

// Name, Description and Version introduce the loader. It is released with the tap, under the same version.
const (
	Name        = "target-pg"
	Description = "Singer target for PostgreSQL that loads every value exactly"
	Version     = "0.1.0"
)

//go:embed schema.json
var schemaText string

// Schema gives the config's JSON Schema.
func Schema() json.RawMessage { return json.RawMessage(schemaText) }

// Capabilities lists what the loader can do, in Meltano's words.
func Capabilities() []string {
	return []string{"about", "activate-version", "batch", "hard-delete", "soft-delete", "structured-logging", "target-schema"}
}

// setting is the part of a property's JSON Schema that this package acts on.
type setting struct {
	name             string
	Type             string
	Description      string
	Default          json.RawMessage
	Enum             []string
	Minimum, Maximum float64
	Secret           bool
}

// settings keeps the schema's order, which is the order of the reference.
var settings = sync.OnceValue(func() (all []setting) {
	var schema struct{ Properties json.RawMessage }
	if err := json.Unmarshal(Schema(), &schema); err != nil {
		panic(err)
	}
	c := jsonscan.New(schema.Properties)
	for more := c.Open('{'); more; more = c.Next('}') {
		s := setting{name: plainText(c.Name())}
		if err := json.Unmarshal(c.Value(), &s); err != nil {
			panic(err)
		}
		all = append(all, s)
	}
	return all
})

// plainText gives a JSON string's text, and any other value as it is written.
func plainText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// tidy brings a value, which may be quoted or missing, to the setting's type. Its errors quote no value.
func (s *setting) tidy(value json.RawMessage) (json.RawMessage, error) {
	text := strings.TrimSpace(plainText(value))
	if s.Secret {
		text = plainText(value) // A space may be part of a password.
	}
	if text == "" {
		return s.Default, nil
	}
	var expected string
	switch s.Type {
	case "boolean":
		if flag, ok := textfile.Boolean(text); ok {
			return json.Marshal(flag)
		}
		expected = "true or false"
	case "integer", "number":
		number, err := strconv.ParseFloat(text, 64)
		if err == nil && number >= s.Minimum && number <= s.Maximum && (s.Type == "number" || number == math.Trunc(number)) {
			return json.Marshal(number)
		}
		expected = fmt.Sprintf("%s from %v to %v", map[string]string{"integer": "a whole number", "number": "a number"}[s.Type], s.Minimum, s.Maximum)
	case "array":
		if text[0] == '[' && json.Valid([]byte(text)) {
			return json.RawMessage(text), nil
		}
		expected = "a JSON array"
	default:
		choice := strings.ReplaceAll(strings.ToLower(text), "_", "-")
		switch {
		case slices.Contains(s.Enum, choice):
			return json.Marshal(choice)
		case s.Enum != nil:
			expected = "one of " + strings.Join(s.Enum, ", ")
		case value[0] == '{' || value[0] == '[':
			expected = "a string"
		default:
			return json.Marshal(text)
		}
	}
	return nil, fmt.Errorf("%s must be %s; correct the config", s.name, expected)
}

// Reference describes every setting in a Markdown table.
func Reference() string {
	var table strings.Builder
	table.WriteString("| Setting | Default | Meaning |\n|---|---|---|\n")
	for _, s := range settings() {
		fallback, choices := "", ""
		if s.Default != nil {
			fallback = "`" + plainText(s.Default) + "`"
		}
		if s.Enum != nil {
			choices = " One of `" + strings.Join(s.Enum, "`, `") + "`."
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s%s |\n", s.name, fallback, s.Description, choices)
	}
	return table.String()
}

// About describes the loader and its settings, as "json" or "markdown".
func About(format string, out io.Writer) error {
	var text []byte
	switch strings.ToLower(format) {
	case "json":
		about := struct {
			Name         string          `json:"name"`
			Description  string          `json:"description"`
			Version      string          `json:"version"`
			Capabilities []string        `json:"capabilities"`
			Settings     json.RawMessage `json:"settings"`
		}{Name, Description, Version, Capabilities(), Schema()}
		text, _ = json.MarshalIndent(about, "", "  ") // The schema is valid JSON.
		text = append(text, '\n')
	case "markdown":
		text = fmt.Appendf(nil, "# %s %s\n\n%s.\n\nCapabilities: %s.\n\n%s", Name, Version, Description, strings.Join(Capabilities(), ", "), Reference())
	default:
		return fault.Input("--format %q is unknown; use json or markdown", format)
	}
	_, err := out.Write(text)
	return err
}
