package catalog

import (
	"cmp"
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

	// history may be nil.
	history History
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
	MaxAutoRecopyRows   *int64      `json:"max_auto_recopy_rows"`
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
		MaxAutoRecopyRows:   cmp.Or(o.MaxAutoRecopyRows, base.MaxAutoRecopyRows),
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
}

// Validate refuses a stream_name_format that cannot be meant.
func (r Rules) Validate() error {
	rest := strings.NewReplacer("{database}", "", "{table}", "").Replace(r.NameFormat)
	if strings.ContainsAny(rest, "{}") {
		return fmt.Errorf("stream_name_format %q has an unknown placeholder; use {database} and {table}", r.NameFormat)
	}
	return nil
}

// aliases are the two names by which the config can mean a stream.
type aliases struct{ id, name string }

func (r Rules) aliasesOf(t table.Name) aliases {
	parts := strings.Split(r.NameFormat, "{database}")
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(part, "{table}", t.Table)
	}
	return aliases{streamID(t), strings.Join(parts, t.Database)}
}

func (r Rules) resolve(wishes []wish, unselected []table.Name) ([]spec.Stream, error) {
	globs := slices.SortedFunc(maps.Keys(r.Streams), func(a, b string) int {
		return cmp.Or(cmp.Compare(specificity(a), specificity(b)), cmp.Compare(a, b))
	})
	index := newGlobIndex(globs)
	streams := make([]spec.Stream, 0, len(wishes))
	owners, used := map[string]table.Name{}, map[string]bool{}
	for _, w := range wishes {
		names := aliases{w.id, r.aliasesOf(w.table).name}
		if other, taken := owners[names.name]; taken {
			return nil, nameClash(other, w.table, names.name)
		}
		owners[names.name] = w.table
		options := r.Options
		for _, at := range index.matching(names) {
			options, used[globs[at]] = r.Streams[globs[at]].over(options), true
		}
		streams = append(streams, r.stream(w, names.name, options))
	}
	return streams, r.checkUnused(slices.DeleteFunc(globs, func(glob string) bool { return used[glob] }), streams, unselected)
}

func nameClash(first, second table.Name, name string) error {
	if first == second {
		return fault.Input("catalog: %s is selected twice; remove one entry", first.Quoted())
	}
	return fault.Input("%s and %s would both be the stream %q; select only one, or set a stream_name_format that tells them apart",
		first.Quoted(), second.Quoted(), name)
}

func (r Rules) stream(w wish, name string, o Options) spec.Stream {
	method := cmp.Or(w.method, o.Method, w.impliedMethod)
	return spec.Stream{
		Name: name, ID: w.id, Table: w.table,
		Method:            cmp.Or(method, r.DefaultMethod),
		MethodInherited:   method == "",
		ReplicationKey:    cmp.Or(w.replicationKey, o.ReplicationKey),
		KeyProperties:     w.key,
		Choose:            w.choose,
		Excluded:          w.excluded,
		Where:             o.Where,
		Lookback:          time.Duration(orZero(o.LookbackSeconds)) * time.Second,
		BridgeMargin:      time.Duration(orZero(o.BridgeMarginSeconds)) * time.Second,
		InitialCopy:       orZero(o.InitialCopy),
		OnLogGap:          o.OnLogGap,
		OnSchemaChange:    o.OnSchemaChange,
		OnTruncate:        o.OnTruncate,
		OnStatementDML:    o.OnStatementDML,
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
