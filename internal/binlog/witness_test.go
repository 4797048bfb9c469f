package binlog

import (
	"strings"
	"testing"

	"tap-mysql/internal/testserver"
)

// Bookmarks hold these digests, so every release must give the same.
func TestWitnessesNeverChange(t *testing.T) {
	onShared(t, testserver.All, func(f *fixture) {
		f.rotate()
		start := f.observe()
		f.exec(`CREATE DATABASE witnessed; USE witnessed; CREATE TABLE w (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO w VALUES (1, 'a');
			SET timestamp = 1700000000; UPDATE w SET v = 'b'; DROP TABLE w`)
		observed := f.observe().Witnesses
		var digests []string
		for word := range strings.FieldsSeq(observed) {
			_, digest, _ := strings.Cut(word, "/")
			digests = append(digests, digest)
		}
		f.equal("the digests", digests, []string{"8b0eeed/8c8a26e1/c5c5a31b", "bb5fe677/0/00"})
		f.equal("read and written again", parseWitnesses(observed).String(), observed)
		r := f.scan(start)
		f.story(r)
		f.equal("a reader's", r.Position().Witnesses, observed)
		f.exec("DROP DATABASE witnessed")
	})
}
