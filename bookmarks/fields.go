package bookmarks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"tap-mysql/internal/position"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// text is a string that is written as null when it is empty.
type text string

func (t text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return marshal(string(t)), nil
}

// whole is a number that is written as null when it is 0, and may be read from quotes.
type whole uint64

func (w whole) MarshalJSON() ([]byte, error) {
	if w == 0 {
		return []byte("null"), nil
	}
	return strconv.AppendUint(nil, uint64(w), 10), nil
}

func (w *whole) UnmarshalJSON(data []byte) error {
	digits := strings.TrimSuffix(strings.Trim(string(data), `" `), ".0")
	if digits == "null" || digits == "" {
		return nil
	}
	number, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[whole]()}
	}
	*w = whole(number)
	return nil
}

// flag is a boolean that may be read from quotes.
type flag bool

func (f *flag) UnmarshalJSON(data []byte) error {
	word := strings.ToLower(strings.Trim(string(data), `" `))
	set, err := strconv.ParseBool(word)
	if err != nil && word != "null" && word != "" {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[flag]()}
	}
	*f = flag(set)
	return nil
}

func describeJSONError(err error) error {
	var wrongType *json.UnmarshalTypeError
	if !errors.As(err, &wrongType) {
		return err
	}
	if wrongType.Field == "" {
		return errors.New("it is not a JSON object; restore it, or remove it to copy the stream again")
	}
	kinds := map[reflect.Kind]string{reflect.Uint64: "a whole number", reflect.Bool: "true or false", reflect.Slice: "an array", reflect.Map: "an object"}
	kind, listed := kinds[wrongType.Type.Kind()]
	if !listed {
		kind = "text in quotes"
	}
	return fmt.Errorf("%s holds a value of the wrong kind; write %s, or null", wrongType.Field, kind)
}

// marshal encodes the state's own types, which cannot fail, and leaves <, > and & readable.
func marshal[T string | stored | map[string]json.RawMessage](value T) []byte {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
}

// storedPosition is [file, offset, GTID set, server, fingerprint, time].
type storedPosition []string

func storePosition(p position.Position) storedPosition {
	return storedPosition{p.File, strconv.FormatUint(p.Pos, 10), p.GTID.String(), p.Server, p.Fingerprint, formatTime(p.Time)}
}

func (s storedPosition) load() (position.Position, error) {
	if s == nil {
		return position.Position{}, nil
	}
	if len(s) != 6 {
		return position.Position{}, errors.New("a position has six parts")
	}
	pos, posErr := strconv.ParseUint(s[1], 10, 64)
	gtid, gtidErr := position.ParseGTIDSet(s[2])
	at, timeErr := parseTime(s[5])
	return position.Position{Offset: position.Offset{File: s[0], Pos: pos}, GTID: gtid, Server: s[3], Fingerprint: s[4], Time: at},
		errors.Join(posErr, gtidErr, timeErr)
}

// storedDefinition is [charset, collation, details...], then [name, traits, labels...] for each column. The traits
// are words: the type, then such as "length=12", "unsigned" and "null".
type storedDefinition [][]string

func storeDefinition(d *table.Definition) storedDefinition {
	if d == nil {
		return nil
	}
	rows := storedDefinition{append([]string{d.Charset, d.Collation}, storeDetails(d)...)}
	for _, c := range d.Columns {
		traits := c.Type
		for _, trait := range []struct {
			holds bool
			word  string
		}{
			{c.Length != 0, "length=" + strconv.Itoa(c.Length)}, {c.Scale != 0, "scale=" + strconv.Itoa(c.Scale)},
			{c.Charset != "", "charset=" + c.Charset}, {c.Collation != "", "collation=" + c.Collation},
			{c.Unsigned, "unsigned"}, {c.Nullable, "null"}, {c.Generated, "generated"}, {c.OnUpdateNow, "on_update"},
		} {
			if trait.holds {
				traits += " " + trait.word
			}
		}
		rows = append(rows, append([]string{c.Name, traits}, c.Labels...))
	}
	return rows
}

func (s storedDefinition) load() (*table.Definition, error) {
	if s == nil {
		return nil, nil //nolint:nilnil // No definition is saved.
	}
	if len(s) < 2 || slices.ContainsFunc(s, func(row []string) bool { return len(row) < 2 }) {
		return nil, errors.New("a definition's rows have two parts or more")
	}
	d := &table.Definition{Charset: s[0][0], Collation: s[0][1]}
	for _, row := range s[1:] {
		traits := strings.Split(row[1], " ")
		column := table.Column{Name: row[0], Type: traits[0], Labels: orNull(row[2:])}
		for _, trait := range traits[1:] {
			if err := loadTrait(&column, trait); err != nil {
				return nil, err
			}
		}
		d.Columns = append(d.Columns, column)
	}
	return d, loadDetails(d, s[0][2:])
}

func loadTrait(c *table.Column, trait string) (err error) {
	switch name, setting, _ := strings.Cut(trait, "="); name {
	case "length":
		c.Length, err = strconv.Atoi(setting)
	case "scale":
		c.Scale, err = strconv.Atoi(setting)
	case "charset":
		c.Charset = setting
	case "collation":
		c.Collation = setting
	case "unsigned":
		c.Unsigned = true
	case "null":
		c.Nullable = true
	case "generated":
		c.Generated = true
	case "on_update":
		c.OnUpdateNow = true
	default:
		err = fmt.Errorf("unknown trait %q", trait)
	}
	return err
}

// storeValues names the value options that are on.
func storeValues(v spec.Values) []string {
	names := []string{}
	for name, on := range valueOptions(&v) {
		if *on {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func loadValues(names []string) (v spec.Values) {
	for name, on := range valueOptions(&v) {
		*on = slices.Contains(names, name)
	}
	return v
}

func valueOptions(v *spec.Values) map[string]*bool {
	return map[string]*bool{
		"tinyint1_as_boolean": &v.Tinyint1AsBoolean, "date_as_datetime": &v.DateAsDatetime,
		"decimal_as_string": &v.DecimalAsString, "json_as_string": &v.JSONAsString,
	}
}
