// Package osc audits an online schema change. gh-ost and pt-online-schema-change alter an empty shadow of a table, fill
// it, and swap the two. A bookmark keeps only where the shadow was created. At the swap, that span of the log is read again.
package osc

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/binlog"
	"tap-mysql/internal/ddl"
	"tap-mysql/internal/drift"
	"tap-mysql/internal/filter"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/position"
	"tap-mysql/internal/rows"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// ErrNotFaithful says that the table that was swapped in is not known to hold the same rows.
var ErrNotFaithful = errors.New("the table that was swapped in is not a faithful shadow")

// Swap is a shadow taking a table's name.
type Swap struct {
	// Table and Shadow are names as the log gives them.
	Table, Shadow table.Name
	// Definition is the table's before the swap, and Shape is how its stream is sent.
	Definition *table.Definition
	Shape      *rows.Shape
	// Created is where the shadow was created, and Event is the swap.
	Created position.Position
	Event   *binlog.Event
	// Margin is how long before the shadow's creation a write may have been logged that a tool on another server had not seen.
	Margin time.Duration
}

// Rereader is given the changes that may never have reached the shadow.
type Rereader interface {
	// Filter settles which of a change's images pass the row filter, where only the server can tell.
	Filter(context.Context, *rows.Change) error
	// Reread has the changed row read from the table again.
	Reread(context.Context, *rows.Change) error
}

// Result is what a faithful swap did.
type Result struct {
	// Lineage leads from the table's definition to the shadow's.
	Lineage *ddl.Lineage
	// MayDropRows is true if the shadow has a key or a rule that the table's rows may break.
	MayDropRows bool
	// Lost holds the keys of rows that were inserted into the table, and never into the shadow.
	Lost []keyset.Key
}

// audit is an online schema change, as the log tells it from the shadow's creation to the swap.
type audit struct {
	swap     Swap
	source   *baseline.Source
	rereader Rereader

	altered     *ddl.Lineage
	mayDropRows bool
	// isKeptInStep is true once there is a sign that a tool copied the table's writes to the shadow.
	isKeptInStep bool

	decoders map[*binlog.TableMap]*rows.Decoder
	changes  rows.ChangeReader
	// missing holds the keys that were inserted into the table, and not yet into the shadow.
	missing map[string]keyset.Key
	// overflowed is true if there were too many of them to hold.
	overflowed bool
}

// Audit goes through the change's log, and has every row that was written meanwhile read again.
func Audit(ctx context.Context, source *baseline.Source, swap Swap, rereader Rereader) (Result, error) {
	if swap.Created.Time.IsZero() {
		swap.Created.Time = swap.Event.Time
	}
	a := &audit{swap: swap, source: source, rereader: rereader, missing: map[string]keyset.Key{}}
	earlier, err := a.readEarlierWrites(ctx)
	if err != nil {
		return Result{}, err
	}
	span := baseline.Span{From: swap.Created, Until: swap.Event.Start, Want: func(name table.Name) bool { return name == swap.Table || name == swap.Shadow }}
	if err := source.Scan(ctx, span, func(event *binlog.Event, steps []ddl.Step) error { return a.take(ctx, event, steps) }); err != nil {
		return Result{}, err
	}
	if a.altered == nil || !a.isKeptInStep {
		return Result{}, ErrNotFaithful
	}
	if err := earlier.reread(ctx); err != nil {
		return Result{}, err
	}
	result := Result{Lineage: a.altered.CopiedFrom(swap.Definition)}
	result.MayDropRows = a.mayDropRows || drift.Recollated(swap.Definition, result.Lineage.Definition, a.isInUniqueKey) != "" ||
		result.Lineage.Rewrites(a.isInUniqueKey)
	for _, identity := range slices.Sorted(maps.Keys(a.missing)) {
		result.Lost = append(result.Lost, a.missing[identity])
	}
	return result, nil
}

func (a *audit) isInUniqueKey(column string) bool {
	return slices.ContainsFunc(a.swap.Shape.Table.Indexes, func(index table.Index) bool { return index.Unique && table.HasName(index.Columns, column) })
}

func (a *audit) take(ctx context.Context, event *binlog.Event, steps []ddl.Step) error {
	for i := range steps {
		if err := a.takeStep(&steps[i], event.Statement.Text); err != nil {
			return err
		}
	}
	switch event.Kind {
	case binlog.RowsEvent:
		return a.takeRows(ctx, event)
	case binlog.LostEvent:
		return ErrNotFaithful
	default:
		return nil
	}
}

