package tap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/lake"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/split"
	"tap-mysql/internal/statefile"
	"tap-mysql/internal/store"
	"tap-mysql/internal/textfile"
	"tap-mysql/streams"
)

// SplitState divides the copies that are due among so many states, and writes those to a folder as 1.json, 2.json and so on.
func (t *Tap) SplitState(ctx context.Context, parts int, folder string) error {
	return t.splitState(ctx, parts, folder, streams.Split)
}

// SplitStateForLake is SplitState for parts that will run into a lake, which is a folder or a bucket's URL.
func (t *Tap) SplitStateForLake(ctx context.Context, parts int, folder, place string) error {
	root, err := t.parseLake(place)
	if err != nil {
		return err
	}
	return t.splitState(ctx, parts, folder, func(ctx context.Context, job streams.Job, made spec.Part) ([][]byte, error) {
		job.Run = t.lakeRun()
		to, err := openStore(root, store.Kept)
		if err != nil {
			return nil, err
		}
		if err := checkMerged(ctx, job.State, to); err != nil {
			return nil, err
		}
		trial, err := lake.OpenTrial(ctx, to, lake.Options{Compression: job.Run.Batch.Compression})
		if err != nil {
			return nil, err
		}
		defer trial.Close()
		job.Files, made.IsForLake, made.SequenceKey = trial, true, trial.NextSequenceKey()
		documents, err := streams.Split(ctx, job, made)
		if err != nil {
			return nil, err
		}
		return documents, trial.Prepare(made)
	})
}

func (t *Tap) splitState(ctx context.Context, parts int, folder string, deal func(context.Context, streams.Job, spec.Part) ([][]byte, error)) error {
	if parts < 1 || parts > spec.MostParts {
		return fault.Input("state split needs the number of parts; give --parts a number from 1 to %d", spec.MostParts)
	}
	if err := checkFolderOfParts(folder); err != nil {
		return err
	}
	if statefile.IsInUse(t.inputs.State) {
		return fault.Input("%s is in use by a run; stop that first, and go on from the merged state", describeFile("state", t.inputs.State))
	}
	job, err := t.job(ctx)
	if err != nil {
		return err
	}
	if part, _ := job.State.Part(); part.IsSet() { // The split reports a damaged bookmark.
		return fault.Input("the state is %s of a split; run `tap-mysql state merge` first, and split the state that it prints", part)
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fault.Input("--out: %w; name a folder that may be written", err)
	}
	documents, err := deal(ctx, job, split.New(parts))
	if err != nil {
		return err
	}
	for i, document := range documents {
		if err := textfile.Replace(filepath.Join(folder, fmt.Sprintf("%d.json", i+1)), document); err != nil {
			return fmt.Errorf("cannot write a part: %w; check the folder's free space and permissions, empty it, and split again", err)
		}
	}
	slog.Info(fmt.Sprintf("wrote %s to %s; run the tap from each, and then `tap-mysql state merge`", counted(parts, "part"), folder))
	return nil
}

var partName = regexp.MustCompile(`^[0-9]+\.json$`)

// checkFolderOfParts keeps the progress of an earlier split from being overwritten.
func checkFolderOfParts(folder string) error {
	if folder == "" {
		return fault.Input("state split needs a folder for the parts; add --out FOLDER")
	} else if strings.Contains(folder, "://") {
		return fault.Input("--out takes a folder, not a URL; name a folder on this machine, and copy the parts from there")
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Input("--out: %w; name a folder that may be written", err)
	}
	for _, entry := range entries {
		if partName.MatchString(entry.Name()) {
			return fault.Input("%s already holds %s, which may be a part of another split; remove such files, or give --out a new folder", folder, entry.Name())
		}
	}
	return nil
}

// partOf gives the part that a run's state is, if it is one.
func (t *Tap) partOf(job *streams.Job) (spec.Part, error) {
	if len(job.State.Names()) == 0 {
		if part := findPartBeside(t.inputs.State); part.IsSet() {
			// A whole first run beside the parts would activate a version of its own, and so retire their rows.
			return part, fault.Input("%s is missing or empty, and lies among the parts of a split, which are 1.json to %d.json; "+
				"give one of those as it was written, or leave this one to the run that follows `tap-mysql state merge`",
				describeFile("state", t.inputs.State), part.Count)
		}
	}
	return split.PartFor(job.State, &job.Run)
}

// checkMerged holds the merged copies of a state to the lake that their parts have filled.
func checkMerged(ctx context.Context, state *bookmarks.State, to *store.Store) error {
	for name, stream := range split.Merged(state) {
		if err := lake.CheckMerged(ctx, to, name, stream); err != nil {
			return err
		}
	}
	return nil
}

// findPartBeside looks at the other numbered files in the folder of a state that is named like a part.
func findPartBeside(path string) spec.Part {
	if !partName.MatchString(filepath.Base(path)) {
		return spec.Part{}
	}
	entries, _ := os.ReadDir(filepath.Dir(path)) // What cannot be read shows no part.
	for _, entry := range entries {
		if !partName.MatchString(entry.Name()) {
			continue
		}
		if part := peekPart(filepath.Join(filepath.Dir(path), entry.Name())); part.IsSet() {
			return part
		}
	}
	return spec.Part{}
}

// peekPart goes by the first state in a file, and logs nothing.
func peekPart(path string) (part spec.Part) {
	data, err := readFile("state", path)
	if err != nil {
		return part
	}
	pieces, _ := textfile.Pieces(data) // With an error there are none.
	for piece := range pieces {
		if state, err := bookmarks.Parse(piece.Bytes()); err == nil {
			part, _ = state.Part()
			break
		}
	}
	return part
}

const nameParts = "name their files, as in: tap-mysql state merge parts/*.json"

// MergeStates prints the ordinary state that goes on from the parts of a split. Every part must have stopped.
func MergeStates(paths []string, out io.Writer) error {
	if len(paths) == 0 {
		return fault.Input("state merge needs the parts; %s", nameParts)
	}
	files := make([]split.File, len(paths))
	for i, path := range paths {
		state, err := readPart(path)
		if err != nil {
			return err
		}
		files[i] = split.File{Name: path, State: state}
	}
	merged, err := split.Merge(files)
	if err != nil {
		return err
	}
	_, err = out.Write(merged.Document())
	return err
}

func readPart(path string) (*bookmarks.State, error) {
	switch info, err := os.Stat(path); {
	case path == Stdin:
	case strings.Contains(path, "://"):
		return nil, fault.Input("state merge takes no URL; fetch the parts, and %s", nameParts)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Input("%s does not exist; correct the path, or leave out a part that is lost, whose ranges the next run then copies", path)
	case err == nil && info.IsDir():
		return nil, fault.Input("%s is a folder, and state merge needs the parts; %s", path, nameParts)
	case statefile.IsInUse(path):
		return nil, fault.Input("%s is still being run; wait for that run to end or stop it, then merge again", path)
	}
	file, err := readStateFile(path)
	if err == nil {
		return file.state, nil
	} else if !strings.Contains(err.Error(), describeFile("state", path)) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return nil, err
}
