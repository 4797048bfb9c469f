package binlog

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"
	"pgregory.net/rapid"

	"tap-mysql/internal/position"
	"tap-mysql/internal/testserver"
)

func TestOffsetsAreCountedIn64Bits(t *testing.T) {
	const size, start = 48, 1<<32 - 100
	d := dump{at: position.Offset{File: "b.000001", Pos: start}, received: start, checksums: true}
	// MariaDB 11.4 leaves out the offsets inside a transaction.
	for i, end := range []uint32{start + size, 0, (start + 3*size) % (1 << 32), 0} {
		event, err := d.accept(anonymousGTIDPacket(end, true)[1:])
		if want := start + size*uint64(i+1); event == nil || err != nil || d.at.Pos != want {
			t.Fatalf("event %d ends at %d, want %d: %v", i, d.at.Pos, want, err)
		}
	}
}

func TestAnUnknownEventIsAnErrorUnlessIgnorable(t *testing.T) {
	event := rawEvent(anonymousGTIDPacket(0, false)[1:])
	event[4] = 120
	if _, err := new(transaction).follow(event); err == nil {
		t.Error("it was passed over")
	}
	event[17] = byte(replication.LOG_EVENT_IGNORABLE_F)
	if role, err := new(transaction).follow(event); role != roleNone || err != nil {
		t.Errorf("got %v, %v", role, err)
	}
}

// A log without checksums can hold anything.
func TestDamagedEventsCauseNoPanic(t *testing.T) {
	f := newFixture(t, testserver.Shared(t, testserver.MySQL84))
	f.setMetadata("FULL")
	f.exec("ALTER TABLE t ADD j JSON, ADD e ENUM('a', 'b'), ADD d DECIMAL(9, 2), ADD c CHAR(9), ADD b BIT(3)")
	_, definition, _ := f.mapAndDefinition("INSERT INTO t VALUES (1, 'x', JSON_OBJECT('k', 1, 'pad', REPEAT('x', 40)), 'a', 1, 'c', 1)")
	c := f.log.newCursor(f.end(), sideID)
	defer c.close()
	f.exec("SET binlog_row_value_options = PARTIAL_JSON, gtid_next = 'AUTOMATIC:tag'; UPDATE t SET j = JSON_SET(j, '$.k', 2)")
	var events []rawEvent
	for !c.ended() {
		_, err := c.step(f.ctx)
		f.check(err)
		events = append(events, slices.Clone(c.event))
	}
	rapid.Check(t, func(t *rapid.T) {
		var tx transaction
		maps, victim := tableMaps{log: f.log}, rapid.IntRange(0, len(events)-1).Draw(t, "event")
		for i, event := range events {
			if i == victim {
				event = slices.Clone(event[:rapid.IntRange(headerSize+1, len(event)).Draw(t, "size")])
				event[rapid.IntRange(headerSize, len(event)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
			}
			switch role, _ := tx.follow(event); role {
			case roleMap:
				_ = maps.bind(event, everything)
			case roleStatement:
				f.log.statement(&tx.query, &fileHead{})
			case roleRows:
				var rows Rows
				if m, _ := maps.of(event); m != nil && rows.open(event, m, new(inflater)) == nil {
					_ = m.Fit(definition)
					for more, count := true, 0; more; count++ {
						if more, _ = rows.Next(new(Image), new(Image)); count > len(event) {
							t.Fatal("the event has more rows than bytes")
						}
					}
				}
			case roleNone, roleLoss:
			}
		}
	})
}

func TestAnEncryptedLog(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "keys")
	onPrivate(t, []testserver.Flavor{testserver.MySQL80}, func(f *fixture) {
		start := f.observe()
		f.exec("INSERT INTO t VALUES (1, REPEAT('x', %d))", headLimit)
		deep := f.observe()
		f.insert(2)
		f.equal("from the head", f.storyFrom(f.locate(start, Usable)), "+1 | +2 |")
		f.equal("from deep in the file", f.storyFrom(f.locate(deep, Usable)), "+2 |")
		f.same("the set of the end", f.locate(position.Position{GTID: f.observe().GTID}, Usable), f.observe())
	}, "--early-plugin-load=keyring_file.so", "--keyring-file-data="+keys, "--binlog-encryption=ON")
}
