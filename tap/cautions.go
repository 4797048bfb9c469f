package tap

import (
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/profile"
	"tap-mysql/streams"
)

// cautions gives the warnings about a job as a whole, which a run logs and check prints.
func cautions(job *streams.Job) []string {
	return slices.DeleteFunc([]string{sharedTables(job), harmfulActivation(job), lateDelivery(job)}, func(text string) bool { return text == "" })
}

// sharedTables names streams that the loader may put into one table. Where that depends on the loader's config, and the loader is
// known, it is said only until both have been synced.
func sharedTables(job *streams.Job) string {
	target := job.Run.Target
	names, when := target.Tables, "if the loader's config names one schema for all, as default_target_schema does, "+target.Name+" puts"
	switch {
	case !target.IsKnown():
		names, when = profile.Presumed().Tables, "unless each database has a schema of its own there, most loaders put"
	case names.Sharing == profile.SharingRefused:
		return ""
	case names.Sharing == profile.SharedByDefault || names.Part == "whole":
		when = target.Name + " puts"
	}
	isSettled := func(stream string) bool {
		return target.IsKnown() && names.Sharing == "" && names.Part != "whole" && job.State.Has(stream)
	}
	type owner struct{ stream, bookmark string }
	owners, first, others := map[string]owner{}, "", 0
	for _, s := range job.Streams {
		stream := s.SentAs()
		table := names.Table(stream)
		switch earlier, isTaken := owners[table]; {
		case !isTaken:
			owners[table] = owner{stream, s.Name}
		case earlier.stream == stream:
		case schemaOf(earlier.stream) == schemaOf(stream) && first == "":
			return fmt.Sprintf("streams %s and %s would overwrite each other in the destination's table %s; "+
				"sync them in separate jobs, each with a default_target_schema of its own", earlier.stream, stream, table)
		case isSettled(earlier.bookmark) && isSettled(s.Name):
		case first == "":
			first = fmt.Sprintf("%s streams %s and %s into one table, %s, where they overwrite each other", when, earlier.stream, stream, table)
		default:
			others++
		}
	}
	if first == "" {
		return ""
	}
	if others > 0 {
		first += fmt.Sprintf(" (and so for %s)", counted(others, "more stream"))
	}
	return first + `; set stream_name_format to "{database}_{table}", which copies each stream to a table of its own` + unlessKnown(&target)
}

// schemaOf gives the part of a stream's name that a loader may take for a schema.
func schemaOf(stream string) string {
	if parts := strings.Split(stream, "-"); len(parts) > 1 {
		return parts[len(parts)-2]
	}
	return ""
}

func unlessKnown(target *profile.Profile) string {
	if target.IsKnown() {
		return ""
	}
	return ", or set target if your loader keeps them apart"
}

func harmfulActivation(job *streams.Job) string {
	if !job.Run.ActivateVersion || job.Run.Target.Activation != profile.Harmful {
		return ""
	}
	return job.Run.Target.Name + " fails at ACTIVATE_VERSION, or removes the rows of the copy that it follows; take activate_version out of the config"
}

// lateDelivery warns of a run that follows the log into a loader which it cannot make load anything.
func lateDelivery(job *streams.Job) string {
	const remedy = "use `tap-mysql run --follow`, which has any loader deliver every flush_interval_seconds"
	switch run := &job.Run; {
	case !run.Follow || run.HasRunner || run.FlushInterval == 0:
	case !run.Target.IsKnown():
		return "on a quiet source most loaders hold records, and save no state, until more come or the run ends; set target, or " + remedy
	case len(run.Target.Flush) == 0:
		return "on a quiet source " + run.Target.Name + " saves no state, and may hold records, until more come or the run ends; " + remedy
	}
	return ""
}
