package streams

import (
	"log/slog"

	"tap-mysql/internal/emit"
)

// summarize logs what the run did with each stream, and repeats the standing warnings. Those with nothing to tell share a line.
// If the last STATE failed, rows may have gone down with their files.
func (r *run) summarize(unsaved error) {
	quiet := 0
	for _, e := range r.entries {
		if unsaved != nil && e.err == nil && !e.feed.IsQuiet() {
			e.phase, e.err = failed, unsaved
		}
		name, b := e.feed.Spec.Name, e.feed.Bookmark()
		e.feed.Progress.Finish(e.err)
		tellNotices(e.feed)
		outcome := "synced"
		switch {
		case e.phase == failed:
			outcome = "failed"
		case !e.feed.IsAnnounced():
			outcome = "skipped"
		case e.phase != done || b.Copy != nil && (len(b.Copy.Ranges) > 0 || !r.job.Run.Part.IsSet()) || b.Recopy != "":
			outcome = "stopped"
		}
		r.job.Health.Conclude(e.feed, e.work, outcome, e.err)
		if outcome == "skipped" && r.job.Run.Part.IsSet() {
			continue
		}
		if e.feed.IsQuiet() && e.phase != failed && len(b.Warnings) == 0 && (outcome == "synced" || r.job.Run.Follow) {
			quiet++
			continue
		}
		e.feed.LogPlan()
		records, deletes := e.feed.Sent()
		slog.Info(outcome, "stream", name, "method", b.Method, "records", records, "deletes", deletes)
		for _, warning := range b.Warnings {
			slog.Warn("standing warning: "+warning, "stream", name)
		}
	}
	if quiet > 0 {
		slog.Info("no changes", "streams", quiet)
	}
}

func tellNotices(feed *emit.Feed) {
	for _, notice := range []struct {
		count   int64
		warning string
	}{
		{feed.Notices.InvalidDates.Load(), "zero or invalid dates were sent as null"},
		{feed.Notices.OddBooleans.Load(), "TINYINT(1) values other than 0 and 1 were sent as true; set tinyint1_as_boolean to false to keep the numbers"},
		{feed.Notices.InvalidText.Load(), "values held bytes that are not valid in their column's character set or type, and were sent with replacements"},
		{feed.Notices.StandIns.Load(), "keys held an invalid date or text with no exact form in Unicode, and were sent with stand-ins: " +
			"dates from 0001-01-02 on, and private-use characters; correct the rows to be rid of them"},
	} {
		if notice.count > 0 {
			feed.TellCounted(notice.warning, notice.count)
		}
	}
}
