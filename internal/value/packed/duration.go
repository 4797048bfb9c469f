package packed

import (
	"encoding/binary"
	"strconv"
	"time"
)

// MaxDuration is the longest TIME, which MariaDB allows. MySQL stops at the last whole second.
const MaxDuration = 839*time.Hour - time.Microsecond

// AppendDuration appends -838:59:59, with six more digits if there is a fraction or if always is set.
func AppendDuration(dst []byte, d time.Duration, always bool) []byte {
	if d < 0 {
		dst, d = append(dst, '-'), -d
	}
	if d < 10*time.Hour {
		dst = append(dst, '0')
	}
	dst = strconv.AppendInt(dst, int64(d/time.Hour), 10)
	dst = binary.LittleEndian.AppendUint16(append(dst, ':'), pairs[d/time.Minute%60])
	dst = binary.LittleEndian.AppendUint16(append(dst, ':'), pairs[d/time.Second%60])
	if micro := uint32(d % time.Second / time.Microsecond); always || micro != 0 {
		dst = AppendFraction(dst, micro)
	}
	return dst
}

// Duration puts the parts of a TIME together, and reports whether each is in range.
func Duration(negative bool, hours, minutes, seconds, micro uint64) (time.Duration, bool) {
	d := time.Duration(((hours*60+minutes)*60+seconds)*1e6+micro) * time.Microsecond
	if negative {
		d = -d
	}
	return d, hours <= uint64(MaxDuration/time.Hour) && minutes < 60 && seconds < 60 && micro < 1e6
}

// WireDuration reads a TIME of the binary protocol, which leaves out trailing zeros.
func WireDuration(data []byte) (time.Duration, bool) {
	if len(data) != 8 && len(data) != 12 {
		return 0, len(data) == 0
	}
	hours := uint64(binary.LittleEndian.Uint32(data[1:]))*24 + uint64(data[5])
	return Duration(data[0] != 0, hours, uint64(data[6]), uint64(data[7]), LittleEndian(data[8:]))
}

// StoredDuration reads a TIME of the log, in the format of MySQL 5.6 and later: one signed number, fraction
// and all, raised by half its range.
func StoredDuration(data []byte) (time.Duration, bool) {
	if len(data) < 3 || len(data) > 6 {
		return 0, false
	}
	return splitDuration(int64(BigEndian(data))-1<<(8*len(data)-1), len(data)-3)
}

// JSONDuration reads the number that stands for a TIME in binary JSON.
func JSONDuration(n int64) (time.Duration, bool) { return splitDuration(n, 3) }

func splitDuration(n int64, fractionBytes int) (time.Duration, bool) {
	size := uint64(max(n, -n))
	whole, part := size>>(8*fractionBytes), size&(1<<(8*fractionBytes)-1)
	return Duration(n < 0, whole>>12, whole>>6&63, whole&63, part*uint64(fractionUnits[fractionBytes]))
}
