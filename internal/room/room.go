// Package room sizes the buffers that hold a value of many megabytes. Left to append and to the garbage collector's own
// pace, each copy of such a value would take several times its size.
package room

import (
	"runtime/debug"
	"slices"
)

const (
	// Large is the size from which a value's buffer is worth making in one step.
	Large = 1 << 20
	// Huge is the size from which a buffer is given back once it has been used.
	Huge = 32 << 20
)

// Make gives a buffer of so many bytes. Before it makes a huge one, or that for the first frame of a huge packet, it hands unused
// memory back, so that the two do not add up.
func Make(size int) []byte {
	if size >= Huge/2 {
		debug.FreeOSMemory()
	}
	return make([]byte, size)
}

// Grow makes room for so many more bytes, and if they are many, for no more.
func Grow(buffer []byte, more int) []byte {
	if more < Large || more <= cap(buffer)-len(buffer) {
		return slices.Grow(buffer, more)
	}
	grown := Make(len(buffer) + more)
	return grown[:copy(grown, buffer)]
}

// Emptied gives a buffer for reuse, or nil if it is huge.
func Emptied(buffer []byte) []byte {
	if cap(buffer) >= Huge {
		return nil
	}
	return buffer[:0]
}
