// Package profile holds what the tap knows of each loader that the `target` setting can name. The facts are in
// profiles.json, and docs/targets.md says where each comes from.
package profile

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Profile describes one loader. The zero value stands for a loader that was not named.
type Profile struct {
	Name string `json:"name"`
	// Defaults is a JSON object of settings, which apply where the config has none.
	Defaults json.RawMessage `json:"defaults"`
	// TakesHints is true for the loader that understands the hints of package singer.
	TakesHints bool  `json:"takes_hints"`
	Batch      Batch `json:"batch"`
}

// Batch lists the files that a loader reads. It is empty for one that takes no BATCH.
type Batch struct {
	// Formats are "jsonl" and "parquet".
	Formats []string `json:"formats"`
	// Roots are the schemes "file", "s3", "gs" and "az".
	Roots []string `json:"roots"`
}

//go:embed profiles.json
var profilesJSON []byte

// All gives every profile, in the order of the manual.
var All = sync.OnceValue(func() (all []Profile) {
	decoder := json.NewDecoder(bytes.NewReader(profilesJSON))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&all); err != nil {
		panic(err)
	}
	return all
})

// Named gives a loader's profile, or the zero value if there is none of that name.
func Named(name string) Profile {
	if name != "" {
		for _, p := range All() {
			if p.Name == name {
				return p
			}
		}
	}
	return Profile{}
}

// IsKnown reports whether the loader was named.
func (p *Profile) IsKnown() bool { return p.Name != "" }

// CheckBatch refuses a format or a root's scheme that the loader cannot read. An unknown loader may read any.
func (p *Profile) CheckBatch(format, scheme string) error {
	switch {
	case !p.IsKnown():
	case len(p.Batch.Formats) == 0:
		return fmt.Errorf("%s cannot load BATCH messages; remove batch_config", p.Name)
	case !slices.Contains(p.Batch.Formats, format):
		return fmt.Errorf("%s cannot load %s files; set batch_config.encoding.format to %s", p.Name, format, strings.Join(p.Batch.Formats, " or "))
	case !slices.Contains(p.Batch.Roots, scheme):
		return fmt.Errorf("%s cannot load files from %s://; put batch_config.storage.root on %s://", p.Name, scheme, strings.Join(p.Batch.Roots, ":// or "))
	}
	return nil
}
