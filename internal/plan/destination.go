package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tap-mysql/bookmarks"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/memo"
	"tap-mysql/internal/partition"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// alterDueError holds a stream whose new values the destination's columns would round, cut or reject. Its text is also the
// stream's standing warning.
type alterDueError struct{ warning string }

func (e *alterDueError) Error() string { return e.warning }

// IsAlterDue reports whether a stream failed only because it waits for an ALTER in the destination.
func IsAlterDue(err error) bool { return errors.As(err, new(*alterDueError)) }

// judgeDestination compares the SCHEMA with the columns that the loader has made, before anything is sent under it.
func (p *planner) judgeDestination() error {
	b, target := &p.work.Bookmark, &p.request.Run.Target
	isAltered, before := b.Memo.Destination.IsAltered, b.Warnings
	p.withdrawDoubts()
	if target.Columns.Retyping == profile.Widens {
		b.Memo.Destination.HeldKinds = nil
		return nil
	}
	loader := *target
	if !target.IsKnown() {
		loader = profile.Presumed()
	}
	retypes := p.noteHeldKinds(&loader)
	if len(retypes) == 0 {
		return nil
	}
	changes := describeRetypes(retypes)
	if loader.Columns.Retyping == profile.StartsAnew {
		if b.Resync {
			return nil
		}
		return p.answer(drift.SchemaChange, changes+", for which "+target.Name+" starts an empty column")
	}
	statements, needsCopy := loader.Mend(p.work.Schema.Stream, p.work.Schema.Key, retypes, "_"+strconv.FormatInt(b.Version, 10))
	sql := strings.Join(statements, " ")
	if !target.IsKnown() {
		b.Warn(fmt.Sprintf("%s%s, and many loaders keep the old type and then round, cut or reject the new values; if yours does, alter the table "+
			"(in PostgreSQL: %s) and run `tap-mysql state resync`, and else run `tap-mysql state altered`; "+
			"set target to have this caught before any value is sent", drift.TypeInDoubt, changes, sql))
		return nil
	}
	warning := fmt.Sprintf("%s%s, and %s would round, cut or reject the new values, so the stream waits; once the loader has ended, run in its schema: %s "+
		"Then run `tap-mysql state altered %s`", drift.AlterDue, changes, target.Name, sql, shellWord(p.work.Stream.Name))
	if needsCopy && p.work.Stream.Member.IsSet() {
		warning += ", and `tap-mysql state resync` for every member of " + p.work.Schema.Stream + "; if that was done for another member, leave out the SQL and the resync"
	}
	// A person's word covers only the statements that were shown to them.
	if !isAltered || drift.AwaitsAlter(before) && !slices.Contains(before, warning) {
		return &alterDueError{warning: warning}
	}
	if needsCopy {
		drift.Recopy(changes + ", and the destination has put the old values aside").ApplyTo(b)
	}
	return nil
}

// withdrawDoubts removes the warnings about the destination that a person has answered, or that naming the loader has.
func (p *planner) withdrawDoubts() {
	b, target := &p.work.Bookmark, &p.request.Run.Target
	drift.Withdraw(b, drift.AlterDue)
	if b.Memo.Destination.IsAltered {
		drift.Withdraw(b, drift.RowsUnversioned)
	}
	isAnswered := b.Memo.Destination.IsAltered || b.Resync
	if isAnswered || target.Columns.Retyping == profile.Widens {
		drift.Withdraw(b, drift.TypeInDoubt)
	}
	if isAnswered || target.SecondSchema == profile.InOrder || target.SecondSchema == profile.AfterActivation {
		drift.Withdraw(b, drift.OrderInDoubt)
	}
	b.Memo.Destination.IsAltered = false
}

