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

// MergeStates prints the ordinary state that goes on from the parts of a split. Every part must have stopped.
func MergeStates(paths []string, out io.Writer) error {
	if len(paths) == 0 {
		return fault.Input("state merge needs the parts; name their files, as in: tap-mysql state merge parts/*.json")
	}
	files := make([]split.File, len(paths))
	for i, path := range paths {
		if statefile.IsInUse(path) {
			return fault.Input("%s is still being run; wait for that run to end or stop it, then merge again", path)
		}
		file, err := readStateFile(path)
		if err != nil {
			return err
		}
		files[i] = split.File{Name: path, State: file.state}
	}
	merged, err := split.Merge(files)
	if err != nil {
		return err
	}
	_, err = out.Write(merged.Document())
	return err
}
