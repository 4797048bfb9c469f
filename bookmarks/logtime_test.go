package bookmarks

import (
	"strings"
	"testing"
	"time"
)

func TestLogTimeIsWrittenOnlyWhereItWasUsed(t *testing.T) {
	b := must(read(`{"log_time": "2025-03-01 10:30:00+01:00"}`))
	if got := string(b.encode()); !strings.Contains(got, `"log_time":"2025-03-01T09:30:00Z"`) {
		t.Errorf("a time that is still to be used is stored as %s", got)
	}
	b.Memo.LogTime.At, b.Memo.LogTime.WasUsed = time.Time{}, true
	used := string(b.encode())
	if !strings.Contains(used, `"log_time":null`) {
		t.Errorf("a merge would bring the time back into %s", used)
	}
	if b = must(read(used)); strings.Contains(string(b.encode()), "log_time") {
		t.Error("the key stays, and release 0.1.0 refuses it")
	}
}
