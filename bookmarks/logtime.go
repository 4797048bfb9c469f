package bookmarks

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/memo"
)

// storedLogTime is the one key that is not always written: release 0.1.0 takes it for a slip of log_file, and refuses
// the bookmark. That is right while a time is set. Once it has been used, null keeps a merge from bringing it back.
type storedLogTime struct {
	LogTime json.RawMessage `json:"log_time,omitempty"`
}

func storeLogTime(t memo.LogTime) storedLogTime {
	switch {
	case !t.At.IsZero():
		return storedLogTime{marshal(formatTime(t.At))}
	case t.WasUsed:
		return storedLogTime{json.RawMessage("null")}
	}
	return storedLogTime{}
}

func (s *storedLogTime) loadLogTime(b *Bookmark) (err error) {
	typed := Key{Value: scalar(s.LogTime)}.Text()
	if strings.TrimSpace(typed) == "" {
		return nil
	}
	if b.Memo.LogTime.At, err = parseTypedTime(typed); err != nil {
		return fmt.Errorf("log_time %w, or null", err)
	}
	return nil
}

// parseTypedTime reads a time as people write it, to the second. One with no offset is in UTC.
func parseTypedTime(typed string) (time.Time, error) {
	text := strings.ToUpper(strings.TrimSpace(typed))
	text = strings.ReplaceAll(strings.Replace(strings.TrimSuffix(text, " UTC"), " ", "T", 1), " ", "")
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, offset := range []string{"", "Z07:00", "Z0700", "Z07"} {
			// After a bare date, an offset could be a time of day with a slip in it.
			if t, err := time.Parse(time.DateOnly+clock+offset, text); err == nil && t.Unix() > 0 && (clock != "" || offset == "") {
				return t.UTC().Truncate(time.Second), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time; write one such as 2025-03-01T09:30:00Z", typed)
}

// Rewind has the log read for a stream from a time.
func (s *State) Rewind(name, typedTime string) error {
	at, err := parseTypedTime(typedTime)
	if err != nil {
		return fault.Input("%w", err)
	}
	return s.edit(name, object{"log_time": marshal(formatTime(at))})
}
