package tap

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"tap-mysql/bookmarks"
	"tap-mysql/catalog"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/textfile"
)

// ShowState prints a table of the bookmarks that match the glob, then their standing warnings.
func ShowState(path, glob string, out io.Writer) error {
	file, err := readStateFile(path)
	if err != nil {
		return err
	}
	state := file.state
	if len(state.Names()) == 0 {
		_, err := fmt.Fprintln(out, "The state holds no bookmarks.")
		return err
	}
	names, err := matchBookmarks(state, glob)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	var warnings []string
	rows := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(rows, "STREAM\tMETHOD\tKEY\tPOSITION\tAGE\tCOPY\tGTID")
	for _, name := range names {
		summary, err := state.Summary(name)
		if err != nil {
			return err
		}
		fmt.Fprintln(rows, strings.Join(stateRow(name, summary, time.Now()), "\t"))
		for _, warning := range summary.Warnings {
			warnings = append(warnings, fmt.Sprintf("  %s: %s\n", name, warning))
		}
	}
	_ = rows.Flush() // Writing to a buffer cannot fail.
	if len(warnings) > 0 {
		text.WriteString("\nStanding warnings:\n" + strings.Join(warnings, ""))
	}
	_, err = text.WriteTo(out)
	return err
}

func stateRow(name string, s bookmarks.Summary, now time.Time) []string {
	key, age, copying := s.Key, "", s.Copy
	if s.KeyValue != "" {
		key = cmp.Or(key, "?") + " = " + s.KeyValue
	}
	if !s.SyncedAt.IsZero() {
		age = roughly(now.Sub(s.SyncedAt))
	}
	if s.Resync {
		copying = "resync requested"
	}
	cells := []string{name, s.Method, key, s.Position, age, copying, s.GTID}
	for i, cell := range cells {
		cells[i] = cmp.Or(strings.Join(strings.Fields(cell), " "), "-")
	}
	return cells
}

// roughly writes a duration in its two largest units.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day && d%day < time.Hour:
		return fmt.Sprintf("%dd", d/day)
	case d >= day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return max(d, 0).Truncate(time.Second).String()
}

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
