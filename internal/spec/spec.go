// Package spec holds what a person asked for, once the config and the catalog have been read together.
package spec

import (
	"strings"
	"time"

	"tap-mysql/internal/profile"
	"tap-mysql/internal/table"
)

// Method is a way to keep a stream up to date.
type Method string

// The three methods, as the catalog and the state spell them.
const (
	FullTable   Method = "FULL_TABLE"
	Incremental Method = "INCREMENTAL"
	LogBased    Method = "LOG_BASED"
)

// ParseMethod reads a method's name in any case.
func ParseMethod(text string) (method Method, ok bool) {
	method = Method(strings.ToUpper(strings.TrimSpace(text)))
	return method, method == FullTable || method == Incremental || method == LogBased
}

// Policy is the answer to an event that the tap cannot simply pass on.
type Policy string

// The policies, as the config spells them. Bridge answers a log gap only, and Warn never does.
const (
	Bridge Policy = "bridge"
	Recopy Policy = "recopy"
	Warn   Policy = "warn"
	Fail   Policy = "fail"
)

// Stream is one selected table or view.
type Stream struct {
	// Name keys the bookmark. It is the name in messages too, unless the table is merged.
	Name string
	// ID is the catalog's tap_stream_id.
	ID    string
	Table table.Name
	// Member is set if the table is merged.
	Member Member

	Method Method
	// MethodInherited is true when only default_replication_method asked for Method.
	MethodInherited bool
	// ReplicationKey is empty when neither the catalog nor the config names one.
	ReplicationKey string
	// KeyProperties is the catalog's list of key columns. When it is empty the table's own key serves.
	KeyProperties []string
	// Choose says what the selection makes of a column. It is asked about columns that no longer exist too.
	Choose func(column string) Choice
	// Excluded names the columns that the selection is known to leave out on purpose.
	Excluded []string
	Where    string

	Lookback          time.Duration
	BridgeMargin      time.Duration
	InitialCopy       bool
	OnLogGap          Policy
	OnSchemaChange    Policy
	OnTruncate        Policy
	OnStatementDML    Policy
	OnCascade         Policy
	OnKeylessChange   Policy
	OnMissingTable    Policy
	MaxAutoRecopyRows int64
}

// Choice is what a selection says of a column.
type Choice int

const (
	// Selected columns are named by the catalog, or by a pattern without a wildcard in its column part.
	Selected Choice = iota
	// Implied columns are let in by a wildcard or by include_new_columns.
	Implied
	// Deselected columns are left out on purpose.
	Deselected
	// Unlisted columns are missing from the catalog, and are left out with a warning.
	Unlisted
)

// Values holds the options that change how a value is written.
type Values struct {
	Tinyint1AsBoolean bool
	DateAsDatetime    bool
	DecimalAsString   bool
	JSONAsString      bool
}

// Run holds the settings that all streams share.
type Run struct {
	Values
	// Columns is nil if no column has options.
	Columns *Columns
	// Target is the zero value when the config names no loader.
	Target profile.Profile
	// HasRunner is true if the tap owns the target's process, and so can have it take any message in order.
	HasRunner bool
	// FlushInterval is how often, under Follow, the target is made to load what it holds. It is 0 for never.
	FlushInterval   time.Duration
	Follow          bool
	ActivateVersion bool
	AddLogMetadata  bool
	// ServerID is 0 for a random one.
	ServerID    uint32
	Parallelism int
	// The next three are 0 for no limit.
	ChunkRows         int
	MaxRowsPerSecond  int
	MaxThreadsRunning int
	StateInterval     time.Duration
	MaxRecordBytes    int
	// NullOversized empties a record's largest column where the run would otherwise fail.
	NullOversized bool
	// CascadeIndex is a folder, or empty for no index.
	CascadeIndex string
	// Batch is nil when copies are sent as records.
	Batch *Batch
	// Part is set if the run's state is a part of a split.
	Part Part
	// IsSplitting is true for the run that makes a split. Its records are thrown away, and its copies are left to the parts.
	IsSplitting bool
}

// ActivationOvertakes reports whether the target will act on ACTIVATE_VERSION ahead of the records that it still holds.
func (r *Run) ActivationOvertakes() bool {
	return r.ActivateVersion && !r.HasRunner && !r.Batch.Reaches(AllRows) && r.Target.Activation == profile.Overtakes
}

// RetiresMembers reports whether the destination can retire the rows of one member of a merged stream.
func (r *Run) RetiresMembers() bool { return r.Target.TakesHints || r.Batch.Reaches(Lake) }

// Batch says which rows go into files, and how those are written.
type Batch struct {
	Scope     Scope
	IsParquet bool
	// Compression is "gzip" or "none", and for Parquet also "snappy" or "zstd".
	Compression string
	Prefix      string
	// Rows is the most rows in one file, or 0 for no limit.
	Rows int
}

// Scope is how much goes into files. Each takes in those before it.
type Scope int

// The scopes.
const (
	FirstCopy Scope = iota
	AllRows
	// Lake also has the activations, so that no target is needed.
	Lake
)

// Reaches reports whether files are written for at least that scope. The Batch may be nil.
func (b *Batch) Reaches(scope Scope) bool { return b != nil && b.Scope >= scope }
