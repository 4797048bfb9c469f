package singer

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"tap-mysql/internal/table"
)

// Hints tell target-pg what plain Singer cannot. docs/target-pg.md gives the rules that a tap must keep.

// The types of the hints that are unsafe to ignore, and so are messages of their own.
const (
	TypeColumns        = "COLUMNS"
	TypeActivateMember = "ACTIVATE_MEMBER"
)

// UnconfirmedHints is the bookmark's key for the receipts of the hints that it relies on. The loader removes
// those that it has carried out from the state that it prints.
const UnconfirmedHints = "unconfirmed_hints"

// The fields that say which table a record of a merged stream came from.
const (
	SourceName     = "_sdc_source_name"
	SourceDatabase = "_sdc_source_database"
	SourceTable    = "_sdc_source_table"
)

// WithSourceType adds the column's type as the server prints it, such as "decimal(12,2)", to a property whose
// schema is a JSON object. The type of a MariaDB JSON column is "json".
func (p Property) WithSourceType(sourceType string) Property {
	members := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(p.Schema), []byte("}")))
	if len(members) > len("{") {
		members = append(slices.Clip(members), ',')
	}
	p.Schema = fmt.Appendf(nil, `%s"x-source-type":%s}`, members, Quote(sourceType))
	return p
}

// Columns says which column each property of the stream's next SCHEMA is.
type Columns struct {
	Stream string `json:"stream"`
	// Version is the version of the stream's records. Identities hold within one.
	Version int64 `json:"version"`
	// Revision orders the shapes of a table, across versions too. When the tap learns of a change, it becomes
	// the time in milliseconds, or one more than it was if that is larger.
	Revision int64 `json:"revision"`
	// Changed lists the columns that were renamed or added in this version. Any other's identity is its name.
	Changed []ChangedColumn `json:"changed,omitempty"`
}

// ChangedColumn is a column that was renamed or added since the version began.
type ChangedColumn struct {
	Name string `json:"name"`
	// ID is the column's name when the version began. An added column takes any that no other has had in it.
	ID string `json:"id"`
	// Was is set only if the column had another name in the state that the run started from.
	Was string `json:"was,omitempty"`
	// Default is set only if the column was added after that state. It is the JSON of its value in older rows,
	// which may be null.
	Default json.RawMessage `json:"default,omitempty"`
}

// Line gives the message, which goes just before its SCHEMA.
func (c *Columns) Line() []byte { return hintLine(TypeColumns, c) }

// Receipt names the message in UnconfirmedHints.
func (c *Columns) Receipt() string { return receipt(hintMembers(c)) }

// Member is one of the tables of a merged stream. Name is empty unless the records have SourceName.
type Member struct {
	Name     string `json:"_sdc_source_name,omitempty"`
	Database string `json:"_sdc_source_database"`
	Table    string `json:"_sdc_source_table"`
}

// MemberOf gives the member for a table.
func MemberOf(sourceName string, name table.Name) Member {
	return Member{sourceName, name.Database, name.Table}
}

// MemberActivation is ACTIVATE_VERSION for the rows of one member.
type MemberActivation struct {
	Stream  string `json:"stream"`
	Member  Member `json:"member"`
	Version int64  `json:"version"`
}

// Line gives the message.
func (a *MemberActivation) Line() []byte { return hintLine(TypeActivateMember, a) }

// Receipt names the message in UnconfirmedHints.
func (a *MemberActivation) Receipt() string { return receipt(hintMembers(a)) }

// ActivateMember tells the target to retire one member's rows of lower versions.
func (w *Writer) ActivateMember(activation *MemberActivation) error {
	return w.write(false, activation.Line())
}

func hintLine[Hint Columns | MemberActivation](messageType string, hint *Hint) []byte {
	members := hintMembers(hint)
	return fmt.Appendf(nil, `{"type":%s,%s,"receipt":"%s"}`+"\n", Quote(messageType), members, receipt(members))
}

// hintMembers gives a hint's JSON without its braces.
func hintMembers[Hint Columns | MemberActivation](hint *Hint) []byte {
	object, err := json.Marshal(hint)
	if err != nil {
		panic(fmt.Errorf("a column's default is not JSON: %w", err))
	}
	return object[1 : len(object)-1]
}

func receipt(content []byte) string {
	digest := sha256.Sum256(content)
	return hex.EncodeToString(digest[:8])
}
