package tap

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
)

// RewindState prints the state with the matching LOG_BASED streams set to read the log again from a time.
func RewindState(path, glob, time string, out io.Writer) error {
	file, err := readStateFile(path)
	if err != nil {
		return err
	}
	state, rewound := file.state, 0
	names, err := matchBookmarks(state, glob)
	if err != nil {
		return err
	}
	for _, name := range names {
		summary, err := state.Summary(name)
		if err != nil {
			return err
		}
		if summary.Method != "" && summary.Method != string(spec.LogBased) {
			slog.Warn(fmt.Sprintf("%s is left as it is, because %s does not read the log", name, summary.Method))
			continue
		}
		if err := state.Rewind(name, time); err != nil {
			return err
		}
		summary, _ = state.Summary(name) // The edit has been read back once.
		slog.Info(fmt.Sprintf("%s reads the log %s in the first run that is given the printed state", name, summary.Position))
		rewound++
	}
	if rewound == 0 {
		return fault.Input("no stream that matches %q runs under LOG_BASED; switch it first, or set its replication_key_value back", glob)
	}
	_, err = fmt.Fprintf(out, "%s\n", bytes.TrimSpace(state.Document()))
	return err
}
