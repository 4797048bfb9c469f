package oracle

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// column brings both sides of one column to a form in which equal values are equal strings.
type column struct {
	name string
	// expression has the server format the value; %s stands for the column.
	expression string
	// expected turns the expression's text into the JSON that a record should hold.
	expected func(text string) string
	// canonical removes from JSON the differences that do not matter.
	canonical func(json string) string
}

const (
	asText = "CONVERT(%s USING utf8mb4)"
	// Adding zero drops ZEROFILL's padding and turns BIT into a number.
	asNumber = "CAST(%s + 0 AS CHAR)"
	// A FLOAT prints only six digits unless it is widened first.
	asDouble = "CAST(%s + 0e0 AS CHAR)"
	asHex    = "HEX(%s)"
)

// newColumn learns from the SCHEMA which way the value options were set.
func newColumn(name, dataType, columnType string, declared property) column {
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit":
		if declared.allows("boolean") && (strings.HasPrefix(columnType, "tinyint(1)") || columnType == "bit(1)") {
			return column{name, asNumber, truth, verbatim}
		}
		return column{name, asNumber, verbatim, verbatim}
	case "decimal":
		if declared.allows("string") {
			return column{name, asNumber, quote, verbatim}
		}
		return column{name, asNumber, verbatim, verbatim}
	case "float":
		return column{name, asDouble, shortestFloat32, withNumbers(nearestDouble)}
	case "double":
		return column{name, asDouble, verbatim, withNumbers(nearestDouble)}
	case "date", "datetime", "timestamp":
		if dataType == "date" && declared.Format == "date" {
			return column{name, asText, date, verbatim}
		}
		return column{name, asText, dateTime, verbatim}
	case "time":
		return column{name, asText, duration, verbatim}
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		return column{name, asHex, quote, verbatim}
	case "json":
		return documentColumn(name, declared)
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
		"geometrycollection", "geomcollection":
		return column{name, "CONVERT(ST_AsGeoJSON(%s) USING utf8mb4)", verbatim, withNumbers(nearestDouble)}
	case "vector":
		return column{name, asHex, vector, withNumbers(nearestDouble)}
	}
	if dataType == "longtext" && declared.allows("object") { // MariaDB's JSON.
		return documentColumn(name, declared)
	}
	return column{name, asText, quote, withNumbers(exactNumber)}
}

// documentColumn expects a JSON value, or under json_as_string a string that holds one.
func documentColumn(name string, declared property) column {
	canonical := withNumbers(exactNumber)
	if declared.allows("array") || !declared.allows("string") {
		return column{name, asText, verbatim, canonical}
	}
	return column{name, asText, quote, func(text string) string {
		var inner string
		if text == "null" || json.Unmarshal([]byte(text), &inner) != nil {
			return text
		}
		return quote(canonical(inner))
	}}
}

func verbatim(text string) string { return text }

func truth(number string) string { return strconv.FormatBool(number != "0") }

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func shortestFloat32(double string) string {
	value, err := strconv.ParseFloat(double, 64)
	if err != nil {
		return double
	}
	return strconv.FormatFloat(value, 'g', -1, 32)
}

func vector(hexadecimal string) string {
	var numbers []string
	for data, _ := hex.DecodeString(hexadecimal); len(data) >= 4; data = data[4:] {
		value := math.Float32frombits(binary.LittleEndian.Uint32(data))
		numbers = append(numbers, strconv.FormatFloat(float64(value), 'g', -1, 32))
	}
	return "[" + strings.Join(numbers, ",") + "]"
}

// date is null for zero and impossible dates, and for year 0, which Python's targets cannot hold.
func date(text string) string {
	if day, err := time.Parse(time.DateOnly, text); err != nil || day.Year() == 0 {
		return "null"
	}
	return quote(text)
}

func dateTime(text string) string {
	day, clock, hasClock := strings.Cut(text, " ")
	if date(day) == "null" {
		return "null"
	}
	if !hasClock {
		clock = "00:00:00"
	}
	return quote(day + "T" + sixDigitsOrNone(clock) + "+00:00")
}

func duration(text string) string { return quote(sixDigitsOrNone(text)) }

func sixDigitsOrNone(clock string) string {
	whole, fraction, _ := strings.Cut(clock, ".")
	if strings.Trim(fraction, "0") == "" {
		return whole
	}
	return whole + "." + (fraction + "000000")[:6]
}

// withNumbers evens out key order, spacing and escapes, and respells each number.
func withNumbers(respell func(json.Number) json.Number) func(string) string {
	return func(text string) string {
		var value any
		if err := Decode([]byte(text), &value); err != nil {
			return fmt.Sprintf("invalid JSON %q", text)
		}
		canonical, _ := json.Marshal(respellNumbers(value, respell))
		return string(canonical)
	}
}

func respellNumbers(value any, respell func(json.Number) json.Number) any {
	switch value := value.(type) {
	case json.Number:
		return respell(value)
	case []any:
		for i := range value {
			value[i] = respellNumbers(value[i], respell)
		}
	case map[string]any:
		for key := range value {
			value[key] = respellNumbers(value[key], respell)
		}
	}
	return value
}

func nearestDouble(number json.Number) json.Number {
	value, err := number.Float64()
	if err != nil {
		return number
	}
	if value == 0 {
		return "0" // Servers differ on printing the sign of zero.
	}
	return json.Number(strconv.FormatFloat(value, 'g', -1, 64))
}

func exactNumber(number json.Number) json.Number {
	value, ok := new(big.Rat).SetString(string(number))
	if !ok {
		return number
	}
	digits, _ := value.FloatPrec()
	return json.Number(value.FloatString(digits))
}
