// Package packed reads the server's binary forms of numbers, dates and times.
package packed

// BigEndian reads an unsigned number of up to eight bytes.
func BigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// LittleEndian reads an unsigned number of up to eight bytes.
func LittleEndian(data []byte) (n uint64) {
	for i := len(data) - 1; i >= 0; i-- {
		n = n<<8 | uint64(data[i])
	}
	return n
}

var powersOfTen = [...]uint32{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// pairs holds the two digits of each number below 100, the first one lowest. It has a place for every byte, to spare a bounds check.
var pairs = func() (table [256]uint16) {
	for n := range table {
		table[n] = uint16('0'+n/10%10) | uint16('0'+n%10)<<8
	}
	return table
}()

// pairAt gives a number's two digits as the bytes of a word from that place on. A word is stored more quickly than its bytes.
func pairAt(place int, n uint8) uint64 { return uint64(pairs[n]) << (8 * place) }

// appendPadded appends the last digits of n, with leading zeros.
func appendPadded(dst []byte, n uint32, digits int) []byte {
	start := len(dst)
	dst = append(dst, "000000000"...)[:start+digits]
	for i := len(dst) - 1; n > 0 && i >= start; i-- {
		dst[i] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}
