// Package geojson turns the server's spatial values into GeoJSON.
package geojson

import (
	"encoding/binary"
	"math"
	"strconv"

	"tap-mysql/internal/value/jsontext"
)

// The kinds of shape, as well-known binary (WKB) numbers them.
const (
	point = iota + 1
	lineString
	polygon
	multiPoint
	multiLineString
	multiPolygon
	collection
)

var names = [...]string{
	point: "Point", lineString: "LineString", polygon: "Polygon", multiPoint: "MultiPoint",
	multiLineString: "MultiLineString", multiPolygon: "MultiPolygon", collection: "GeometryCollection",
}

// maxDepth bounds collections within collections.
const maxDepth = 1000

// Append appends a stored geometry: its SRID, then WKB. The server stores longitude first, as GeoJSON wants
// it. If the value is damaged, ok is false and nothing is appended.
func Append(dst, data []byte) (out []byte, ok bool) {
	r := reader{data: data}
	srid := r.uint32()
	out = r.members(append(dst, '{'), 0)
	if r.damaged || len(r.data) > 0 {
		return dst, false
	}
	if srid != 0 {
		out = append(out, `,"crs":{"type":"name","properties":{"name":"EPSG:`...)
		out = append(strconv.AppendUint(out, uint64(srid), 10), `"}}`...)
	}
	return append(out, '}'), true
}

// reader gives zeros once the value is found damaged, which ends every loop.
type reader struct {
	data               []byte
	bigEndian, damaged bool
}

func (r *reader) number(size int) (n uint64) {
	if r.damaged = r.damaged || len(r.data) < size; r.damaged {
		return 0
	}
	var word [8]byte
	if r.bigEndian {
		copy(word[8-size:], r.data[:size])
		n = binary.BigEndian.Uint64(word[:])
	} else {
		copy(word[:], r.data[:size])
		n = binary.LittleEndian.Uint64(word[:])
	}
	r.data = r.data[size:]
	return n
}

func (r *reader) uint32() uint32 { return uint32(r.number(4)) }

// header reads a shape's byte order and kind.
func (r *reader) header() uint32 {
	order := r.number(1)
	r.bigEndian = order == 0
	kind := r.uint32()
	if order > 1 || kind < point || kind > collection {
		r.damaged = true
		return point
	}
	return kind
}

// members appends what stands between a geometry's braces.
func (r *reader) members(dst []byte, depth int) []byte {
	kind := r.header()
	dst = append(append(dst, `"type":"`...), names[kind]...)
	if kind != collection {
		return r.coordinates(append(dst, `","coordinates":`...), kind)
	}
	r.damaged = r.damaged || depth >= maxDepth
	return r.list(append(dst, `","geometries":`...), func(dst []byte) []byte {
		return append(r.members(append(dst, '{'), depth+1), '}')
	})
}

func (r *reader) coordinates(dst []byte, kind uint32) []byte {
	switch kind {
	case point:
		return r.position(dst)
	case lineString, polygon:
		return r.list(dst, func(dst []byte) []byte { return r.coordinates(dst, kind-1) })
	}
	part := kind - multiPoint + point
	return r.list(dst, func(dst []byte) []byte {
		if r.header() != part {
			r.damaged = true
		}
		return r.coordinates(dst, part)
	})
}

func (r *reader) list(dst []byte, item func(dst []byte) []byte) []byte {
	dst = append(dst, '[')
	for i, count := uint32(0), r.uint32(); i < count && !r.damaged; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = item(dst)
	}
	return append(dst, ']')
}

func (r *reader) position(dst []byte) []byte {
	x, y := math.Float64frombits(r.number(8)), math.Float64frombits(r.number(8))
	if math.IsNaN(x) && math.IsNaN(y) { // WKB's way to write an empty point
		return append(dst, "[]"...)
	}
	dst = jsontext.AppendFloatOrNull(append(dst, '['), x, 64)
	return append(jsontext.AppendFloatOrNull(append(dst, ','), y, 64), ']')
}
