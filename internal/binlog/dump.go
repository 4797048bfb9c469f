package binlog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"tap-mysql/internal/position"
	"tap-mysql/internal/retry"
	"tap-mysql/internal/source"
)

const (
	heartbeatPeriod = 500 * time.Millisecond
	// silenceLimit is how long a dump may carry nothing, not even a heartbeat, before it counts as lost.
	silenceLimit = 30 * time.Second
	// withholdLimit is how long the server may keep back events that it has written, as it does while it syncs them.
	withholdLimit = 5 * time.Minute
	// sideID is the server id of a side dump. The server ends no other dump for it.
	sideID = 0
)

var errHungUp = errors.New("no answer to the request")

// dump gives the events of the log's files in order, and leaves out those that the server makes up for
// the connection. The main dump stays open at the end of the log; a side dump ends there and dials again.
type dump struct {
	log      *Log
	serverID uint32
	conn     *source.Conn
	// at is the offset after the last event given, and start is where that event began.
	at    position.Offset
	start uint64
	// received is how far the server has come in the file. It trails at while the dump skips to a
	// place that the protocol's 32 bits cannot name.
	received  uint64
	checksums bool
	// created is the time in the current file's format description, by which a new connection knows the file.
	created uint32
	// held is an event that await has read and next has not given.
	held rawEvent
	// unheard is how long await has listened in vain since the last packet.
	unheard time.Duration
	// standIns counts the GTID events that the server would not send.
	standIns int
}

func (l *Log) newDump(from position.Offset, serverID uint32) dump {
	from.Pos = max(from.Pos, firstEvent)
	return dump{log: l, serverID: serverID, at: from}
}

func (d *dump) connect(ctx context.Context) error {
	conn, err := d.log.pool.Take(ctx)
	if err != nil {
		return err
	}
	conn.ForetellSizes(func(start []byte) int { return 1 + int(rawEvent(start[1:]).size()) })
	d.conn, d.received = conn, d.at.Pos
	if d.received > math.MaxUint32 {
		d.received = firstEvent
	}
	// Until one dump has been answered, a hang-up must be told from the statement's failure.
	if d.log.hasDumped.Load() {
		err = conn.CommandAfter(ctx, dumpSettings(), d.request())
	} else if err = conn.Exec(ctx, dumpSettings()); err == nil {
		err = conn.Command(d.request())
	}
	if err != nil {
		d.close()
	}
	return err
}

// dumpSettings gives the variables by which a replica describes itself, under their old and new names. With a
// UUID of its own, a dump on MySQL ends no other even if they share a server id.
func dumpSettings() string {
	const understandsMariaDBGTIDs = 4
	return fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d, "+
		"@slave_uuid = '%[2]s', @replica_uuid = '%[2]s', @mariadb_slave_capability = %[3]d",
		heartbeatPeriod.Nanoseconds(), uuid.NewString(), understandsMariaDBGTIDs)
}

func (d *dump) request() []byte {
	var flags uint16
	if d.serverID == sideID {
		flags |= replication.BINLOG_DUMP_NON_BLOCK
	}
	if d.log.server.MariaDB {
		// Events there may lack an offset, so none can be left out if the sizes are to add up.
		flags |= replication.BINLOG_SEND_ANNOTATE_ROWS_EVENT
	}
	request := binary.LittleEndian.AppendUint32([]byte{mysql.COM_BINLOG_DUMP}, uint32(d.received))
	request = binary.LittleEndian.AppendUint16(request, flags)
	request = binary.LittleEndian.AppendUint32(request, d.serverID)
	return append(request, d.at.File...)
}

func (d *dump) close() {
	if d.conn != nil {
		d.conn.Close()
	}
	d.conn, d.held = nil, nil
}

// next gives the next event, valid until the next call. The caller must know that there is one.
func (d *dump) next(ctx context.Context) (rawEvent, error) {
	if event := d.held; event != nil {
		d.held = nil
		return event, nil
	}
	var idleSince time.Time
	for {
		event, err := d.read(ctx, silenceLimit)
		if err == nil && event == nil {
			err = d.idle(ctx, &idleSince)
		}
		if err != nil {
			return nil, d.failure(ctx, err)
		}
		if event != nil {
			return event, nil
		}
	}
}

// await reports whether the main dump has an event, or gets one within the limit.
func (d *dump) await(ctx context.Context, limit time.Duration) (bool, error) {
	for deadline := time.Now().Add(limit); d.held == nil; {
		left := max(time.Until(deadline), time.Millisecond)
		event, err := d.read(ctx, min(left, silenceLimit))
		switch {
		case errors.Is(err, source.ErrSilent) && d.conn != nil && d.unheard+left < silenceLimit:
			d.unheard += left
			return false, nil
		case err != nil:
			return false, d.failure(ctx, err)
		case event == nil && d.conn == nil:
			return false, retry.Pause(ctx, min(left, pollInterval))
		}
		d.held = event
	}
	return true, nil
}

// read gives the next event, or nil when the server says that it has none.
func (d *dump) read(ctx context.Context, silence time.Duration) (rawEvent, error) {
	for {
		packet, err := d.receive(ctx, silence)
		if err != nil || isIdle(packet) {
			return nil, err
		}
		if event, err := d.accept(packet[1:]); event != nil || err != nil {
			return event, err
		}
	}
}

