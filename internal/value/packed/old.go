package packed

import (
	"encoding/binary"
	"time"
)

// The formats in this file are those of tables made before MySQL 5.6, or by MariaDB with
// mysql56_temporal_format off. Only MariaDB's have a scale, from 1 to 6, and then another layout.

// OldDatetime reads a DATETIME of the log.
func OldDatetime(data []byte, scale int) (d Datetime, ok bool) {
	if len(data) != [...]int{8, 6, 6, 7, 7, 7, 8}[scale] {
		return d, false
	}
	n, radixes := LittleEndian(data), [...]uint64{100, 100, 100, 100, 100}
	if scale > 0 {
		n, radixes = BigEndian(data)*oldUnit(scale), [...]uint64{60, 60, 24, 32, 13}
		d.Micro, n = uint32(n%1e6), n/1e6
	}
	for i, part := range [...]*uint8{&d.Second, &d.Minute, &d.Hour, &d.Day, &d.Month} {
		*part, n = uint8(n%radixes[i]), n/radixes[i]
	}
	d.Year = uint16(n)
	return d, n <= 9999
}

// OldTimestamp reads a TIMESTAMP of the log, as UTC.
func OldTimestamp(data []byte, scale int) (d Datetime, ok bool) {
	if len(data) != 4+(scale+1)/2 {
		return d, false
	}
	if scale == 0 {
		return fromUnix(binary.LittleEndian.Uint32(data), 0), true
	}
	return fromUnix(binary.BigEndian.Uint32(data), uint32(BigEndian(data[4:])*oldUnit(scale))), true
}

// OldDuration reads a TIME of the log.
func OldDuration(data []byte, scale int) (time.Duration, bool) {
	if len(data) != [...]int{3, 4, 4, 5, 5, 5, 6}[scale] {
		return 0, false
	}
	if scale == 0 {
		n := int64(LittleEndian(data)) << 40 >> 40
		size := uint64(max(n, -n))
		return Duration(n < 0, size/10000, size/100%100, size%100, 0)
	}
	d := time.Duration(BigEndian(data)*oldUnit(scale)-1)*time.Microsecond - MaxDuration
	return d, d.Abs() <= MaxDuration
}

func oldUnit(scale int) uint64 { return uint64(powersOfTen[6-scale]) }
