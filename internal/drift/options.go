package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/convert"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

func sentOptions(shape *rows.Shape) (sent []memo.Sent) {
	for _, column := range shape.Columns {
		if conversion := shape.Conversion(column.Name); conversion != nil {
			sent = append(sent, memo.Sent{Column: column.Name, Options: string(conversion.Fingerprint())})
		}
	}
	return sent
}

// optionChange is a delivered column whose options are now others.
type optionChange struct {
	column    string
	then, now convert.Fingerprint
}

func (j Judge) optionChanges(b *bookmarks.Bookmark) (changes []optionChange) {
	sent := map[string]convert.Fingerprint{}
	for _, s := range b.Memo.Columns.Sent {
		sent[strings.ToLower(s.Column)] = convert.Fingerprint(s.Options)
	}
	for _, column := range j.Shape.Columns {
		c := optionChange{column.Name, sent[strings.ToLower(column.Name)], j.Shape.Conversion(column.Name).Fingerprint()}
		// A loader may carry a column's values over to its new name. The options may have been noted under that already.
		was := cmp.Or(j.Shape.Renamed[strings.ToLower(column.Name)], column.Name)
		if then := sent[strings.ToLower(was)]; then != "" || b.Definition != nil && b.Definition.Column(column.Name) != nil {
			c.then = then
		}
		if c.then == c.now {
			continue
		}
		isNew := c.then == "" && b.Definition != nil && b.Definition.Column(was) == nil
		if !isNew && !table.HasName(b.Delivered.Omitted, was) {
			changes = append(changes, c)
		}
	}
	return changes
}

const oldValuesRemain = "the old values are still in the destination"

// columnOptionsProblem puts a mask first, since that is what a person must hear of.
func (j Judge) columnOptionsProblem(b *bookmarks.Bookmark) string {
	if !b.Delivered.Known && b.Peer == nil {
		return ""
	}
	changes := j.optionChanges(b)
	for _, c := range changes {
		if c.then.Masks() || c.now.Masks() {
			return "the mask of column " + c.column + ", or mask_secret, changed (" + oldValuesRemain + ")"
		}
	}
	if len(changes) > 0 {
		return "the options of column " + changes[0].column + " changed"
	}
	if _, isKnown := j.digestOfFilter(b.Delivered.Where); !isKnown {
		return "mask_secret changed, so it is not known whether the row filter did too"
	}
	return ""
}

// CheckSecret refuses to go from keyed hashes to plain ones unasked. A variable that is missing from one run's environment
// would otherwise fill the destination with hashes that can be guessed.
func (j Judge) CheckSecret(b *bookmarks.Bookmark) error {
	hadSecret := slices.ContainsFunc(b.Memo.Columns.Sent, func(s memo.Sent) bool { return convert.Fingerprint(s.Options).HasSecret() })
	if !hadSecret || j.Shape.Secret.IsSet() || b.Resync {
		return nil
	}
	for _, column := range j.Shape.Columns {
		if j.Shape.Conversion(column.Name).Options().Mask == spec.Hash {
			return fault.Input("mask_secret is not set, but the delivered hashes were made with it; set it again, "+
				"or run `tap-mysql state resync` to hash column %s without it (%s)", column.Name, oldValuesRemain)
		}
	}
	return nil
}

// WarningsOfCopy gives the standing warnings with which a new copy begins. It replaces the rows that the table has now, and no others.
func (j Judge) WarningsOfCopy(b *bookmarks.Bookmark) []string {
	var columns []string
	for _, c := range j.optionChanges(b) {
		if c.now.Masks() {
			columns = append(columns, c.column)
		}
	}
	if columns == nil || b.SyncedMethod == "" {
		return nil
	}
	return []string{fmt.Sprintf("the mask of %s changed, and %s wherever the new copy does not overwrite them: in rows that are marked as deleted, "+
		"under old keys, and in any history; remove them there, then set warnings to [] in the bookmark", strings.Join(columns, ", "), oldValuesRemain)}
}

// A filter that reads a private column may spell its values, so a bookmark holds "masked:", the secret's check, ":" and a digest.
const maskedFilter = "masked:"

func whereText(shape *rows.Shape) string {
	switch {
	case shape.Filter == nil:
		return ""
	case slices.ContainsFunc(shape.Filter.Columns(), shape.IsPrivate):
		return maskedFilter + shape.Secret.Check() + ":" + shape.Secret.Digest(shape.Filter.String())
	}
	return shape.Filter.String()
}

// digestOfFilter gives the digest in a saved filter, or "". isKnown is false if another secret made it.
func (j Judge) digestOfFilter(saved string) (digest string, isKnown bool) {
	if !strings.HasPrefix(saved, maskedFilter) {
		return "", true
	}
	return strings.CutPrefix(saved, maskedFilter+j.Shape.Secret.Check()+":")
}

// maySpellFilter reports whether a saved filter may be today's.
func (j Judge) maySpellFilter(saved string) bool {
	if j.Shape.Filter == nil {
		return saved == ""
	}
	digest, isKnown := j.digestOfFilter(saved)
	return !isKnown || saved == j.Shape.Filter.String() || digest != "" && digest == j.Shape.Secret.Digest(j.Shape.Filter.String())
}
