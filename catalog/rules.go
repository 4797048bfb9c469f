package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// Rules is what the config says about streams. The JSON names are the config's.
type Rules struct {
	// Options are the defaults for every stream.
	Options
	Streams           map[string]Options `json:"streams"`
	DefaultMethod     spec.Method        `json:"default_replication_method"`
	NameFormat        string             `json:"stream_name_format"`
	IncludeNewColumns bool               `json:"include_new_columns"`
	SourceName        string             `json:"source_name"`

	// history may be nil.
	history         History
	convertsColumns bool
}

// Options are the settings of a stream. A zero field inherits.
type Options struct {
	Method              spec.Method `json:"replication_method"`
	ReplicationKey      string      `json:"replication_key"`
	Where               string      `json:"where"`
	LookbackSeconds     *int64      `json:"lookback_seconds"`
	BridgeMarginSeconds *int64      `json:"bridge_margin_seconds"`
	InitialCopy         *bool       `json:"initial_copy"`
	OnLogGap            spec.Policy `json:"on_log_gap"`
	OnSchemaChange      spec.Policy `json:"on_schema_change"`
	OnTruncate          spec.Policy `json:"on_truncate"`
	OnStatementDML      spec.Policy `json:"on_statement_dml"`
	OnCascade           spec.Policy `json:"on_cascade"`
	OnKeylessChange     spec.Policy `json:"on_keyless_change"`
	MaxAutoRecopyRows   *int64      `json:"max_auto_recopy_rows"`
	OnMissingTable      spec.Policy `json:"on_missing_table"`
	MergeInto           string      `json:"merge_into"`
}

func (o Options) over(base Options) Options {
	return Options{
		Method:              cmp.Or(o.Method, base.Method),
		ReplicationKey:      cmp.Or(o.ReplicationKey, base.ReplicationKey),
		Where:               cmp.Or(o.Where, base.Where),
		LookbackSeconds:     cmp.Or(o.LookbackSeconds, base.LookbackSeconds),
		BridgeMarginSeconds: cmp.Or(o.BridgeMarginSeconds, base.BridgeMarginSeconds),
		InitialCopy:         cmp.Or(o.InitialCopy, base.InitialCopy),
		OnLogGap:            cmp.Or(o.OnLogGap, base.OnLogGap),
		OnSchemaChange:      cmp.Or(o.OnSchemaChange, base.OnSchemaChange),
		OnTruncate:          cmp.Or(o.OnTruncate, base.OnTruncate),
		OnStatementDML:      cmp.Or(o.OnStatementDML, base.OnStatementDML),
		OnCascade:           cmp.Or(o.OnCascade, base.OnCascade),
		OnKeylessChange:     cmp.Or(o.OnKeylessChange, base.OnKeylessChange),
		MaxAutoRecopyRows:   cmp.Or(o.MaxAutoRecopyRows, base.MaxAutoRecopyRows),
		OnMissingTable:      cmp.Or(o.OnMissingTable, base.OnMissingTable),
		MergeInto:           cmp.Or(o.MergeInto, base.MergeInto),
	}
}

// wish is what a catalog or the select setting asks of one table.
type wish struct {
	id    string
	table table.Name
	// method wins over the config's. impliedMethod wins only over the config's default.
	method, impliedMethod spec.Method
	replicationKey        string
	key                   []string
	choose                func(string) spec.Choice
	excluded              []string
	// isNew is true for a table that include_new_tables takes up after the first run. All of its rows are changes.
	isNew bool
}

// Validate refuses a stream_name_format or a merge_into that cannot be meant, and a source_name that would mark nothing.
func (r Rules) Validate() error {
	if err := checkPlaceholders("stream_name_format", r.NameFormat); err != nil {
		return err
	}
	merges := false
	for _, glob := range slices.Sorted(maps.Keys(r.Streams)) {
		merges = merges || r.Streams[glob].MergeInto != ""
		if err := checkPlaceholders("streams."+glob+".merge_into", r.Streams[glob].MergeInto); err != nil {
			return err
		}
	}
	if r.SourceName != "" && !merges {
		return errors.New(`source_name marks only the rows of merged streams, and there is none; remove it, or set merge_into under streams, ` +
			`such as {"*": {"merge_into": "{database}-{table}"}}`)
	}
	return nil
}

