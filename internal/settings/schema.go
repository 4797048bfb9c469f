// Package settings holds the config's JSON Schema, and reads, checks and describes a config by it.
//
// After a change to schema.json, bring meltano.yml, the Hub definition and docs/settings.md up to date with
// "go generate ./internal/settings".
package settings

//go:generate go test -run TestGeneratedFiles -update

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
	"sync"
)

//go:embed schema.json
var schemaText string

// Schema gives the config's JSON Schema.
func Schema() json.RawMessage { return json.RawMessage(schemaText) }

// Capabilities lists what the tap can do, in Meltano's words.
func Capabilities() []string {
	return []string{"about", "activate-version", "batch", "catalog", "discover", "log-based", "state", "structured-logging"}
}

// setting is the part of a JSON Schema that this package acts on.
type setting struct {
	Name        string          `json:"-"`
	Ref         string          `json:"$ref"`
	Types       typeList        `json:"type"`
	Description string          `json:"description"`
	Default     json.RawMessage `json:"default"`
	Enum        []string        `json:"enum"`
	Secret      bool            `json:"secret"`
	Items       *setting        `json:"items"`
	Properties  settingList     `json:"properties"`
	// Entries describes the values of an object whose keys the user chooses.
	Entries *setting `json:"additionalProperties"`
	// Group is the heading in the reference.
	Group string `json:"x-group"`
	// IsStrict marks a setting on which a mask depends. It may hold no unknown key, and may not be left empty.
	IsStrict bool `json:"x-strict"`
	// WhenSet marks a key of another tap that has no effect here: "ignore", "warn" or "refuse".
	WhenSet string `json:"x-when-set"`
}

var root = sync.OnceValue(func() *setting {
	var s setting
	if err := json.Unmarshal(Schema(), &s); err != nil {
		panic(err)
	}
	return &s
})

func (s *setting) is(typeName string) bool { return slices.Contains(s.Types, typeName) }

// property gives the named member of an object, or nil.
func (s *setting) property(name string) *setting {
	for _, p := range s.Properties {
		if p.Name != name {
			continue
		}
		if p.Ref != "" {
			return root().property(strings.TrimPrefix(p.Ref, "#/properties/"))
		}
		return p
	}
	return s.Entries
}

func (s *setting) names() []string {
	names := make([]string, len(s.Properties))
	for i, p := range s.Properties {
		names[i] = p.Name
	}
	return names
}

// leaves flattens nested objects into dotted names, as Meltano spells them.
func (s *setting) leaves() []setting {
	var leaves []setting
	for _, p := range s.Properties {
		if len(p.Properties) == 0 {
			leaves = append(leaves, *p)
		}
		for _, leaf := range p.leaves() {
			leaf.Name, leaf.Group = p.Name+"."+leaf.Name, p.Group
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}

type typeList []string

func (t *typeList) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]string)(t))
	}
	*t = make(typeList, 1)
	return json.Unmarshal(data, &(*t)[0])
}

// settingList keeps the schema's order, which is the order of the reference.
type settingList []*setting

func (l *settingList) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		member := new(setting)
		member.Name, _ = key.(string)
		if err := decoder.Decode(member); err != nil {
			return err
		}
		*l = append(*l, member)
	}
	return nil
}
