package tap

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"tap-mysql/catalog"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/profile"
	"tap-mysql/internal/settings"
	"tap-mysql/internal/spec"
)

// config mirrors internal/settings/schema.json, which holds the meanings, limits and defaults.
type config struct {
	connectionConfig
	catalog.Rules

	FilterDBs        commaList `json:"filter_dbs"`
	FilterSchemas    commaList `json:"filter_schemas"`
	Select           []string  `json:"select"`
	IncludeNewTables bool      `json:"include_new_tables"`

	MaskSecret string `json:"mask_secret"`
	columns    *spec.Columns

	Target            string       `json:"target"`
	Tinyint1AsBoolean bool         `json:"tinyint1_as_boolean"`
	DateAsDatetime    bool         `json:"date_as_datetime"`
	DecimalAsString   bool         `json:"decimal_as_string"`
	JSONAsString      bool         `json:"json_as_string"`
	ActivateVersion   bool         `json:"activate_version"`
	AddLogMetadata    bool         `json:"add_log_metadata"`
	MaxRecordBytes    int          `json:"max_record_bytes"`
	OnOversizedRecord string       `json:"on_oversized_record"`
	Batch             *batchConfig `json:"batch_config"`

	Follow               bool    `json:"follow"`
	ServerID             uint32  `json:"server_id"`
	Parallelism          int     `json:"parallelism"`
	ChunkRows            int     `json:"chunk_rows"`
	MaxRowsPerSecond     int     `json:"max_rows_per_second"`
	MaxThreadsRunning    int     `json:"max_threads_running"`
	StateIntervalSeconds float64 `json:"state_interval_seconds"`
	FlushIntervalSeconds float64 `json:"flush_interval_seconds"`
	TargetTimeoutSeconds float64 `json:"target_timeout_seconds"`

	SummaryPath    string `json:"summary_path"`
	MetricsAddress string `json:"metrics_address"`
	CascadeIndex   string `json:"cascade_index"`
}

// commaList is an array of names, or one string of them.
type commaList []string

func (l *commaList) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" {
			*l = append(*l, name)
		}
	}
	return nil
}

func loadConfig(sources []string) (*config, error) {
	if len(sources) == 0 {
		return nil, fault.Input("no config is given; pass --config FILE, or --config ENV to read TAP_MYSQL_* variables")
	}
	values := settings.Values{}
	for _, path := range sources {
		if path == "ENV" {
			values.AddEnvironment(os.Environ())
			continue
		}
		data, err := readJSON("config", path)
		if err != nil {
			return nil, err
		}
		if err := values.AddJSON(data); err != nil {
			return nil, fault.Input("config %s: %w", path, err)
		}
	}
	target, _ := values["target"].(string)
	values.AddDefaults(profile.Named(target).Defaults)
	c := new(config)
	if err := cmp.Or(values.Decode(c), c.Validate(), c.readColumns(values)); err != nil {
		return nil, fault.Input("config: %w", err)
	}
	if c.IncludeNewTables && len(c.Select) == 0 {
		return nil, fault.Input(`config: include_new_tables needs select, which says which new tables and columns are sent; set it, ` +
			`to ["*"] for all. Under Meltano put it inside config, since a tap cannot see the select beside that`)
	}
	return c, nil
}

func (c *config) databases() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.FilterDBs, c.FilterSchemas))))
}

func (c *config) run() (spec.Run, error) {
	target := profile.Named(c.Target)
	batch, err := c.Batch.resolve(&target)
	return spec.Run{
		Target: target, Columns: c.columns,
		Values: spec.Values{
			Tinyint1AsBoolean: c.Tinyint1AsBoolean, DateAsDatetime: c.DateAsDatetime,
			DecimalAsString: c.DecimalAsString, JSONAsString: c.JSONAsString,
		},
		Follow:            c.Follow,
		ActivateVersion:   c.ActivateVersion,
		AddLogMetadata:    c.AddLogMetadata,
		ServerID:          c.ServerID,
		Parallelism:       c.Parallelism,
		ChunkRows:         c.ChunkRows,
		MaxRowsPerSecond:  c.MaxRowsPerSecond,
		MaxThreadsRunning: c.MaxThreadsRunning,
		StateInterval:     time.Duration(c.StateIntervalSeconds * float64(time.Second)),
		FlushInterval:     time.Duration(c.FlushIntervalSeconds * float64(time.Second)),
		MaxRecordBytes:    c.MaxRecordBytes,
		NullOversized:     c.OnOversizedRecord == "null",
		Batch:             batch,
		CascadeIndex:      c.CascadeIndex,
	}, err
}
