package tap

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"tap-mysql/bookmarks"
	"tap-mysql/catalog"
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
// standing warnings ask.
func ConfirmAltered(path, glob string, out io.Writer) error {
	return editState(path, glob, out, "counts as altered in the destination", (*bookmarks.State).ConfirmAltered)
}

func editState(path, glob string, out io.Writer, effect string, edit func(*bookmarks.State, string) error) error {
	file, err := readStateFile(path)
	if err != nil {
		return err
	}
	state := file.state
	names, err := matchBookmarks(state, glob)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := edit(state, name); err != nil {
			return err
		}
		slog.Info(fmt.Sprintf("%s %s in the first run that is given the printed state", name, effect))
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
