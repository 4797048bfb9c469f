package streams

import "log/slog"

// summarize logs what the run did with each stream, and repeats the standing warnings.
func (s *session) summarize() {
	for _, st := range s.streams {
		st.progress.Finish(st.err)
		st.tellNotices()
		outcome := "synced"
		switch {
		case st.err != nil:
			outcome = "failed"
		case st.announced == nil:
			outcome = "skipped"
		case !st.done || st.bookmark.Copy != nil || st.bookmark.Recopy != "":
			outcome = "stopped"
		}
		slog.Info(outcome, "stream", st.Name, "method", st.bookmark.Method, "records", st.records.Load(), "deletes", st.deletes.Load())
		for _, warning := range st.bookmark.Warnings {
			slog.Warn("standing warning: "+warning, "stream", st.Name)
		}
	}
}

func (s *stream) tellNotices() {
	for _, notice := range []struct {
		count   int64
		warning string
	}{
		{s.notices.InvalidDates.Load(), "zero or invalid dates were sent as null"},
		{s.notices.OddBooleans.Load(), "TINYINT(1) values other than 0 and 1 were sent as true; set tinyint1_as_boolean to false to keep the numbers"},
		{s.notices.InvalidText.Load(), "values held bytes that are not valid in their column's character set or type, and were sent with replacements"},
	} {
		if notice.count > 0 {
			slog.Warn(notice.warning, "stream", s.Name, "count", notice.count)
		}
	}
}
