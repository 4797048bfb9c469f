package tap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/health"
	"tap-mysql/internal/lake"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/singer"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/statefile"
	"tap-mysql/internal/store"
	"tap-mysql/internal/verify"
	"tap-mysql/streams"
)

// RunIntoLake syncs into Parquet files under a folder or a bucket's URL, and keeps the state file up to date with those that
// are complete. The reporter may be nil.
func (t *Tap) RunIntoLake(ctx context.Context, place string, reporter *progress.Reporter) error {
	root, err := t.parseLake(place)
	if err != nil {
		return err
	}
	file, err := t.lockState(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	return t.summarized(func(summary *health.Summary) error {
		keeper := &stateKeeper{file: file}
		job := streams.Job{Run: t.lakeRun(), Out: keeper, Progress: reporter}
		if job.State, err = t.readLocked(file); err != nil {
			return err
		}
		to, err := openStore(root, store.Kept)
		if err != nil {
			return err
		}
		part, err := t.partOf(&job)
		if err != nil {
			return err
		}
		if err := checkMerged(ctx, job.State, to); err != nil {
			return err
		}
		opened, err := lake.Open(ctx, to, lake.Options{Compression: job.Run.Batch.Compression, Part: part})
		if err != nil {
			return err
		}
		defer opened.Close()
		job.Files = opened
		err = t.sync(ctx, job, keeper.delivered.Load, summary)
		return cmp.Or(keeper.err, err)
	})
}

// readLakeAhead does nothing for a job that has no lake.
func readLakeAhead(ctx context.Context, job *streams.Job) {
	if opened, isLake := job.Files.(*lake.Lake); isLake {
		names := make([]string, len(job.Streams))
		for i := range job.Streams {
			names[i] = job.Streams[i].SentAs()
		}
		opened.ReadAhead(ctx, names)
	}
}

func (t *Tap) parseLake(place string) (store.Root, error) {
	if place == "" {
		return store.Root{}, fault.Input("--lake is empty; give it a folder, or a URL on s3://, gs:// or az://")
	}
	root, err := t.config.Batch.parseRoot(place)
	if err != nil {
		return root, fault.Input("--lake %w", err)
	}
	if strings.Contains(filepath.ToSlash(root.Path), `\`) {
		return root, fault.Input("the path of the lake %s has a backslash, so DuckDB could not read it; give --lake one without", root)
	}
	return root, nil
}

// lakeRun sets aside what the config says of loaders. Each STATE ends the open files, so one comes only as often as a flush.
func (t *Tap) lakeRun() spec.Run {
	run := t.run
	run.Target, run.HasRunner, run.ActivateVersion, run.AddLogMetadata = profile.Lake(), true, true, true
	run.Batch = &spec.Batch{Scope: spec.Lake, IsParquet: true, Compression: t.config.Batch.parquetCompression()}
	run.StateInterval = cmp.Or(run.FlushInterval, run.StateInterval)
	return run
}

// findLake turns a comparison into one with a lake, if that is what it is against. A repair holds the lake's lock until release.
func (t *Tap) findLake(ctx context.Context, job *verify.Job) (release func(), err error) {
	release = func() {}
	root, err := t.config.Batch.parseRoot(job.Against)
	if isPlace := err == nil && (!root.IsLocal() || isFolder(root.Path)); !isPlace {
		return release, nil
	}
	from, err := openStore(root, store.Kept)
	if err != nil {
		return nil, err
	}
	switch job.Lake, err = lake.NewReader(ctx, from); {
	case errors.Is(err, lake.ErrNoLake) && root.IsLocal():
		return release, nil
	case errors.Is(err, lake.ErrNoLake):
		return nil, fault.Input("there is no lake at %s; give --against the URL that --lake was given", root)
	case err != nil || job.Repair == nil:
		return release, err
	}
	job.Run, job.Repair = t.lakeRun(), io.Discard
	opened, err := lake.Open(ctx, from, lake.Options{Compression: job.Run.Batch.Compression})
	if err != nil {
		return nil, err
	}
	job.RepairFiles = opened
	return opened.Close, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// stateKeeper stands for the target of a lake. By the time of a STATE the files have been written, so it only saves that.
type stateKeeper struct {
	file *statefile.File
	// line is the one that has not ended yet.
	line      []byte
	taken     int64
	delivered atomic.Int64
	err       error
}

func (k *stateKeeper) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if k.line, k.taken = append(k.line, part...), k.taken+int64(len(part)); part[len(part)-1] != '\n' {
			break
		}
		if singer.Peek(k.line).Type == singer.TypeState {
			if k.err = k.file.Save(singer.StateValue(k.line)); k.err != nil {
				return 0, k.err
			}
			k.delivered.Store(k.taken)
		}
		k.line = nil
	}
	return len(data), nil
}
