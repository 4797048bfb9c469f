package tap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/profile"
	"tap-mysql/internal/spec"
	"tap-mysql/streams"
)

// cautions gives the warnings about a job as a whole, which a run logs and check prints.
func cautions(job *streams.Job) []string {
	return slices.DeleteFunc([]string{sharedTables(job), harmfulActivation(job), lateDelivery(job)}, func(text string) bool { return text == "" })
}

// sharedTables names streams that the loader may put into one table. Where that depends on the loader's config, and the loader is
// known, it is said only until both have been synced.
func sharedTables(job *streams.Job) string {
	target := &job.Run.Target
	names := target.Tables
	if !target.IsKnown() {
		names = profile.Presumed().Tables
	}
	owners, first, others := map[string]*spec.Stream{}, "", 0
	for i := range job.Streams {
		s := &job.Streams[i]
		table := names.Table(s.SentAs())
		switch earlier := owners[table]; {
		case earlier == nil:
			owners[table] = s
		case earlier.SentAs() == s.SentAs(), names.Sharing == profile.SharingRefused:
		case target.IsKnown() && dependsOnLoaderConfig(target, earlier, s) && job.State.Has(earlier.Name) && job.State.Has(s.Name):
		case first == "":
			first = describeSharing(target, names, earlier, s)
		default:
			others++
		}
	}
	if others > 0 {
		first += fmt.Sprintf(" (and so for %s)", counted(others, "more stream"))
	}
	return first
}

func dependsOnLoaderConfig(target *profile.Profile, a, b *spec.Stream) bool {
	return target.Tables.Sharing != profile.SharedByDefault && target.Tables.Part != "whole" && schemaOf(a.SentAs()) != schemaOf(b.SentAs())
}

func describeSharing(target *profile.Profile, names profile.Tables, a, b *spec.Stream) string {
	text := fmt.Sprintf("%s would put streams %s and %s into one table, %s, where they overwrite each other",
		cmp.Or(target.Name, "most loaders"), a.SentAs(), b.SentAs(), names.Table(a.SentAs()))
	if dependsOnLoaderConfig(target, a, b) {
		text += ", if one schema is set for all, as by default_target_schema"
	}
	joined := func(s *spec.Stream) string {
		return names.Table(cmp.Or(s.Member.Stream, s.Table.Database+"_"+s.Table.Table))
	}
	if joined(a) != joined(b) {
		text += `; set stream_name_format to "{database}_{table}", which copies each stream to a table of its own`
	} else {
		text += "; sync them in separate jobs, each into a schema of its own"
	}
	if !target.IsKnown() {
		text += ", or set target if your loader keeps them apart"
	}
	return text
}

// schemaOf gives the part of a stream's name that a loader may take for a schema.
func schemaOf(stream string) string {
	if parts := strings.Split(stream, "-"); len(parts) > 1 {
		return parts[len(parts)-2]
	}
	return ""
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
