package bookmarks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Summary is a bookmark in words. A field is empty where the bookmark has nothing.
type Summary struct {
	Method, Key, KeyValue, Position, GTID string
	// Copy describes unfinished work.
	Copy     string
	SyncedAt time.Time
	Resync   bool
	Warnings []string
}

// Summary describes a stream's bookmark.
func (s *State) Summary(name string) (Summary, error) {
	b, err := s.Get(name)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{
		Method: string(cmp.Or(b.Method, b.SyncedMethod)), Key: b.Key.Column, KeyValue: b.Key.Text(), GTID: b.Position.GTID.String(),
		Copy: b.unfinishedWork(), SyncedAt: b.SyncedAt, Resync: b.Resync, Warnings: b.Warnings,
	}
	if !b.Position.Offset.IsZero() {
		summary.Position = b.Position.Offset.String()
	}
	if at := b.Memo.LogTime.At; !at.IsZero() {
		summary.Position = "from " + formatTime(at)
	}
	return summary, nil
}

// Text gives the value for a person to read.
func (k Key) Text() string {
	unquoted := string(k.Value)
	_ = json.Unmarshal(k.Value, &unquoted) // A number stays as it is.
	return unquoted
}

func (b *Bookmark) unfinishedWork() string {
	switch {
	case b.Recopy != "":
		return "due: " + b.Recopy
	case b.Copy != nil && b.Memo.Split.Part.Split != "":
		return b.describeSplit()
	case b.Copy != nil && len(b.Copy.Ranges) > 0 && b.Copy.Ranges[0].After != nil:
		reached := fmt.Sprintf("past %s = %s", strings.Join(b.Copy.Key, ", "), strings.Join(b.Copy.Ranges[0].After, ", "))
		if others := len(b.Copy.Ranges) - 1; others > 0 {
			reached += fmt.Sprintf(", with %d more ranges", others)
		}
		return reached
	case b.Copy != nil && b.Memo.Columns.SealedRanges != "":
		return "under way, at a masked key"
	case b.Copy != nil:
		return "begun"
	case b.Bridging:
		return "bridging"
	case b.sweeping():
		return "sweeping"
	}
	return ""
}
