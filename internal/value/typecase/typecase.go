// Package typecase reads the files in internal/value/testdata, for tests only.
//
// A file holds cases with a blank line between them, and comments that start with '#':
//
//	type: DECIMAL(5,2)
//	servers: mysql-8.4 mariadb
//	options: decimal_as_string=true
//	schema: {"type":["null","string"],"format":"x-singer.decimal","precision":5,"scale":2}
//	1.5 => "1.50"
//
// Each line with an arrow has an SQL expression and the exact JSON of its value. Without "servers" a case is
// for all of them, where "mysql" stands for each MySQL. Without "options" the tap's defaults hold.
package typecase

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tap-mysql/internal/spec"
)

// Session is the statement after which the expressions mean what the files say.
const Session = "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'"

// Defaults are the options of a case that names none.
var Defaults = spec.Values{Tinyint1AsBoolean: true, DateAsDatetime: true}

// Case is a column type and some values of it.
type Case struct {
	// Place is the file and line.
	Place string
	// Type is what follows a column's name in CREATE TABLE.
	Type    string
	Servers []string
	Options spec.Values
	Schema  string
	Values  []Value
}

// Value is an SQL expression and the JSON that a column gives once the expression is stored in it.
type Value struct{ SQL, JSON string }

// RunsOn reports whether the case is for a server, named as scripts/install-tools names it.
func (c *Case) RunsOn(server string) bool {
	product, _, _ := strings.Cut(server, "-")
	return len(c.Servers) == 0 || slices.Contains(c.Servers, server) || slices.Contains(c.Servers, product)
}

// Load reads every case in a directory.
func Load(directory string) ([]Case, error) {
	paths, err := filepath.Glob(filepath.Join(directory, "*.cases"))
	if err != nil || len(paths) == 0 {
		return nil, errors.Join(fmt.Errorf("%s has no cases", directory), err)
	}
	var cases []Case
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for i, line := range strings.Split(string(text), "\n") {
			place := fmt.Sprintf("%s:%d", filepath.Base(path), i+1)
			if name, found := strings.CutPrefix(line, "type: "); found {
				cases = append(cases, Case{Place: place, Type: name, Options: Defaults})
			} else if line != "" && line[0] != '#' && (len(cases) == 0 || !cases[len(cases)-1].add(line)) {
				return nil, fmt.Errorf("%s: cannot read %q", place, line)
			}
		}
	}
	return cases, nil
}

func (c *Case) add(line string) bool {
	if sql, json, found := strings.Cut(line, " => "); found {
		c.Values = append(c.Values, Value{sql, json})
		return true
	}
	switch key, rest, _ := strings.Cut(line, ": "); key {
	case "servers":
		c.Servers = strings.Fields(rest)
	case "schema":
		c.Schema = rest
	case "options":
		return !slices.ContainsFunc(strings.Fields(rest), func(option string) bool { return !c.set(option) })
	default:
		return false
	}
	return true
}

func (c *Case) set(option string) bool {
	name, state, _ := strings.Cut(option, "=")
	target, known := map[string]*bool{
		"tinyint1_as_boolean": &c.Options.Tinyint1AsBoolean,
		"date_as_datetime":    &c.Options.DateAsDatetime,
		"decimal_as_string":   &c.Options.DecimalAsString,
		"json_as_string":      &c.Options.JSONAsString,
	}[name]
	if known {
		*target = state == "true"
	}
	return known && (state == "true" || state == "false")
}
