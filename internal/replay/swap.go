package replay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/osc"
	"tap-mysql/internal/position"
	"tap-mysql/internal/step"
	"tap-mysql/internal/table"
)

// absence is a spell in which no table has the feed's name. The same table may come back, or its shadow may take its place.
type absence struct {
	isAway bool
	// name is what the table is called meanwhile. It is zero if it was dropped.
	name table.Name
	// wasTouched is true if it has been written or altered under that name.
	wasTouched bool
}

func (a absence) isRenamed() bool { return a.name != table.Name{} }

func (t *Table) setAbsence(a absence) { t.absence, t.dispatcher.byName = a, nil }

const replaced = "the table was dropped or renamed, and another took its name"

// replace answers another table, or none, taking the name.
func (t *Table) replace(definition *table.Definition, problem string, at time.Time) error {
	t.setDefinition(definition)
	t.setAbsence(absence{})
	t.history.shadow = position.Position{}
	return t.answer(drift.Truncate, problem, at)
}

// takeDeparture answers the table being renamed or dropped.
func (t *Table) takeDeparture(s *ddl.Step, at time.Time) error {
	switch {
	case s.Kind == ddl.Rename:
		t.setAbsence(absence{isAway: true, name: s.Other})
	case !t.history.shadow.IsZero():
		t.setAbsence(absence{isAway: true})
	default:
		return t.replace(nil, replaced, at)
	}
	return nil
}

// noteOtherTable follows the table's shadow, and the table itself while it has another name.
func (t *Table) noteOtherTable(s *ddl.Step) {
	switch {
	case t.absence.isRenamed() && s.Kind == ddl.Rename && s.Table == t.absence.name:
		t.setAbsence(absence{isAway: true, name: s.Other, wasTouched: t.absence.wasTouched})
	case t.absence.isRenamed() && s.Touches(t.absence.name):
		t.absence.wasTouched = t.absence.wasTouched || s.ChangesRowsOrShape()
	case !ddl.IsShadowOf(s.Table, t.name):
	case s.Kind == ddl.Create || s.Kind == ddl.CreateLike:
		t.history.shadow = t.dispatcher.reader.Position()
	case s.Kind == ddl.Drop:
		t.history.shadow = position.Position{}
	}
}

// takeArrival answers a table being renamed to the feed's.
func (t *Table) takeArrival(ctx context.Context, from table.Name, event *binlog.Event) error {
	switch {
	case from == t.absence.name && !t.absence.wasTouched:
		t.setAbsence(absence{})
		return nil
	case from == t.absence.name:
		return t.replace(nil, "the table was changed while it had the name "+from.Table, event.Time)
	case !ddl.IsShadowOf(from, t.name) || t.work.IsGone:
		return t.replace(nil, replaced, event.Time)
	}
	created, err := t.base.Locate(ctx, t.history.shadow)
	if err != nil {
		return err
	}
	if !created.IsUsable() || t.history.definition == nil {
		return t.replace(nil, "the table was swapped for "+from.Table+", and the tap cannot read the log from where that was created", event.Time)
	}
	result, err := osc.Audit(ctx, t.base.Source(), osc.Swap{
		Table: t.name, Shadow: from, Definition: t.history.definition, Shape: t.work.Shape,
		Created: created.At, Event: event, Margin: t.work.Stream.BridgeMargin,
	}, t)
	switch {
	case errors.Is(err, osc.ErrNotFaithful):
		return t.replace(nil, "the table was swapped for "+from.Table+", which is not known to hold the same rows", event.Time)
	case err != nil:
		return err
	}
	return t.takeSwap(from, &result, event)
}

// takeSwap moves to the shadow's definition.
func (t *Table) takeSwap(shadow table.Name, result *osc.Result, event *binlog.Event) error {
	original := t.absence.name
	t.setDefinition(result.Lineage.Definition)
	t.setAbsence(absence{})
	t.history.shadow = position.Position{}
	if err := t.judgeChanges(t.followColumns(event, result.Lineage.Changes...), "", event.Time); err != nil {
		return err
	}
	if result.MayDropRows {
		return t.answer(drift.SchemaChange, "an online schema change added or changed a unique key or another constraint, and so dropped any rows that broke it", event.Time)
	}
	if len(result.Lost) > 0 {
		t.warnOfLostRows(result.Lost, shadow, original, event)
	}
	return nil
}

// warnOfLostRows names rows that the source itself has lost. They are in the original table, if the tool kept that.
func (t *Table) warnOfLostRows(lost []keyset.Key, shadow, original table.Name, swap *binlog.Event) {
	const mostNamed = 20
	var named, places []string
	for _, key := range lost[:min(len(lost), mostNamed)] {
		named = append(named, t.work.Shape.Describe(t.work.Shape.Key, key))
	}
	if original != (table.Name{}) {
		places = append(places, fmt.Sprintf("copy them back from %s before that is dropped", original))
	}
	if origin := swap.GTID.Origin(); origin != "" && origin != t.base.Start().Server {
		places = append(places, "compare it with the other primary")
	}
	if len(places) == 0 {
		places = append(places, "restore them from a backup")
	}
	warning := fmt.Sprintf("the source lost rows of %s in the online schema change at %s: %d were inserted before the swap and never reached %s (%s); "+
		"the target follows this server, so %s, %s",
		t.work.Stream.Table, drift.FormatTime(swap.Time), len(lost), shadow.Table, strings.Join(named, "; "), strings.Join(places, ", or "), drift.ThenClear)
	// A recopy clears standing warnings, and may come in this very run.
	t.feed.Tell(warning)
	t.feed.Apply(step.Warn(warning))
}
