package oracle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

type schema struct {
	Properties map[string]property `json:"properties"`
	validator  *jsonschema.Schema
}

type property struct {
	Type   []string `json:"type"`
	Format string   `json:"format"`
}

func (p property) allows(kind string) bool { return slices.Contains(p.Type, kind) }

func parseSchema(text json.RawMessage) (*schema, error) {
	var s schema
	if err := json.Unmarshal(text, &s); err != nil {
		return nil, err
	}
	const address = "memory:///schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.Draft = jsonschema.Draft2020
	compiler.AssertFormat = true
	if err := compiler.AddResource(address, bytes.NewReader(text)); err != nil {
		return nil, err
	}
	var err error
	s.validator, err = compiler.Compile(address)
	return &s, err
}

func (s *schema) validate(record json.RawMessage) error {
	var fields map[string]any
	if err := Decode(record, &fields); err != nil {
		return err
	}
	for name := range fields {
		if _, ok := s.Properties[name]; !ok {
			return fmt.Errorf("field %q is not in the SCHEMA", name)
		}
	}
	return s.validator.Validate(fields)
}
