package binlog

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"tap-mysql/internal/source"
)

// standInForGTID lets a dump go on after GTIDs were turned on or off. MySQL then ends a dump at the GTID event
// of each transaction of the other kind, though it sends the rest to a dump that starts after that event. If
// that is why the dump failed, this gives a packet with an anonymous GTID event in its place, else nil.
func (d *dump) standInForGTID(ctx context.Context, failure error) []byte {
	if d.log.server.MariaDB || source.ErrorCode(failure) != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG {
		return nil
	}
	mode, err := d.log.queryRow(ctx, "SELECT @@GLOBAL.gtid_mode")
	if err != nil {
		return nil
	}
	refused := map[string]string{"ON": "Anonymous_Gtid", "OFF": "Gtid"}[mode.Text(0)]
	events, err := d.log.listEvents(ctx, d.at, 1)
	if err != nil || refused == "" || len(events) == 0 || !strings.HasPrefix(events[0].kind, refused) {
		return nil
	}
	if d.standIns++; d.standIns == manyStandIns {
		slog.Warn(fmt.Sprintf("the transactions from %s on were logged before gtid_mode became %s, and each needs a connection "+
			"of its own: to read them at full speed, set gtid_mode to %[2]s_PERMISSIVE until the tap has caught up", d.at, mode.Text(0)))
	}
	return anonymousGTIDPacket(events[0].end, d.checksums)
}

const manyStandIns = 100

func anonymousGTIDPacket(end uint32, checksum bool) []byte {
	const flagsUUIDAndNumber = 25
	size := uint32(headerSize + flagsUUIDAndNumber)
	packet := make([]byte, 1+size)
	event := packet[1:]
	if checksum {
		size += checksumSize
	}
	event[4] = byte(replication.ANONYMOUS_GTID_EVENT)
	binary.LittleEndian.PutUint32(event[9:], size)
	binary.LittleEndian.PutUint32(event[13:], end)
	if checksum {
		return binary.LittleEndian.AppendUint32(packet, crc32.ChecksumIEEE(event))
	}
	return packet
}
