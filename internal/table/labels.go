package table

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// The labels of an ENUM or SET are its values. Those of a masked column are stored as digests, which is enough to tell
// them again among the live table's.

// hiddenPrefix starts a digest.
const hiddenPrefix = "masked-label:"

func isHidden(label string) bool { return strings.HasPrefix(label, hiddenPrefix) }

func hide(label string) string {
	if isHidden(label) {
		return label
	}
	sum := sha256.Sum256([]byte("label " + label))
	return hiddenPrefix + hex.EncodeToString(sum[:8])
}

// HasHiddenLabels reports whether some labels are known only by their digests.
func (c *Column) HasHiddenLabels() bool { return slices.ContainsFunc(c.Labels, isHidden) }

// WithLabelsHidden gives the definition with digests for the labels of the named columns. It may be nil.
func (d *Definition) WithLabelsHidden(names []string) *Definition {
	return d.relabelled(func(c *Column) bool { return len(c.Labels) > 0 && HasName(names, c.Name) }, hide)
}

// WithLabelsShown restores the hidden labels that the live definition still has, in any column. It may be nil.
func (d *Definition) WithLabelsShown(live *Definition) *Definition {
	var known map[string]string
	return d.relabelled((*Column).HasHiddenLabels, func(label string) string {
		if known == nil {
			known = map[string]string{}
			for _, column := range live.Columns {
				for _, shown := range column.Labels {
					known[hide(shown)] = shown
				}
			}
		}
		if shown, ok := known[label]; ok {
			return shown
		}
		return label
	})
}

func (d *Definition) relabelled(concerns func(*Column) bool, relabel func(string) string) *Definition {
	changed := d
	for at := 0; d != nil && at < len(d.Columns); at++ {
		if !concerns(&d.Columns[at]) {
			continue
		}
		if changed == d {
			changed = new(*d)
			changed.Columns = slices.Clone(d.Columns)
		}
		labels := slices.Clone(d.Columns[at].Labels)
		for i, label := range labels {
			labels[i] = relabel(label)
		}
		changed.Columns[at].Labels = labels
	}
	return changed
}
