package binlog

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/replication"

	"tap-mysql/internal/position"
)

// readGTID reads MySQL's usual GTID event, or an anonymous one, whose number is 0.
func (t *transaction) readGTID(body []byte) error {
	// Flags, UUID, number and the logical clock are all that 5.7 writes.
	const uuidAt, numberAt, clockAt, timesAt = 1, 17, 25, 42
	if len(body) < clockAt {
		return errMalformed
	}
	t.gtid.Source.UUID = [16]byte(body[uuidAt:])
	t.gtid.Number = binary.LittleEndian.Uint64(body[numberAt:])
	if len(body) <= timesAt {
		return nil
	}
	const originalFollows = 1 << 55
	f := fields{rest: body[timesAt:]}
	micros := f.uint(7)
	if micros&originalFollows != 0 {
		f.take(7)
	}
	if !f.short {
		t.micros, t.length = int64(micros&^originalFollows), f.packed()
	}
	return nil
}

// readTaggedGTID reads numbered fields, of which those after the tag are numbers and may be left out.
func (t *transaction) readTaggedGTID(body []byte) error {
	const uuidField, numberField, tagField, timeField, lengthField = 1, 2, 3, 6, 8
	f := fields{rest: body}
	for range 3 { // the format's version, its size, and the last field that a reader must know
		f.varying()
	}
	for field := uint64(0); field < lengthField && !f.short; {
		switch field = f.varying(); field {
		case uuidField:
			for i := range t.gtid.Source.UUID {
				t.gtid.Source.UUID[i] = byte(f.varying())
			}
		case numberField:
			t.gtid.Number = f.varying() >> 1 // The lowest bit is a sign.
		case tagField:
			if tag := f.take(f.varying()); string(tag) != t.lastTag {
				t.lastTag = string(tag)
			}
			t.gtid.Source.Tag = t.lastTag
		case timeField:
			t.micros = int64(f.varying())
		case lengthField:
			t.length = f.varying()
		default:
			f.varying()
		}
	}
	return f.err()
}

func (t *transaction) readMariaDBGTID(event rawEvent) error {
	const preparesXA, completesXA = 64, 128
	const startsAlter, rollsBackAlter = 2, 8
	f := fields{rest: event.body()}
	t.gtid = position.GTID{Number: f.uint(8), Domain: uint32(f.uint(4)), ServerID: event.serverID(), MariaDB: true}
	flags := f.uint(1)
	t.open, t.xa = flags&replication.BINLOG_MARIADB_FL_STANDALONE == 0, flags&preparesXA != 0
	if flags&replication.BINLOG_MARIADB_FL_GROUP_COMMIT_ID != 0 {
		f.take(8)
	}
	if flags&(preparesXA|completesXA) == 0 && len(f.rest) > 0 {
		t.inert = f.uint(1)&(startsAlter|rollsBackAlter) != 0
	}
	return f.err()
}
