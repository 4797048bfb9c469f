package packed

import "tap-mysql/internal/value/jsontext"

// A DECIMAL is stored in groups of nine digits, counted outwards from the point.
const groupDigits = 9

var groupBytes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalBytes(digits int) int { return digits/groupDigits*4 + groupBytes[digits%groupDigits] }

// AppendDecimal appends a stored DECIMAL(precision, scale) as a number with scale digits after the point.
// Zero has no sign. It reports false if data is not such a value.
func AppendDecimal(dst, data []byte, precision, scale int) ([]byte, bool) {
	whole := precision - scale
	if precision < 1 || scale < 0 || whole < 0 || len(data) != decimalBytes(whole)+decimalBytes(scale) {
		return dst, false
	}
	start := len(dst)
	groups := decimalGroups{data: data, signBit: 0x80}
	if data[0]&0x80 == 0 {
		groups.invert = 0xFF
		dst = append(dst, '-')
	}
	for whole > 0 {
		digits := (whole-1)%groupDigits + 1
		whole -= digits
		if started := groups.nonZero; started {
			dst = appendPadded(dst, groups.next(digits), digits)
		} else if group := groups.next(digits); group > 0 {
			dst = jsontext.AppendUint(dst, uint64(group))
		}
	}
	if !groups.nonZero {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for ; scale > 0; scale -= groupDigits {
		digits := min(scale, groupDigits)
		dst = appendPadded(dst, groups.next(digits), digits)
	}
	if groups.invert != 0 && !groups.nonZero {
		dst = append(dst[:start], dst[start+1:]...)
	}
	return dst, !groups.overflow
}

// decimalGroups undoes what makes stored decimals sort as bytes: the first bit is flipped, and so is every
// bit of a negative number.
type decimalGroups struct {
	data              []byte
	invert, signBit   byte
	nonZero, overflow bool
}

func (g *decimalGroups) next(digits int) (group uint32) {
	size := groupBytes[digits]
	for _, b := range g.data[:size] {
		group = group<<8 | uint32(b^g.invert^g.signBit)
		g.signBit = 0
	}
	g.data = g.data[size:]
	g.nonZero = g.nonZero || group > 0
	g.overflow = g.overflow || group >= powersOfTen[digits]
	return group
}
