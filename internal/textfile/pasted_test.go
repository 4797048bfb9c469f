package textfile

import (
	"strings"
	"testing"
)

func TestCleanNamesWhatPastingLeaves(t *testing.T) {
	for file, want := range map[string]string{
		"{\n\u00a0\"a\": 1}": "line 2, column 1: U+00A0 looks like a space",
		"```json\n{}\n```":   "line 1, column 1: a Markdown fence",
	} {
		if _, err := Clean([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Clean(%q): got %v, want %q", file, err, want)
		}
	}
}
