package verify

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"tap-mysql/internal/fault"
)

// jsonlFolder is where target-jsonl writes: for each stream, one file of records, or one for each run.
type jsonlFolder struct {
	path string
	// files lists each stream's files, oldest first.
	files map[string][]string
}

var jsonlName = regexp.MustCompile(`^(.+?)(-\d{8}T\d{6})?\.jsonl(\.gz)?$`)

func (f *jsonlFolder) close() {}

func (f *jsonlFolder) locate(context.Context, []*delivery) error {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return fault.Input("cannot list the destination: %v; check --against", err)
	}
	f.files = map[string][]string{}
	for _, entry := range entries {
		parts := jsonlName.FindStringSubmatch(entry.Name())
		if parts == nil || entry.IsDir() {
			continue
		}
		stream, at := parts[1], 0
		if parts[2] != "" {
			at = len(f.files[stream])
		}
		f.files[stream] = slices.Insert(f.files[stream], at, filepath.Join(f.path, entry.Name()))
	}
	return nil
}

func (f *jsonlFolder) read(ctx context.Context, streams []*delivery, into *sorter) error {
	for _, group := range byStream(streams) {
		r := newReplay(group, f.path, into)
		files := f.files[r.stream]
		if r.isFound = len(files) > 0; !r.isFound {
			continue
		}
		if !slices.ContainsFunc(group, func(d *delivery) bool { return len(d.key) > 0 || !d.copiedWhole }) {
			// Nothing else tells one copy of such rows from the next.
			files = files[len(files)-1:]
		}
		for _, path := range files {
			if err := r.addFile(ctx, path); err != nil {
				return err
			}
		}
		r.end()
	}
	return nil
}
