package cascade

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"tap-mysql/internal/baseline"
	"tap-mysql/internal/cascade/index"
	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/value"
)

// The index knows a foreign key's value only by a hash, which is the same for values that the server takes for equal. For
// text that is a hash of the server's own sort key, so that 'a' finds 'A' under every collation that would.

// field is a column, as far as the index depends on it.
type field struct {
	Name string `json:"name"`
	// Class is equal for columns in which equal values have one hash.
	Class string `json:"class"`
}

const textClass = "text "

func fieldOf(column *table.Column) field {
	f := field{Name: strings.ToLower(column.Name), Class: column.Type}
	switch {
	case column.IsInteger():
		f.Class = "integer"
	case column.IsText():
		f.Class = textClass + column.Collation
	case column.Type == "binary" || column.Type == "varbinary":
		f.Class = "bytes"
	case column.Scale > 0:
		f.Class += fmt.Sprint(" ", column.Scale)
	}
	return f
}

// fieldsOf gives nil if a column is missing.
func fieldsOf(definition *table.Definition, names []string) (fields []field) {
	for _, name := range names {
		column := definition.Column(name)
		if column == nil || column.Type == "" {
			return nil
		}
		fields = append(fields, fieldOf(column))
	}
	return fields
}

func haveSameClasses(a, b []field) bool {
	return len(a) > 0 && slices.EqualFunc(a, b, func(x, y field) bool { return x.Class == y.Class })
}

// The hashes that no value has.
const (
	nullHash index.Hash = iota
	unknownHash
)

// datum is one value.
type datum struct {
	// token is nil for NULL, and for a value that is not known.
	token []byte
	// column is set for text whose hash has yet to be found.
	column *table.Column
	hash   index.Hash
}

// hasher hashes values.
type hasher struct {
	// salt keeps a reader of the index from trying out values, if it is secret.
	salt []byte
}

func (h hasher) hash(token []byte) index.Hash {
	if token == nil {
		return nullHash
	}
	var room [128]byte
	sum := sha256.Sum256(append(append(room[:0], h.salt...), token...))
	return max(readHash(sum[:]), unknownHash+1)
}

// datumOf leaves text for weigh.
func (h hasher) datumOf(column *table.Column, token []byte) datum {
	if token != nil && column.IsText() {
		return datum{token: token, column: column}
	}
	return datum{token: token, hash: h.hash(token)}
}

// weigh has the server give the sort keys of the text among some values, and hashes them.
func (h hasher) weigh(ctx context.Context, from *baseline.Source, data []*datum) error {
	const atOnce = 200
	asking := map[string][]*datum{}
	var expressions []string
	for _, d := range data {
		if d.column == nil {
			continue
		}
		literal, err := value.Literal(d.column, string(d.token))
		if err != nil {
			return fmt.Errorf("a value of column %s cannot be indexed", d.column.Name) // The error would quote it.
		}
		expression := sortKey(literal+" COLLATE "+table.Quote(d.column.Collation), d.column, from.Server())
		if asking[expression] == nil {
			expressions = append(expressions, expression)
		}
		asking[expression] = append(asking[expression], d)
	}
	for some := range slices.Chunk(expressions, atOnce) {
		answer, err := from.Pool().Query(ctx, "SELECT "+strings.Join(some, " AS w, ")+" AS w")
		if err != nil {
			return fmt.Errorf("asking how the values of foreign keys compare: %w", source.WithoutValues(err))
		}
		for i, expression := range some {
			hash := h.hash(fmt.Appendf(nil, "0x%X", answer[0].Text(i))) // as a SELECT's token of those bytes
			for _, d := range asking[expression] {
				d.column, d.hash = nil, hash
			}
		}
	}
	return nil
}

// sortKey gives an expression that is equal for equal text. It may be so for other text too, which only costs a read.
func sortKey(text string, column *table.Column, server source.Server) string {
	// Further levels would follow the weights of trailing spaces. MySQL 8 has them only where such spaces count.
	level := " LEVEL 1"
	if !server.MariaDB && server.Major >= 8 {
		level = ""
	}
	if !strings.Contains(column.Collation, "_0900_") {
		text = "RTRIM(" + text + ")"
	}
	space := "CONVERT(' ' USING " + table.Quote(column.Charset) + ") COLLATE " + table.Quote(column.Collation)
	// Thai's collations also pass over a trailing NUL.
	return "TRIM(TRAILING X'00' FROM TRIM(TRAILING WEIGHT_STRING(" + space + level + ") FROM WEIGHT_STRING(" + text + level + ")))"
}

// combine gives the hash under which a lane files some values. With none, it is that for values which are not known.
func combine(lane int, hashes ...index.Hash) index.Hash {
	const odd = 0x9e3779b97f4a7c15
	mixed := uint64(lane+1) * odd
	for _, hash := range hashes {
		mixed = (mixed ^ mixed>>29 ^ uint64(hash)) * odd
	}
	return index.Hash(mixed >> (64 - 8*index.HashBytes))
}

func appendHash(dst []byte, hash index.Hash) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, uint16(hash>>32)), uint32(hash))
}

func readHash(from []byte) index.Hash {
	return index.Hash(binary.BigEndian.Uint16(from))<<32 | index.Hash(binary.BigEndian.Uint32(from[2:]))
}

func readHashes(from []byte, count int) []index.Hash {
	hashes := make([]index.Hash, count)
	for i := range hashes {
		hashes[i] = readHash(from[i*index.HashBytes:])
	}
	return hashes
}