// receive gives the next packet. When the server ends the dump it gives nil, and the next call dials again.
func (d *dump) receive(ctx context.Context, silence time.Duration) ([]byte, error) {
	isNew := d.conn == nil
	if isNew {
		if err := d.connect(ctx); err != nil {
			return nil, err
		}
	}
	packet, err := d.conn.ReadPacket(ctx, silence)
	if err != nil && isNew && d.conn.Closed() && source.ErrorCode(err) == 0 {
		return nil, fmt.Errorf("%w: %w", errHungUp, err)
	}
	if err != nil {
		if packet = d.standInForGTID(ctx, err); packet != nil {
			d.close()
			return packet, nil
		}
		return nil, err
	}
	if isNew {
		d.log.hasDumped.Store(true)
	}
	if d.unheard = 0; packet[0] == mysql.EOF_HEADER {
		d.close()
		return nil, nil
	}
	return packet, nil
}

func isIdle(packet []byte) bool {
	if len(packet) <= headerSize {
		return packet == nil
	}
	kind := rawEvent(packet[1:]).kind()
	return kind == replication.HEARTBEAT_EVENT || kind == replication.HEARTBEAT_LOG_EVENT_V2
}

// idle decides whether to go on when the server says that it has nothing to send. The first such word
// may be old. After that the log either is too short, or holds events that are not ready to be sent.
func (d *dump) idle(ctx context.Context, since *time.Time) error {
	if since.IsZero() {
		*since = time.Now()
	}
	waited := time.Since(*since)
	if waited < heartbeatPeriod/10 {
		return nil
	}
	end, err := d.log.End(ctx)
	switch {
	case err != nil:
		return err
	case end.Compare(d.at) <= 0:
		return fmt.Errorf("%w: it ends at %s, earlier than it did; run again", ErrMoved, end)
	case waited > withholdLimit:
		return fmt.Errorf("%w: the server has events up to %s and does not send them; run again", ErrMoved, end)
	}
	return retry.Pause(ctx, min(waited/4, heartbeatPeriod))
}

// accept checks an event and moves past it. It gives nil for one that the caller is not to see.
func (d *dump) accept(event rawEvent) (rawEvent, error) {
	if len(event) < headerSize || uint64(event.size()) != uint64(len(event)) {
		return nil, errMalformed
	}
	size, kind := uint64(len(event)), event.kind()
	switch {
	case kind == replication.FORMAT_DESCRIPTION_EVENT:
		// It is repeated to a dump that starts inside the file.
		if err := d.readFormat(event); err != nil || d.received != firstEvent {
			return nil, err
		}
	case kind == replication.MARIADB_START_ENCRYPTION_EVENT:
		// So is this, by some versions. The offset of the next event accounts for it.
		return nil, nil
	case kind == replication.ROTATE_EVENT && event.flags()&replication.LOG_EVENT_ARTIFICIAL_F != 0:
		return nil, d.enterFile(event)
	case d.checksums:
		if !hasChecksum(event) {
			return nil, errChecksum
		}
		event = event[:len(event)-checksumSize]
	}
	start := d.received
	d.received += size
	if end := event.end(); end != 0 && end != uint32(d.received) {
		gap := end - uint32(d.received) // what the server left out
		if gap > math.MaxInt32 {
			return nil, fmt.Errorf("%w: it claims to end at byte %d, before it does", errMalformed, end)
		}
		d.received += uint64(gap)
	}
	if d.received <= d.at.Pos {
		return nil, nil
	}
	d.start, d.at.Pos = start, d.received
	return event, nil
}

// readFormat does not test the event's own checksum, since servers alter the event after they have computed it.
func (d *dump) readFormat(event rawEvent) error {
	if len(event) < headerSize+formatSize {
		return errMalformed
	}
	if d.created != 0 && d.created != event.seconds() {
		return fmt.Errorf("%w: the file is not the one that it was; run again", ErrMoved)
	}
	d.created = event.seconds()
	d.checksums = event[len(event)-checksumSize-1] == byte(replication.BINLOG_CHECKSUM_ALG_CRC32)
	return nil
}

func hasChecksum(event rawEvent) bool {
	covered := len(event) - checksumSize
	return covered >= headerSize && crc32.ChecksumIEEE(event[:covered]) == binary.LittleEndian.Uint32(event[covered:])
}

// enterFile follows the event that announces each file. A file that ended in a crash has no other sign of its end.
func (d *dump) enterFile(event rawEvent) error {
	// This event comes before the one that says whether there are checksums.
	if hasChecksum(event) {
		event = event[:len(event)-checksumSize]
	}
	f := fields{rest: event.body()}
	f.take(8)
	if f.short || string(f.rest) == d.at.File {
		return f.err()
	}
	if d.received < d.at.Pos {
		return fmt.Errorf("%w: the file ends at byte %d; run again", ErrMoved, d.received)
	}
	start, err := d.log.order.offset(string(f.rest), firstEvent)
	if err == nil {
		d.at, d.received, d.created = start, firstEvent, 0
	}
	return err
}

// failure says where an error happened, and drops the connection unless the caller merely gave up.
func (d *dump) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	d.close()
	d.log.forget()
	if source.ErrorCode(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG {
		err = fmt.Errorf("%w: %w", ErrMoved, err)
	}
	return withRemedy(fmt.Errorf("read the binary log at %s: %w", d.at, err))
}
