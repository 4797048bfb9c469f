package cloud

import "testing"

// SendLargeFilesInParts spares a test the gigabyte that it would otherwise need.
func SendLargeFilesInParts(t *testing.T) {
	usual := largestWhole
	largestWhole = 1 << 20
	t.Cleanup(func() { largestWhole = usual })
}
