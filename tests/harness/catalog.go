package harness

import (
	"fmt"
	"testing"

	"tap-mysql/tests/oracle"
)

// Catalog is a decoded Singer catalog.
type Catalog map[string]any

// Discover replaces the pipeline's catalog with a new one in which nothing is selected.
func (p *Pipeline) Discover() {
	p.t.Helper()
	p.Catalog = nil
	result := p.Command("--discover")
	result.AssertSucceeded()
	check(p.t, oracle.Decode(result.Stdout, &p.Catalog))
}

// Select selects a table in the catalog, discovering first if there is none. An empty method or
// replication key is left as it was.
func (p *Pipeline) Select(table, method, replicationKey string) {
	p.t.Helper()
	metadata := p.Metadata(table)
	metadata["selected"] = true
	if method != "" {
		metadata["replication-method"] = method
	}
	if replicationKey != "" {
		metadata["replication-key"] = replicationKey
	}
}

// Metadata returns, for editing, the catalog's metadata of a table or of one of its columns. It
// discovers first if there is no catalog.
func (p *Pipeline) Metadata(table string, column ...string) map[string]any {
	p.t.Helper()
	if p.Catalog == nil {
		p.Discover()
	}
	breadcrumb := []string{}
	for _, name := range column {
		breadcrumb = append(breadcrumb, "properties", name)
	}
	stream := find(p.t, p.Catalog["streams"], "tap_stream_id", p.Stream(table))
	metadata, _ := find(p.t, stream["metadata"], "breadcrumb", breadcrumb)["metadata"].(map[string]any)
	return metadata
}

func find(t testing.TB, list any, key string, want any) map[string]any {
	t.Helper()
	entries, _ := list.([]any)
	for _, entry := range entries {
		if object, _ := entry.(map[string]any); fmt.Sprint(object[key]) == fmt.Sprint(want) {
			return object
		}
	}
	t.Fatalf("no entry with %s %v", key, want)
	return nil
}