func checkPlaceholders(setting, format string) error {
	if strings.ContainsAny(fill(format, table.Name{}), "{}") {
		return fmt.Errorf("%s %q has an unknown placeholder; use {database} and {table}", setting, format)
	}
	return nil
}

func fill(format string, t table.Name) string {
	parts := strings.Split(format, "{database}")
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(part, "{table}", t.Table)
	}
	return strings.Join(parts, t.Database)
}

// aliases are the two names by which the config can mean a stream.
type aliases struct{ id, name string }

func (r Rules) aliasesOf(t table.Name) aliases { return aliases{streamID(t), fill(r.NameFormat, t)} }

func (r Rules) stream(w wish, name string, o Options) spec.Stream {
	method := cmp.Or(w.method, o.Method, w.impliedMethod)
	var member spec.Member
	if o.MergeInto != "" {
		member = spec.Member{Stream: fill(o.MergeInto, w.table), SourceName: r.SourceName, Table: w.table}
	}
	return spec.Stream{
		Name: name, ID: w.id, Table: w.table, Member: member,
		Method:            cmp.Or(method, r.DefaultMethod),
		MethodInherited:   method == "",
		ReplicationKey:    cmp.Or(w.replicationKey, o.ReplicationKey),
		KeyProperties:     w.key,
		Choose:            w.choose,
		Excluded:          w.excluded,
		Where:             o.Where,
		Lookback:          time.Duration(orZero(o.LookbackSeconds)) * time.Second,
		BridgeMargin:      time.Duration(orZero(o.BridgeMarginSeconds)) * time.Second,
		InitialCopy:       orZero(o.InitialCopy) || w.isNew,
		OnLogGap:          o.OnLogGap,
		OnSchemaChange:    o.OnSchemaChange,
		OnTruncate:        o.OnTruncate,
		OnStatementDML:    o.OnStatementDML,
		OnCascade:         o.OnCascade,
		OnKeylessChange:   o.OnKeylessChange,
		OnMissingTable:    o.OnMissingTable,
		MaxAutoRecopyRows: orZero(o.MaxAutoRecopyRows),
	}
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// checkUnused refuses a key of "streams" that looks like a mistyped name, since the stream would run without
// its filter or method. A key for a table that is unselected or gone must not stop the others.
func (r Rules) checkUnused(globs []string, streams []spec.Stream, unselected []table.Name) error {
	if len(globs) == 0 {
		return nil
	}
	var others, lacking []aliases
	for _, name := range unselected {
		others = append(others, r.aliasesOf(name))
	}
	for _, s := range streams {
		_, byID := r.Streams[s.ID]
		if _, byName := r.Streams[s.Name]; !byID && !byName {
			lacking = append(lacking, aliases{s.ID, s.Name})
		}
	}
	index := newGlobIndex(globs)
	isUnselected, isGone := index.matchedBy(others), index.matchedBy(r.pastStreams())
	var search typoSearch
	for at, glob := range globs {
		switch {
		case isUnselected[at]:
			slog.Info(fmt.Sprintf("config: %q under streams has no effect, because no stream that it matches is selected", glob))
		case isGone[at]:
			slog.Warn(fmt.Sprintf("config: %q under streams has no effect, because %s", glob, tableIsGone))
		default:
			if search.affords(len(lacking)) {
				if nearest := nearestStream(glob, lacking); nearest != "" {
					return fault.Input("config: %q under streams matches no stream; did you mean %q? If its table is gone, remove it", glob, nearest)
				}
			}
			if search.Admit() {
				slog.Warn(fmt.Sprintf("config: %.200q under streams matches no stream and has no effect", glob))
			}
		}
	}
	search.close("keys under streams match no stream")
	return nil
}
