package settings

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

var validator = sync.OnceValue(func() *jsonschema.Schema {
	return jsonschema.MustCompileString("tap-mysql:///config.json", schemaText)
})

// validate names the invalid settings in one line.
func validate(values map[string]any) error {
	const mostNamed = 10
	var invalid *jsonschema.ValidationError
	if err := validator().Validate(values); !errors.As(err, &invalid) {
		return err
	}
	complaints := complaintsOf(invalid, values)
	slices.Sort(complaints)
	if complaints = slices.Compact(complaints); len(complaints) > mostNamed {
		complaints = append(complaints[:mostNamed], fmt.Sprintf("and %d more", len(complaints)-mostNamed))
	}
	return fmt.Errorf("%s; correct the config", strings.Join(complaints, "; "))
}

func complaintsOf(invalid *jsonschema.ValidationError, values map[string]any) []string {
	if len(invalid.Causes) == 0 {
		return []string{complaintOf(invalid, values)}
	}
	var complaints []string
	for _, cause := range invalid.Causes {
		complaints = append(complaints, complaintsOf(cause, values)...)
	}
	return complaints
}

// complaintOf quotes a value only where the setting has a list of choices, since no secret does.
func complaintOf(invalid *jsonschema.ValidationError, values map[string]any) string {
	keys := pointerKeys(invalid.InstanceLocation)
	s, value := root(), any(values)
	for _, key := range keys {
		object, isObject := value.(map[string]any)
		if !isObject {
			s = s.Items
			break
		}
		s, value = s.property(key), object[key]
	}
	name := fmt.Sprintf("%.200s", strings.Join(keys, "."))
	switch text, isText := value.(string); {
	case s.Enum != nil && isText:
		return fmt.Sprintf("%s is %.40q but must be one of %s", name, text, strings.Join(s.Enum, ", "))
	case s.Enum != nil:
		return fmt.Sprintf("%s must be one of %s", name, strings.Join(s.Enum, ", "))
	case path.Base(invalid.KeywordLocation) == "type":
		return fmt.Sprintf("%s must be %s", name, s.expected())
	}
	return fmt.Sprintf("%s %.80s", name, invalid.Message)
}

func pointerKeys(pointer string) []string {
	keys := strings.Split(pointer, "/")[1:]
	for i, key := range keys {
		if unescaped, err := url.PathUnescape(key); err == nil {
			keys[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(unescaped)
		}
	}
	return keys
}

func (s *setting) expected() string {
	words := map[string]string{
		"string": "a string", "integer": "a whole number in plain digits", "number": "a number in plain digits",
		"boolean": "true or false", "array": "a JSON array", "object": "a JSON object",
	}
	expected := make([]string, len(s.Types))
	for i, typeName := range s.Types {
		expected[i] = words[typeName]
	}
	return strings.Join(expected, " or ")
}
