package tap

import (
	"context"
	"errors"
	"fmt"
	"io"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/verify"
	"tap-mysql/streams"
)

// ErrDifferences is wrapped by the error of a verification that ran and found the target unlike the source.
var ErrDifferences = errors.New("the target differs from the source")

// Verification says what to compare the source with, and where the outcome goes.
type Verification struct {
	// Against is a file of Singer messages, a folder of target-jsonl files, a lake, or the URL of a PostgreSQL or MySQL database.
	Against string
	Report  io.Writer
	// JSON makes the report one for programs.
	JSON bool
	// Repair, unless it is nil, is given the Singer messages that mend the differences. A lake is mended in place.
	Repair io.Writer
	// OverwriteHashes repairs a stream even if the target holds hashes where the tap sends clear values, as after a mapper.
	OverwriteHashes bool
}

// Verify compares the selected streams with a destination. The reporter may be nil.
func (t *Tap) Verify(ctx context.Context, v Verification, reporter *progress.Reporter) error {
	job, err := t.job(ctx)
	if err != nil {
		return err
	}
	inspection, err := streams.Inspect(ctx, job)
	if err != nil {
		return err
	}
	defer inspection.Close()
	if len(inspection.Streams) == 0 {
		return fault.Input("there is no stream to verify; select a table that exists, in the catalog or with select")
	}
	comparison := verify.Job{
		Source: inspection.Rows(), Streams: t.toVerify(job, inspection), Against: v.Against, Repair: v.Repair, Run: t.run, Progress: reporter,
		OverwriteHashes: v.OverwriteHashes,
	}
	release, err := t.findLake(ctx, &comparison)
	if err != nil {
		return err
	}
	defer release()
	report, err := verify.Run(ctx, comparison)
	reporter.Close() // Its bars would run into the report.
	if err != nil {
		return err
	}
	return v.conclude(report, comparison.Lake != nil)
}

func (t *Tap) toVerify(job streams.Job, inspection *streams.Inspection) []verify.Stream {
	wanted := map[string]spec.Stream{}
	for _, s := range job.Streams {
		wanted[s.Name] = s
	}
	var all []verify.Stream
	for _, s := range inspection.Streams {
		stream := verify.Stream{
			Name: s.Name, Method: wanted[s.Name].Method, Member: wanted[s.Name].Member,
			Shape: s.Shape, Schema: s.Schema, Version: s.Version, Problem: s.Problem,
		}
		if t.inputs.State != "" {
			stream.Unfinished = s.Unfinished
			stream.Changed = func(ctx context.Context, visit func(keyset.Key) error) (bool, error) {
				return inspection.Changed(ctx, s, visit)
			}
		}
		all = append(all, stream)
	}
	return all
}

func (v Verification) conclude(report *verify.Report, isLake bool) error {
	write := report.WriteTable
	if v.JSON {
		write = report.WriteJSON
	}
	if err := write(v.Report); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	if err := report.Err(); err != nil {
		return err
	}
	all, unrepairable := report.Differences()
	if all == 0 {
		return nil
	}
	remedy := "to mend it, add --repair and pipe the output into the target"
	switch {
	case unrepairable > 0:
		remedy = fmt.Sprintf("--repair cannot mend %d, for want of a key: empty those tables and run `tap-mysql state resync`", unrepairable)
	case isLake && v.Repair != nil:
		remedy = "the rows that mend it were written to the lake, so verify again"
	case isLake:
		remedy = "to mend it, add --repair"
	case v.Repair != nil:
		remedy = "the messages that mend it were printed, so verify again once the target has loaded them"
	}
	if all == 1 {
		return fmt.Errorf("%w in 1 row; %s", ErrDifferences, remedy)
	}
	return fmt.Errorf("%w in %d rows; %s", ErrDifferences, all, remedy)
}
