package tap

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/catalog"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/textfile"
)

// SwitchState prints the state with the matching streams set to another replication method.
func SwitchState(path, glob, methodName string, out io.Writer) error {
	method, err := catalog.ParseMethod(methodName)
	if err != nil {
		return fault.Input("%w", err)
	}
	return editState(path, glob, out, "switches to "+string(method), func(state *bookmarks.State, name string) error {
		return state.Switch(name, method)
	})
}

// ResyncState prints the state with the matching streams marked for a new copy.
func ResyncState(path, glob string, out io.Writer) error {
	return editState(path, glob, out, "is copied again", (*bookmarks.State).Resync)
}

// ConfirmAltered prints the state with a note that the matching streams' tables in the destination have been altered as their
// standing warnings ask. A stream without such a warning must be named exactly, or the note would cover its next change unseen.
func ConfirmAltered(path, glob string, out io.Writer) error {
	return editState(path, glob, out, "counts as altered in the destination", func(state *bookmarks.State, name string) error {
		if b, err := state.Get(name); err == nil && name != glob && drift.AboutDestination(b.Warnings) == nil {
			return errPassedOver
		}
		return state.ConfirmAltered(name)
	})
}

// errPassedOver is for a stream that an edit does not concern.
var errPassedOver = errors.New("passed over")

func editState(path, glob string, out io.Writer, effect string, edit func(*bookmarks.State, string) error) error {
	file, err := readStateFile(path)
	if err != nil {
		return err
	}
	state := file.state
	if part, _ := state.Part(); part.IsSet() { // A damaged bookmark is reported where it is edited.
		return fault.Input("the state is %s of a split; edit the state that `tap-mysql state merge` prints", part)
	}
	names, err := matchBookmarks(state, glob)
	if err != nil {
		return err
	}
	edited := 0
	for _, name := range names {
		if err := edit(state, name); errors.Is(err, errPassedOver) {
			continue
		} else if err != nil {
			return err
		}
		edited++
		slog.Info(fmt.Sprintf("%s %s in the first run that is given the printed state", name, effect))
	}
	if edited == 0 {
		return fault.Input("no stream that matches %q has a standing warning about the destination; give the state that the last run saved, or a stream's exact name", glob)
	}
	_, err = fmt.Fprintf(out, "%s\n", bytes.TrimSpace(state.Document()))
	return err
}

func matchBookmarks(state *bookmarks.State, glob string) ([]string, error) {
	all := state.Names()
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		sentAs := state.SentAs(name)
		return !catalog.Match(glob, name) && (sentAs == "" || !catalog.Match(glob, sentAs))
	})
	switch {
	case len(all) == 0:
		return nil, fault.Input("the state holds no bookmarks; give the state that a sync has saved")
	case len(names) == 0:
		return nil, fault.Input("no bookmark in the state matches %q; %s", glob,
			textfile.Suggest(glob, all, `"tap-mysql state show" lists them`))
	}
	return names, nil
}
