package cascade

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tap-mysql/internal/cascade/index"
	"tap-mysql/internal/keyset"
	"tap-mysql/internal/spec"
	"tap-mysql/internal/table"
)

// testdata/format-1.db was written by the tap, with the mask_secret below and the column mail masked by hash, on:
//
//	users (id)                          1, 2
//	posts (id, user)                    (10, 1), (20, 2)
//	comments (id, day, post, topic)     ('a"', '2024-01-02', 10, 'Ärger'), ('b', '2024-01-02', 10, NULL); the key is id and day
//	logins (mail, user)                 ('ada@example.com', 1)
//
// A second run then sent the delete of comment b. Every later release must find the same in it.
func TestTheSampleOfFormat1IsRead(t *testing.T) {
	folder := t.TempDir()
	sample, err := os.ReadFile("testdata/format-1.db")
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, index.FileName), sample, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	k, err := Open(&spec.Run{CascadeIndex: folder, Columns: &spec.Columns{Secret: "the secret of the sample"}})
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	load := func(stream string, isLinks bool) *part {
		for _, store := range k.unclaimed[stream] {
			if p := (&part{store: store}); json.Unmarshal(store.Spec(), &p.layout) == nil && p.holdsLinks() == isLinks {
				return p
			}
		}
		t.Fatalf("%s has no such part", stream)
		return nil
	}
	expect := func(p *part, column, token string, want ...string) {
		t.Helper()
		l, lane, order := &indexer{}, p.lane([]string{column}), keyset.Order{}
		if p.IsSealed {
			l.sealer = k.sealer
		}
		for _, f := range p.Key {
			order = append(order, &table.Column{Name: f.Name})
		}
		var got []string
		hash := combine(lane, k.hasher.hash([]byte(token)))
		err := p.store.Find(hash, func(entry index.Entry) error {
			if p.holdsLinks() {
				got = append(got, string(entry.Key))
				return nil
			}
			key, record, err := l.take(p, lane, hash, entry, order)
			got = append(append(got, key...), string(record))
			return err
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s = %s: got %q, want %q (%v)", column, token, got, want, err)
		}
	}
	expect(load("sample-comments", true), "user", "2", string(appendHash(appendHash(nil, k.hasher.hash([]byte("2"))), k.hasher.hash([]byte("20")))))
	comments, a := load("sample-comments", false), []string{`a"`, "2024-01-02", `{"id":"a\"","day":"2024-01-02T00:00:00+00:00"`}
	expect(comments, "post", "10", a...)
	expect(comments, "topic", "0x00410052004700450052", a...)
	expect(load("sample-logins", false), "user", "1", "ada@example.com", `{"mail":"b0b7b12c9b397861be7cd2ff1e2069b8cc28ddb98c2752e7ebd2ae797a97d0f5"`)
	if !comments.store.Undo(0) {
		t.Fatal("the removal has been dropped")
	}
	expect(comments, "post", "10", append(a, "b", "2024-01-02", `{"id":"b","day":"2024-01-02T00:00:00+00:00"`)...)
}
