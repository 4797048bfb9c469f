package settings

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	loaderconfig "tap-mysql/internal/loader/config"
)

var update = flag.Bool("update", false, "rewrite the files that are generated from schema.json")

const repository = "../.."

func TestGeneratedFiles(t *testing.T) {
	t.Run("reference", func(t *testing.T) {
		path := filepath.Join(repository, "docs/settings.md")
		if *update {
			must(t, os.WriteFile(path, []byte(Reference()), 0o644))
		}
		page, err := os.ReadFile(path)
		must(t, err)
		assertFresh(t, Reference(), string(page))
	})
	t.Run("the loader's reference", func(t *testing.T) {
		path := filepath.Join(repository, "docs/target-pg.md")
		page, err := os.ReadFile(path)
		must(t, err)
		parts := generatedPart.FindStringSubmatch(string(page))
		if parts == nil {
			t.Fatal("the page has no generated part")
		}
		fresh := parts[1] + "\n" + loaderconfig.Reference() + "\n" + parts[2]
		if *update {
			page = []byte(fresh)
			must(t, os.WriteFile(path, page, 0o644))
		}
		assertFresh(t, fresh, string(page))
	})
	var loaderRoot setting
	must(t, json.Unmarshal(loaderconfig.Schema(), &loaderRoot))
	for _, program := range []struct {
		kind, hub string
		want      plugin
	}{
		{"extractors", "packaging/hub.yml", plugin{Capabilities: Capabilities(), Settings: pluginSettings(root())}},
		{"loaders", "packaging/hub-target-pg.yml", plugin{Capabilities: loaderconfig.Capabilities(), Settings: pluginSettings(&loaderRoot)}},
	} {
		t.Run("meltano.yml, "+program.kind, func(t *testing.T) {
			checkPlugin(t, "meltano.yml", program.want, func(top *yaml.Node) *yaml.Node {
				return member(t, member(t, top, "plugins"), program.kind).Content[0]
			})
		})
		t.Run(program.hub, func(t *testing.T) {
			checkPlugin(t, program.hub, program.want, func(top *yaml.Node) *yaml.Node { return top })
		})
	}
}

// generatedPart finds what comes before and after the generated part of a page.
var generatedPart = regexp.MustCompile(`(?s)^(.*<!-- Generated .*?-->\n).*(<!-- End of the generated part.*)$`)

// plugin holds the keys of a definition that are generated, and those that must stay empty because they
// would override the tap's defaults.
type plugin struct {
	Capabilities []string
	Settings     []pluginSetting
	Metadata     map[string]any
	Config       map[string]any
}

type pluginSetting struct {
	Name        string
	Label       string
	Kind        string
	Sensitive   bool `yaml:",omitempty"`
	Description string
	Options     []pluginOption `yaml:",omitempty,flow"`
	Value       any            `yaml:",omitempty"`
}

type pluginOption struct{ Label, Value string }

func checkPlugin(t *testing.T, name string, want plugin, locate func(top *yaml.Node) *yaml.Node) {
	path := filepath.Join(repository, name)
	text, err := os.ReadFile(path)
	must(t, err)
	var document yaml.Node
	must(t, yaml.Unmarshal(text, &document))
	node := locate(document.Content[0])
	if *update {
		must(t, member(t, node, "capabilities").Encode(want.Capabilities))
		must(t, member(t, node, "settings").Encode(want.Settings))
		var rewritten bytes.Buffer
		encoder := yaml.NewEncoder(&rewritten)
		encoder.SetIndent(2)
		must(t, encoder.Encode(&document))
		must(t, os.WriteFile(path, rewritten.Bytes(), 0o644))
	}
	var got plugin
	must(t, node.Decode(&got))
	assertFresh(t, want, got)
}

func pluginSettings(schema *setting) []pluginSetting {
	var declared []pluginSetting
	for _, s := range schema.leaves() {
		if s.WhenSet != "" {
			continue
		}
		p := pluginSetting{Name: s.Name, Label: label(s.Name), Kind: s.Types[0], Sensitive: s.Secret, Description: s.Description}
		if s.is("number") {
			p.Kind = "string" // Meltano 4.4 cannot write the kind "decimal" to a config file.
		}
		for _, choice := range s.Enum {
			p.Kind, p.Options = "options", append(p.Options, pluginOption{choice, choice})
		}
		if s.Default != nil {
			p.Description += " Default: " + s.quotedDefault() + "."
		}
		declared = append(declared, p)
	}
	return declared
}

func label(name string) string {
	spellings := map[string]string{
		"ssl": "SSL", "ssh": "SSH", "ca": "CA", "id": "ID", "dml": "DML", "url": "URL", "gtid": "GTID",
		"sqls": "SQLs", "dbs": "DBs", "sqlalchemy": "SQLAlchemy", "tinyint1": "TINYINT(1)",
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r == '.' })
	for i, word := range words {
		if words[i] = spellings[word]; words[i] == "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, " ")
}

func member(t *testing.T, mapping *yaml.Node, key string) *yaml.Node {
	t.Helper()
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	t.Fatalf("the mapping at line %d has no %q", mapping.Line, key)
	return nil
}

func assertFresh[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the file does not match schema.json; run go generate ./internal/settings (-want +got):\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
