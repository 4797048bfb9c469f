package value

import (
	"bytes"
	"compress/flate"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
	"tap-mysql/internal/value/packed"
)

// A value of one of MariaDB's COMPRESSED columns, unless it is empty, starts with a byte that is 0 if the rest
// is plain. Otherwise the byte has these parts, and the plain length and the compressed data follow.
const (
	methodBits     = 0xF0
	methodZlib     = 0x80
	noWrapperBit   = 0x08
	lengthSizeBits = 0x07

	zlibHeaderSize = 2
)

// uncompressed gives what the log would say of a column if it were not COMPRESSED.
func uncompressed(stored table.Stored) (plain table.Stored, compressed bool) {
	switch stored.Type {
	case table.TypeBlobCompressed:
		return table.Stored{Type: mysql.MYSQL_TYPE_BLOB, Length: stored.Length}, true
	case table.TypeVarcharCompressed:
		return table.Stored{Type: mysql.MYSQL_TYPE_VARCHAR, Length: stored.Length - 1}, true
	}
	return stored, false
}

// inflating gives a codec for compressed cells, from one for plain cells.
func (s *subject) inflating(plain Codec) Codec {
	var z inflater
	return plain.after(func(cell []byte) ([]byte, error) {
		data, ok := z.inflate(cell)
		if !ok {
			return nil, s.misfit()
		}
		return data, nil
	})
}

type inflater struct {
	source bytes.Reader
	reader io.ReadCloser
	buffer []byte
}

func (z *inflater) inflate(cell []byte) ([]byte, bool) {
	if len(cell) == 0 {
		return cell, true
	}
	header, rest := cell[0], cell[1:]
	if header&methodBits == 0 {
		return rest, true
	}
	lengthSize := int(header & lengthSizeBits)
	start := lengthSize
	if header&noWrapperBit == 0 {
		start += zlibHeaderSize
	}
	if header&methodBits != methodZlib || lengthSize > 4 || len(rest) < start {
		return nil, false
	}
	return z.read(rest[start:], int64(packed.BigEndian(rest[:lengthSize])))
}

// read lets the buffer grow with the data, and so takes no stated length on trust.
func (z *inflater) read(deflated []byte, length int64) ([]byte, bool) {
	z.source.Reset(deflated)
	if resetter, ok := z.reader.(flate.Resetter); !ok || resetter.Reset(&z.source, nil) != nil {
		z.reader = flate.NewReader(&z.source)
	}
	out := bytes.NewBuffer(z.buffer)
	n, err := out.ReadFrom(io.LimitReader(z.reader, length+1))
	z.buffer = Reusable(out.Bytes())
	return out.Bytes(), err == nil && n == length
}
