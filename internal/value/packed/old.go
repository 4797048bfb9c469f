package packed

import (
	"encoding/binary"
	"time"
)

// The formats in this file are those of tables made before MySQL 5.6, or by MariaDB with
// mysql56_temporal_format off. They have no fraction.

// OldDatetime reads a DATETIME of the log, which is the number YYYYMMDDhhmmss.
func OldDatetime(data []byte) (d Datetime, ok bool) {
	n := LittleEndian(data)
	for _, part := range [...]*uint8{&d.Second, &d.Minute, &d.Hour, &d.Day, &d.Month} {
		*part, n = uint8(n%100), n/100
	}
	d.Year = uint16(n)
	return d, len(data) == 8 && n <= 9999
}

// OldTimestamp reads a TIMESTAMP of the log, as UTC.
func OldTimestamp(data []byte) (d Datetime, ok bool) {
	if len(data) != 4 {
		return d, false
	}
	return fromUnix(binary.LittleEndian.Uint32(data), 0), true
}

// OldDuration reads a TIME of the log, which is the signed number hhhmmss.
func OldDuration(data []byte) (time.Duration, bool) {
	if len(data) != 3 {
		return 0, false
	}
	n := int64(LittleEndian(data)) << 40 >> 40
	size := uint64(max(n, -n))
	return Duration(n < 0, size/10000, size/100%100, size%100, 0)
}
