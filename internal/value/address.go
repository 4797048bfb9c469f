package value

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
)

// address is MariaDB's UUID, INET4 and INET6. The log holds their bytes, and SELECT gives their text.
type address struct {
	subject
	size   int
	format func(dst, data []byte) []byte
	parse  func(text string) ([]byte, bool)
}

func newAddress(s subject) address {
	switch s.column.Type {
	case "uuid":
		return address{s, 16, AppendUUID, parseUUID}
	case "inet4":
		return address{s, 4, appendInet4, parseInet4}
	}
	return address{s, 16, appendInet6, parseInet6}
}

func (address) schema() Property { return Property{Type: nullable("string")} }

func (k address) fromSelect(field table.Field) (Codec, bool) {
	write := func(dst, cell []byte) ([]byte, error) {
		for _, b := range cell {
			if b-'-' > ':'-'-' && b-'a' > 'f'-'a' {
				return dst, k.misfit()
			}
		}
		return append(dst, cell...), nil
	}
	return Codec{JSON: quoted(write), Token: write}, isString(field.Type)
}

func (k address) fromLog(stored table.Stored) (Codec, bool) {
	write := func(dst, cell []byte) ([]byte, error) { return k.format(dst, cell), nil }
	return Codec{JSON: quoted(write), Token: write}.after(k.padding(k.size)),
		stored.Type == mysql.MYSQL_TYPE_STRING && stored.Length == k.size
}

func (k address) literal(token string) (string, bool) {
	token, ok := k.tokenOf(input{text: token})
	return "'" + token + "'", ok
}

func (k address) tokenOf(in input) (string, bool) {
	data, ok := k.parse(in.text)
	if !ok {
		return "", false
	}
	return string(k.format(nil, data)), true
}

// AppendUUID appends the usual text of 16 bytes.
func AppendUUID(dst, data []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, data = append(hex.AppendEncode(dst, data[:size]), '-'), data[size:]
	}
	return hex.AppendEncode(dst, data)
}

func parseUUID(text string) ([]byte, bool) {
	data, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	return data, err == nil && len(data) == 16
}

func appendInet4(dst, data []byte) []byte { return netip.AddrFrom4([4]byte(data)).AppendTo(dst) }

func parseInet4(text string) ([]byte, bool) {
	ip, err := netip.ParseAddr(text)
	return ip.AsSlice(), err == nil && ip.Is4()
}

// appendInet6 follows MariaDB, which departs from netip: "::" may stand for a single zero, and an address
// that is zero but for its last four bytes ends in dots.
func appendInet6(dst, data []byte) []byte {
	var words [8]uint16
	gapStart, gapLength, run := -1, 0, 0
	for i := range words {
		if words[i] = binary.BigEndian.Uint16(data[2*i:]); words[i] != 0 {
			run = 0
		} else if run++; run > gapLength {
			gapStart, gapLength = i+1-run, run
		}
	}
	switch {
	case gapStart == 0 && gapLength == 6:
		return appendInet4(append(dst, "::"...), data[12:])
	case gapStart == 0 && gapLength == 5 && words[5] == 0xFFFF:
		return appendInet4(append(dst, "::ffff:"...), data[12:])
	}
	for i := 0; i < len(words); i++ {
		if i == gapStart {
			dst, i = append(dst, "::"...), i+gapLength-1
			continue
		}
		if i > 0 && i != gapStart+gapLength {
			dst = append(dst, ':')
		}
		dst = strconv.AppendUint(dst, uint64(words[i]), 16)
	}
	return dst
}

func parseInet6(text string) ([]byte, bool) {
	ip, err := netip.ParseAddr(text)
	return ip.AsSlice(), err == nil && ip.Is6() && ip.Zone() == ""
}
