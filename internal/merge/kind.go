package merge

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// kind is the JSON Schema of one property. It does not change once it is made.
type kind struct {
	text     json.RawMessage
	keywords keywords
	// family is the same for kinds that differ only in how much they hold. Two families never share a column, because a
	// target would have to turn the values of one into those of the other.
	family string
}

type keywords map[string]json.RawMessage

// bounds say how much a column holds, and not what.
var bounds = []string{"minimum", "maximum", "maxLength", "precision", "scale"}

// isHint holds for a keyword such as x-source-type, which a target does not need.
func isHint(keyword string) bool { return strings.HasPrefix(keyword, "x-") }

func parseKind(text json.RawMessage) *kind {
	k := &kind{text: text, keywords: keywords{}}
	_ = json.Unmarshal(text, &k.keywords) // The tap has just written it.
	essence := maps.Clone(k.keywords)
	maps.DeleteFunc(essence, func(keyword string, _ json.RawMessage) bool {
		return isHint(keyword) || slices.Contains(bounds, keyword)
	})
	essence["type"] = asNumber(essence["type"])
	k.family = string(essence.encode())
	return k
}

func asNumber(types json.RawMessage) json.RawMessage {
	return bytes.Replace(types, []byte(`"integer"`), []byte(`"number"`), 1)
}

func (k keywords) encode() json.RawMessage {
	text, _ := json.Marshal(k) // Each value was parsed as JSON.
	return text
}

// number gives nil for a keyword that is absent.
func (k keywords) number(keyword string) *big.Int {
	number, _ := new(big.Int).SetString(string(k[keyword]), 10)
	return number
}

// join gives the narrowest kind that holds the values of both, which are of one family. It is k itself if that does.
func (k *kind) join(other *kind) *kind {
	if k == other {
		return k
	}
	a, b := k.keywords, other.keywords
	// A keyword on which they differ is dropped, unless it is set again below.
	joined := maps.Clone(a)
	maps.DeleteFunc(joined, func(keyword string, value json.RawMessage) bool { return !bytes.Equal(value, b[keyword]) })
	if joined["type"] == nil {
		joined["type"] = asNumber(a["type"])
	}
	for keyword, outwards := range map[string]int{"minimum": -1, "maximum": 1, "maxLength": 1, "scale": 1} {
		if x, y := a.number(keyword), b.number(keyword); x != nil && y != nil {
			if joined[keyword] = a[keyword]; y.Cmp(x) == outwards {
				joined[keyword] = b[keyword]
			}
		}
	}
	if scale := joined.number("scale"); scale != nil && a["precision"] != nil && b["precision"] != nil {
		joined["precision"] = big.NewInt(max(a.wholeDigits(), b.wholeDigits())+scale.Int64()).Append(nil, 10)
	}
	if maps.EqualFunc(joined, a, func(x, y json.RawMessage) bool { return bytes.Equal(x, y) }) {
		return k
	}
	return &kind{text: joined.encode(), keywords: joined, family: k.family}
}

func (k keywords) wholeDigits() int64 {
	return k.number("precision").Int64() - k.number("scale").Int64()
}

func (k *kind) holds(other *kind) bool { return k.family == other.family && k.join(other) == k }

// describe names the values for a person.
func (k *kind) describe() string {
	var types []string
	var format string
	_ = json.Unmarshal(k.keywords["type"], &types)    // The tap writes a list.
	_ = json.Unmarshal(k.keywords["format"], &format) // It may be absent.
	formats := map[string]string{"binary": "bytes", "date": "dates", "date-time": "date-times", "spatial": "geometry", "x-singer.decimal": "decimals as text"}
	switch types = slices.DeleteFunc(types, func(name string) bool { return name == "null" }); {
	case formats[format] != "":
		return formats[format]
	case format != "":
		return format + " values"
	case len(types) != 1:
		return "JSON"
	case types[0] == "string":
		return "text"
	case types[0] == "boolean":
		return "booleans (see tinyint1_as_boolean)"
	}
	return types[0] + "s"
}
