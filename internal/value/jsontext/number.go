package jsontext

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

const eightZeros = 0x3030303030303030

// AppendUint is strconv.AppendUint in base 10, eight digits at a time.
func AppendUint(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return binary.LittleEndian.AppendUint64(AppendUint(dst, n/1e8), eightDigits(n%1e8)|eightZeros)
	}
	digits := eightDigits(n)
	leadingZeros := bits.TrailingZeros64(digits|1<<56) / 8
	dst = binary.LittleEndian.AppendUint64(dst, (digits|eightZeros)>>(8*leadingZeros&63))
	return dst[:len(dst)-leadingZeros]
}

// eightDigits puts each digit of a number below 1e8 in a byte, the first one lowest. It halves the number
// three times, dividing all of the parts at once by a multiplication and a shift.
func eightDigits(n uint64) uint64 {
	fours := n/10000 | n%10000<<32
	high := fours * 10486 >> 20 & 0x0000007F0000007F
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000F000F000F000F
	return high | (twos-10*high)<<8
}

// IsFinite reports whether JSON has a way to write f.
func IsFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// AppendFloat appends the fewest digits that read back as the same finite number of so many bits. Like
// JavaScript, it uses an exponent below 1e-6 and from 1e21.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	small, large := 1e-6, 1e21
	if bits == 32 {
		small, large = float64(float32(small)), float64(float32(large))
	}
	if size := math.Abs(f); size == 0 || size >= small && size < large {
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, bits)
	if n := len(dst); dst[n-4] == 'e' && dst[n-2] == '0' {
		return append(dst[:n-2], dst[n-1])
	}
	return dst
}

// AppendFloatOrNull is AppendFloat, with null for an infinity or a NaN.
func AppendFloatOrNull(dst []byte, f float64, bits int) []byte {
	if !IsFinite(f) {
		return append(dst, "null"...)
	}
	return AppendFloat(dst, f, bits)
}