// noteHeldKinds gives the columns that no longer serve, and notes what the destination holds once they have been mended. The
// bookmark keeps only what its definition does not tell, whether that is still the saved one or has become the live one.
func (p *planner) noteHeldKinds(loader *profile.Profile) (retypes []profile.Retype) {
	w, b, columns := p.work, &p.work.Bookmark, &loader.Columns
	history := b
	if !b.Delivered.Known && p.request.Sibling != nil {
		history = p.request.Sibling
	}
	saved := deliveredKinds(columns, history)
	held := slices.Clone(saved)
	for _, noted := range history.Memo.Destination.HeldKinds {
		held = append(slices.DeleteFunc(held, func(k memo.HeldKind) bool { return k.Column == noted.Column }), noted)
	}
	places := map[string]int{}
	for at, k := range held {
		places[loader.Tables.Column(k.Column)] = at
	}
	for _, property := range w.Schema.Properties {
		sent := profile.KindOf(columns.Adapt(property.Schema))
		switch at, exists := places[loader.Tables.Column(property.Name)]; {
		case !w.Shape.Declares(property.Name):
		case !exists:
			held = append(held, memo.HeldKind{Column: property.Name, Kind: sent})
		case held[at].Kind == sent, columns.Type(held[at].Kind) == columns.Type(sent):
			held[at] = memo.HeldKind{Column: property.Name, Kind: sent}
		case !columns.Serves(held[at].Kind, sent):
			r := profile.Retype{Column: property.Name, Held: held[at].Kind, Sent: sent}
			if w.Stream.Member.IsSet() {
				r = columns.Widest(r) // Another member may have had the column widened further.
			}
			retypes, held[at].Kind = append(retypes, r), r.Sent
		}
	}
	live := kindsOf(columns, &w.Shape.Table.Definition, w.Shape.Values, w.Schema.Key, w.Shape.Emits)
	b.Memo.Destination.HeldKinds = withoutOldest(slices.DeleteFunc(held, func(k memo.HeldKind) bool {
		return slices.Contains(live, k) && (history != b || saved == nil || slices.Contains(saved, k))
	}), w.Shape.Declares)
	return retypes
}

func deliveredKinds(columns *profile.Columns, b *bookmarks.Bookmark) []memo.HeldKind {
	if !b.Delivered.Known || b.Definition == nil {
		return nil
	}
	return kindsOf(columns, b.Definition, b.Delivered.Values, b.Delivered.Key, func(name string) bool { return !table.HasName(b.Delivered.Omitted, name) })
}

// withoutOldest bounds the number of columns that are no longer sent.
func withoutOldest(held []memo.HeldKind, isSent func(column string) bool) (kept []memo.HeldKind) {
	const mostUnsent = 64
	unsent := 0
	for _, k := range slices.Backward(held) {
		if !isSent(k.Column) {
			if unsent++; unsent > mostUnsent {
				continue
			}
		}
		kept = append(kept, k)
	}
	slices.Reverse(kept)
	return kept
}

// kindsOf gives the kinds of a definition's columns, as they are sent with no option but the run's.
func kindsOf(columns *profile.Columns, d *table.Definition, values spec.Values, key []string, isSent func(string) bool) (kinds []memo.HeldKind) {
	for i := range d.Columns {
		column := &d.Columns[i]
		property, err := value.Schema(column, value.Options{Values: values, InKey: table.HasName(key, column.Name)})
		if err == nil && isSent(column.Name) {
			schema, _ := json.Marshal(property) // It holds only strings and numbers.
			kinds = append(kinds, memo.HeldKind{Column: column.Name, Kind: profile.KindOf(columns.Adapt(schema))})
		}
	}
	return kinds
}

func describeRetypes(retypes []profile.Retype) string {
	parts := make([]string, len(retypes))
	for i, r := range retypes {
		parts[i] = fmt.Sprintf("column %s changed from %s to %s", r.Column, r.Held, r.Sent)
	}
	return strings.Join(parts, ", ")
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// foreseeTruncate serves a loader whose activation overtakes the records that it holds, so that a row sent before a TRUNCATE
// would outlive it. If the log holds one, the copy is made due now, and no such row is sent.
func (p *planner) foreseeTruncate(ctx context.Context) error {
	w, b, run := p.work, &p.work.Bookmark, p.request.Run
	identity := p.source.Identity(w.Stream.Table)
	isSameStorage := identity.InnoDB != "" && identity.Server == b.Memo.Identity.Server && identity.InnoDB == b.Memo.Identity.InnoDB
	if !run.ActivationOvertakes() || w.Stream.Member.IsSet() || !p.readsOn() || isSameStorage || w.Stream.OnTruncate != spec.Recopy || w.Judge().IsTooLarge() {
		return nil
	}
	entries, _, err := p.entriesSinceBookmark(ctx)
	name := p.source.LogName(w.Stream.Table)
	// If a row has entered an empty partition meanwhile, the reader finds that out, and the activation waits for the next run.
	takesRows := func(s ddl.Step) bool {
		return s.Kind == ddl.Truncate && s.Touches(name) && !partition.RemovesOnly(b.Memo.EmptyPartitions, &s)
	}
	if err != nil || !slices.ContainsFunc(stepsOf(entries), takesRows) {
		return err
	}
	return p.answer(drift.Truncate, "the table, or a partition of it, was emptied or exchanged")
}
