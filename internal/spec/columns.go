package spec

// ColumnOptions says what is done to a column's values, in the order of its fields. The JSON names are the config's.
type ColumnOptions struct {
	TimeZone string `json:"time_zone"`
	As       As     `json:"as"`
	Mask     Mask   `json:"mask"`
}

// As is a type that a value is converted to.
type As string

// The types, as the config spells them.
const (
	AsText        As = "text"
	AsUUID        As = "uuid"
	AsUUIDSwapped As = "uuid_swapped"
	AsBase64      As = "base64"
	AsString      As = "string"
	AsInteger     As = "integer"
	AsBoolean     As = "boolean"
	AsJSON        As = "json"
)

// Mask is a way to hide a value.
type Mask string

// The masks, as the config spells them. NoMask overrides that of a less specific pattern.
const (
	NoMask Mask = "none"
	Hash   Mask = "hash"
	Blank  Mask = "blank"
	Year   Mask = "year"
	Last4  Mask = "last4"
)

// Hides reports whether there is a mask.
func (m Mask) Hides() bool { return m != "" && m != NoMask }

// Columns holds what the config says about columns.
type Columns struct {
	// ByStream holds the options by a stream's pattern, and then by a column's.
	ByStream map[string]map[string]ColumnOptions
	// Secret is empty if there is none.
	Secret string
	// NameFormat is the stream_name_format, by which a pattern may mean a table that is not selected.
	NameFormat string
	// SelectionNames is true if a column is Selected only where a person wrote its name, which a catalog does not tell.
	SelectionNames bool
}
