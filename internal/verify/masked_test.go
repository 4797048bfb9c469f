package verify

import (
	"bytes"
	"fmt"
	"io"
	"testing"
)

func TestTemporaryFilesHoldNoValueOfAMaskedColumn(t *testing.T) {
	for _, key := range [][]int{nil, {0}, {1}} {
		s := &sorter{budget: 1024}
		defer s.close()
		d := finding(&layout{columns: []column{{name: "email", isMasked: true}, {name: "name"}}, key: key})
		for n := range 100 {
			if err := d.load(fmt.Appendf(nil, `{"email":"private%d","name":"public%[1]d"}`, n), &stamp{}); err != nil {
				t.Fatal(err)
			}
			if err := d.addTo(s, stamp{}); err != nil {
				t.Fatal(err)
			}
		}
		written, err := io.ReadAll(io.NewSectionReader(s.file, 0, s.ends[len(s.ends)-1]))
		if err != nil || bytes.Contains(written, []byte("private")) || !bytes.Contains(written, []byte("masked")) && !bytes.Contains(written, []byte("public")) {
			t.Errorf("with the key %v the file holds %q, %v", key, written, err)
		}
	}
}
