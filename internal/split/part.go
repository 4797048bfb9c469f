package split

import (
	"fmt"
	"log/slog"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
)

// PartFor gives the part that a state is, if it is one, and checks that it was made for the run's kind of destination. Its
// sequence key would otherwise be out of order there.
func PartFor(state *bookmarks.State, run *spec.Run) (spec.Part, error) {
	part, err := state.Part()
	switch {
	case err != nil || !part.IsSet() || part.IsForLake == run.Batch.Reaches(spec.Lake):
		return part, err
	case part.IsForLake:
		return part, fault.Input("the split was made for a lake; run its parts with `tap-mysql run --lake`, or split again without --lake")
	}
	return part, fault.Input("the split was made for a target; run `tap-mysql state split` again with --lake")
}

// PartOf gives the part that a run's state is, if it is one, and checks that the run suits it.
func PartOf(state *bookmarks.State, selected []spec.Stream, follows bool) (spec.Part, error) {
	part, err := state.Part()
	if err != nil || !part.IsSet() {
		return part, err
	}
	if follows {
		return part, fault.Input("the state is %s of a split, which reads no log; leave out --follow and the setting follow until the parts have been merged", part)
	}
	isSelected := map[string]bool{}
	for _, stream := range selected {
		isSelected[stream.Name] = true
	}
	hasWork := false
	for _, name := range state.Names() {
		b, _ := state.Get(name) // One that cannot be read is in no split.
		switch {
		case !b.Memo.Split.Part.IsSet() || len(b.Copy.Ranges) == 0:
		case isSelected[name]:
			hasWork = true
		default:
			slog.Warn("the stream is not selected, so its ranges are left to the run that follows `tap-mysql state merge`", "stream", name)
		}
	}
	if !hasWork {
		slog.Info(fmt.Sprintf("the state is %s of a split, and has nothing left to copy; go on with `tap-mysql state merge`", part))
	}
	return part, nil
}

// Merged gives the names of the splits whose copies a run would finish, each with one of its streams.
func Merged(state *bookmarks.State) map[string]string {
	splits := map[string]string{}
	for _, name := range state.Names() {
		// The run reports a damaged bookmark.
		if b, err := state.Get(name); err == nil && b.Memo.Split.IsMerged() && !b.Resync && b.Recopy == "" {
			splits[b.Memo.Split.Part.Split] = name
		}
	}
	return splits
}
