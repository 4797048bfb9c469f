package jsontext

import (
	"math"
	"strconv"
)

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
