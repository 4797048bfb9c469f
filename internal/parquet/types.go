// Package parquet writes and reads Parquet files of the rows of package typed.
package parquet

import (
	pq "github.com/parquet-go/parquet-go"

	"tap-mysql/internal/typed"
)

// storage is how a type's values lie in a file.
type storage int

const (
	inBit storage = iota
	in32Bits
	in64Bits
	inFloat
	inDouble
	in16Bytes
	inBytes
)

// stored gives a nil node for a type that this release does not know.
func stored(t typed.Type) (pq.Node, storage) {
	switch t.Kind {
	case typed.Boolean:
		return pq.Leaf(pq.BooleanType), inBit
	case typed.Int32:
		return pq.Int(32), in32Bits
	case typed.Int64:
		return pq.Int(64), in64Bits
	case typed.Uint64:
		return pq.Uint(64), in64Bits
	case typed.Float:
		return pq.Leaf(pq.FloatType), inFloat
	case typed.Double:
		return pq.Leaf(pq.DoubleType), inDouble
	case typed.Decimal:
		return storedDecimal(t)
	case typed.Date:
		return pq.Date(), in32Bits
	case typed.Datetime, typed.Timestamp:
		return pq.TimestampAdjusted(pq.Microsecond, t.Kind == typed.Timestamp), in64Bits
	case typed.Text, typed.Digits:
		return pq.String(), inBytes
	case typed.JSON:
		return pq.JSON(), inBytes
	case typed.Bytes:
		return pq.Leaf(pq.ByteArrayType), inBytes
	}
	return nil, inBytes
}

func storedDecimal(t typed.Type) (pq.Node, storage) {
	switch {
	case t.Scale < 0 || t.Precision < max(t.Scale, 1) || t.Precision > typed.MostDigits:
		return nil, inBytes
	case t.Precision <= len("999999999"):
		return pq.Decimal(t.Scale, t.Precision, pq.Int32Type), in32Bits
	case t.Precision <= typed.ShortDigits:
		return pq.Decimal(t.Scale, t.Precision, pq.Int64Type), in64Bits
	}
	return pq.Decimal(t.Scale, t.Precision, pq.FixedLenByteArrayType(16)), in16Bytes
}
