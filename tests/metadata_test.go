package tests

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestLogMetadataOrdersChangesAcrossRuns(t *testing.T) {
	t.Parallel()
	p := onMySQL84(t)
	createOrders(p, 1)
	p.SetMethod(logBased)
	p.Config["add_log_metadata"] = true
	output := string(p.Run().Stdout)
	p.Exec("INSERT INTO orders (id, item) VALUES (2, 'pot'); UPDATE orders SET id = 3 WHERE id = 2; DELETE FROM orders WHERE id = 1")
	output += string(p.Run().Stdout)

	var operations, sequence []string
	for line := range strings.Lines(output) {
		var message struct {
			Record *struct {
				Operation string `json:"_sdc_operation"`
				Sequence  string `json:"_sdc_sequence_key"`
			} `json:"record"`
		}
		if err := json.Unmarshal([]byte(line), &message); err != nil {
			t.Fatal(err)
		}
		if message.Record != nil {
			operations, sequence = append(operations, message.Record.Operation), append(sequence, message.Record.Sequence)
		}
	}
	if want := []string{"read", "insert", "delete", "update", "delete"}; !slices.Equal(operations, want) {
		t.Errorf("the operations are %v, want %v", operations, want)
	}
	if !slices.IsSorted(sequence) || len(slices.Compact(slices.Clone(sequence))) != len(sequence) {
		t.Errorf("the sequence keys do not rise: %v", sequence)
	}
}
