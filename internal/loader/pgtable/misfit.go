package pgtable

import (
	"errors"
	"fmt"

	"tap-mysql/internal/loader/column"
)

// misfit is a value that needs a wider column.
type misfit struct {
	field string
	value []byte
}

// widen gives a type that holds the value too. It gives the same type if that does, or if no other may.
func (m *misfit) widen(have column.Type, declared column.Declared) column.Type {
	if _, err := column.NewEncoder(have, declared, column.Options{})(nil, m.value); !errors.Is(err, column.ErrMisfit) {
		return have
	}
	return column.Widen(have, declared, m.value)
}

// allows reports whether the config lets a value be altered in this way.
func (s *Settings) allows(alteration error) bool {
	return s.SanitizeText && errors.Is(alteration, column.ErrCharacter) || s.TruncateNanoseconds && errors.Is(alteration, column.ErrNanoseconds)
}

func alteredWarning(field string, alteration error) string {
	if errors.Is(alteration, column.ErrCharacter) {
		return fmt.Sprintf("the field %s holds %v, which is stored as U+FFFD under sanitize_null_text_characters", field, alteration)
	}
	return fmt.Sprintf("the field %s holds %v, which is cut to microseconds under truncate_nanoseconds", field, alteration)
}

// valueError leaves the value out, since errors reach logs that the data should not.
func (t *Table) valueError(f *field, pgType column.Type, value []byte, err error) error {
	asText := fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE text", t.name.quoted(), quoteAll([]string{f.column.Name}))
	switch {
	case column.IsAltered(err) && f.encodeKey != nil:
		return fmt.Errorf("the key property %s holds %w, which PostgreSQL cannot store, and an altered key could be another row's; "+
			"correct the row at its source, or choose other key properties", f.name, err)
	case errors.Is(err, column.ErrCharacter):
		return fmt.Errorf("the field %s holds %w, which PostgreSQL cannot store; set sanitize_null_text_characters to store U+FFFD in its place", f.name, err)
	case errors.Is(err, column.ErrNanoseconds):
		return fmt.Errorf("the field %s holds %w, which PostgreSQL cannot store; set truncate_nanoseconds to cut it, or keep it with %s", f.name, err, asText)
	case f.origin != fromRecord || pgType.Kind == column.JSONB:
		return fmt.Errorf("the field %s holds %s that does not fit the type %s; report it to the tap's authors", f.name, kindOf(value), pgType)
	}
	return fmt.Errorf("the field %s holds %s that fits neither its schema nor the type %s; correct the tap's catalog, or keep it with %s",
		f.name, kindOf(value), pgType, asText)
}

func kindOf(value []byte) string {
	switch value[0] {
	case '"':
		return "a string"
	case '{':
		return "an object"
	case '[':
		return "an array"
	case 't', 'f':
		return "a boolean"
	}
	return "a number"
}