// takeStep knows gh-ost by the comment in its statements, and pt-online-schema-change by its triggers.
func (a *audit) takeStep(step *ddl.Step, statement []byte) error {
	name := a.swap.Table
	switch {
	case step.Table == name && step.Kind == ddl.CreateTrigger:
		a.isKeptInStep = a.isKeptInStep || strings.HasPrefix(step.Name, "pt_osc_")
		return nil
	case step.Table == name && (step.Kind == ddl.Rename || step.Kind == ddl.Drop || step.Kind == ddl.Reindex || step.IfNotExists),
		step.Table != name && step.Table != a.swap.Shadow, step.Kind == ddl.CreateTrigger:
		return nil
	case step.Table == name:
		return ErrNotFaithful
	case step.Kind == ddl.CreateLike && step.Other == name:
		a.altered = &ddl.Lineage{Definition: a.swap.Definition}
	case step.Kind == ddl.Create:
		a.altered = (&ddl.Lineage{Definition: a.swap.Definition}).Then(step)
	default:
		a.altered = a.altered.Then(step)
		a.mayDropRows = a.mayDropRows || step.AddsUniqueKey || step.AddsRule
	}
	if a.altered == nil {
		return ErrNotFaithful
	}
	a.isKeptInStep = a.isKeptInStep || bytes.Contains(statement, []byte("/* gh-ost */"))
	return nil
}

func (a *audit) takeRows(ctx context.Context, event *binlog.Event) error {
	switch {
	case len(a.swap.Shape.Key) == 0:
		return nil
	case event.Rows.Map.Name == a.swap.Table:
		// The write may never have reached the shadow, as when the tool runs on another primary whose RENAME gets here first.
		return a.eachTableChange(ctx, event, func(c *rows.Change) error {
			a.trackMissing(c)
			return a.rereader.Reread(ctx, c)
		})
	case a.altered == nil:
		return ErrNotFaithful
	case len(a.missing) == 0:
		return nil
	}
	return a.eachChangeAs(a.altered.Definition, event, func(c *rows.Change) error {
		if c.After != nil && c.Decoder.Identifies(c.After) {
			a.forget(c, c.After)
		}
		return nil
	})
}

func (a *audit) eachTableChange(ctx context.Context, event *binlog.Event, visit func(*rows.Change) error) error {
	return a.eachChangeAs(a.swap.Definition, event, func(c *rows.Change) error {
		if err := a.rereader.Filter(ctx, c); err != nil {
			return err
		}
		if !c.IsIdentified() {
			return ErrNotFaithful
		}
		return visit(c)
	})
}

func (a *audit) eachChangeAs(definition *table.Definition, event *binlog.Event, visit func(*rows.Change) error) error {
	const mostDecoders = 16
	decoder := a.decoders[event.Rows.Map]
	if decoder == nil {
		var err error
		if decoder, err = a.swap.Shape.Decoder(definition, event.Rows.Map); err != nil {
			return ErrNotFaithful
		}
		if a.decoders == nil || len(a.decoders) > mostDecoders {
			a.decoders = map[*binlog.TableMap]*rows.Decoder{}
		}
		a.decoders[event.Rows.Map] = decoder
	}
	err := a.changes.Each(event, decoder, visit)
	if errors.Is(err, value.ErrMismatch) {
		return ErrNotFaithful
	}
	return err
}

// trackMissing notes an inserted row, and follows it through later changes.
func (a *audit) trackMissing(c *rows.Change) {
	const mostTracked = 100_000
	isMissing := c.Before == nil || c.Was != filter.Out && a.forget(c, c.Before)
	if !isMissing || c.Is == filter.Out {
		return
	}
	if len(a.missing) >= mostTracked {
		a.overflowed = true
	} else if key, err := c.Decoder.Key(c.After.Cells); err == nil {
		a.missing[key.Identity()] = key
	}
}

// forget takes the image's key off the missing ones, and reports whether it was among them.
func (a *audit) forget(c *rows.Change, image *binlog.Image) bool {
	key, err := c.Decoder.Key(image.Cells)
	if err != nil {
		return false
	}
	_, wasMissing := a.missing[key.Identity()]
	delete(a.missing, key.Identity())
	return wasMissing
}
