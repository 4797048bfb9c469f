package emit

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"tap-mysql/internal/spec"
)

// TellPlan logs what will be done with the feed. A routine plan is held back until the feed has a record or a warning, since
// a run may have thousands of feeds with neither.
func (f *Feed) TellPlan(description string, method spec.Method, isRoutine bool) {
	log := func() { slog.Info(description, "stream", f.Spec.Name, "method", method) }
	f.unloggedPlan.Store(&log)
	if !isRoutine || slog.Default().Enabled(context.Background(), slog.LevelDebug) {
		f.LogPlan()
	}
}

// LogPlan logs the plan if that has been held back.
func (f *Feed) LogPlan() {
	if log := f.unloggedPlan.Swap(nil); log != nil {
		(*log)()
	}
}

// IsQuiet reports whether nothing has been logged of the feed.
func (f *Feed) IsQuiet() bool { return f.unloggedPlan.Load() != nil && len(f.Warnings()) == 0 }

// TellCounted logs a warning about so many values.
func (f *Feed) TellCounted(warning string, count int64) {
	f.told.Store(fmt.Sprintf("%s (count: %d)", warning, count), true)
	slog.Warn(warning, "stream", f.Spec.Name, "count", count)
}

// Warnings gives those that have been logged, sorted.
func (f *Feed) Warnings() []string {
	warnings := []string{}
	for warning := range f.told.Range {
		warnings = append(warnings, fmt.Sprint(warning))
	}
	slices.Sort(warnings)
	return warnings
}
