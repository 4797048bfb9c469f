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

	// SecondSchema is what the loader does with another SCHEMA for a stream whose records it still holds.
	SecondSchema Handling `json:"second_schema"`
	// Activation is what it does with ACTIVATE_VERSION.
	Activation Handling `json:"activation"`
	// Flush lists what makes it load the records that it holds, short of the end of its input.
	Flush []Flush `json:"flush"`
	// RepeatsStates is true for a loader that prints an older state than its last when it ends with no rows left to load.
	RepeatsStates bool `json:"repeats_states"`

	Tables  Tables  `json:"tables"`
	Columns Columns `json:"columns"`
	// Notes are what its user should know before the first load.
	Notes []string `json:"notes"`
}

// Handling is what a loader does with a message.
type Handling string

// The ways of handling one.
const (
	// InOrder acts after the records before it have been loaded.
	InOrder Handling = "in_order"
	// AfterActivation is in order only behind an ACTIVATE_VERSION, which makes the loader load what it holds.
	AfterActivation Handling = "after_activation"
	// Overtakes acts ahead of the records that the loader still holds. Such an activation also spares rows with no version.
	Overtakes Handling = "overtakes"
	Ignored   Handling = "ignored"
	// Harmful fails the load, or removes rows that should stay.
	Harmful Handling = "harmful"
)

// Flush is a way to make a loader load what it holds.
type Flush string

// The ways.
const (
	// ByItself needs no message.
	ByItself Flush = "by_itself"
	// BySchema repeats the SCHEMA of a stream that has records waiting. The loader then prints a state.
	BySchema Flush = "schema"
	// ByActivation repeats ACTIVATE_VERSION, which loads that stream's records and prints no state.
	ByActivation Flush = "activation"
	// ByEmptyBatch sends a BATCH with no file. The Singer SDK then looks at its clock, and loads all and prints a state if
	// it last did so five minutes ago.
	ByEmptyBatch Flush = "empty_batch"
)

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

// HonoursActivation reports whether ACTIVATE_VERSION is known to retire every older row.
func (p *Profile) HonoursActivation() bool { return p.Activation == InOrder }

// FlushesBy reports whether a way works for the loader.
func (p *Profile) FlushesBy(way Flush) bool { return slices.Contains(p.Flush, way) }

// Presumed gives the profile on whose habits the tap relies when no loader is named.
func Presumed() Profile { return Named("meltanolabs-target-postgres") }

// Lake describes a lake as if it were a loader: it takes everything in order, and each file has its own types.
func Lake() Profile {
	return Profile{
		Name: "the lake", SecondSchema: InOrder, Activation: InOrder, Flush: []Flush{ByItself},
		Tables: Tables{Sharing: SharingRefused}, Columns: Columns{Retyping: Widens},
	}
}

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
