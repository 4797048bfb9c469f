package settings

import (
	"fmt"
	"strings"

	"tap-mysql/internal/textfile"
)

const referenceIntroduction = `# Settings

<!-- Generated from internal/settings/schema.json by "go generate ./internal/settings". -->

The config is a JSON object, given with ''--config FILE''.

- ''--config'' may be repeated. Later files win, and objects are merged key by key.
- ''--config ENV'' reads the environment: ''TAP_MYSQL_HOST'' for ''host'', ''TAP_MYSQL_SSH_TUNNEL_PORT'' for
  ''ssh_tunnel.port''. Arrays and objects are written there as JSON.
- Numbers and booleans may be quoted, and choices may be in any case. Null or an empty string means unset.
- An unknown key is ignored with a warning that suggests the nearest one.
- A config, catalog or state file may be UTF-8 or UTF-16. A key that stands twice in one object, with different
  values, is refused.
- A config may be up to %d MiB and %d values, and a catalog or state up to %d MiB. Each may be %d levels deep,
  with %d members in one array or object.
`

const streamsIntroduction = `
## Options of a stream

Each entry of ''streams'' takes these, and any setting under [Defaults for every stream](#defaults-for-every-stream).

'''json
{
  "streams": {
    "shop-*": {"replication_method": "LOG_BASED"},
    "shop-events": {"replication_method": "INCREMENTAL", "replication_key": "id", "where": "kind <> 'debug'"}
  }
}
'''
`

// Reference describes every setting in Markdown.
func Reference() string {
	var page strings.Builder
	// A raw string cannot hold a backtick.
	backticks := strings.NewReplacer("'''", "```", "''", "`")
	fmt.Fprintf(&page, backticks.Replace(referenceIntroduction), MaxBytes>>20, maxValues, textfile.MaxBytes>>20, textfile.MaxDepth, textfile.MaxMembers)
	group := ""
	for _, s := range root().leaves() {
		if s.Group != group {
			group = s.Group
			fmt.Fprintf(&page, "\n## %s\n%s", group, tableHead)
		}
		page.WriteString(s.row())
	}
	page.WriteString(backticks.Replace(streamsIntroduction) + tableHead)
	for _, s := range root().property("streams").Entries.Properties {
		if s.Ref == "" {
			page.WriteString(s.row())
		}
	}
	return page.String()
}

const tableHead = "\n| Setting | Values | Default | Meaning |\n|---|---|---|---|\n"

func (s *setting) row() string {
	values := strings.Join(s.Types, " or ")
	switch {
	case s.Enum != nil:
		values = "`" + strings.Join(s.Enum, "`, `") + "`"
	case s.Secret:
		values += ", secret"
	}
	lead := map[string]string{"refuse": "Refused. ", "warn": "Ignored with a warning. "}[s.WhenSet]
	return fmt.Sprintf("| `%s` | %s | %s | %s%s |\n", s.Name, values, s.quotedDefault(), lead, s.Description)
}

func (s *setting) quotedDefault() string {
	if s.Default == nil {
		return ""
	}
	return "`" + strings.Trim(string(s.Default), `"`) + "`"
}
