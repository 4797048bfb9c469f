package binlog

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"tap-mysql/internal/position"
)

// fileOrder tells each file's series. A server that is restarted under another log_bin name adds the new files
// to the same list and numbers them afresh, so only that list gives their order.
type fileOrder struct {
	// opened is the file that was being written when the log was opened. Its series is 0.
	opened string

	mu    sync.Mutex
	older map[string]int
}

func baseName(file string) string { return file[:strings.LastIndexByte(file, '.')+1] }

// precedes reports whether the names alone put one file before the other.
func precedes(a, b position.Offset) bool {
	return baseName(a.File) == baseName(b.File) && a.FileNumber() < b.FileNumber()
}

func renamed(file string) error {
	return fmt.Errorf("%w: the server has been restarted with another name for its log, as in %s; run again", ErrMoved, file)
}

// learn fills in the series of the server's list. It counts from the end, so that a purge changes none.
func (o *fileOrder) learn(files fileList) error {
	older := map[string]int{}
	for i := range slices.Backward(files[:len(files)-1]) {
		if files[i].Series = files[i+1].Series; !precedes(files[i], files[i+1]) {
			files[i].Series--
		}
		if files[i].Series != 0 {
			older[files[i].File] = files[i].Series
		}
	}
	if last := files.end().File; older[o.opened] != 0 || baseName(last) != baseName(o.opened) {
		return renamed(last)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.older = older
	return nil
}

// offset places a file that the server names. One of an earlier series must have been learnt.
func (o *fileOrder) offset(file string, pos uint64) (position.Offset, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	series, isOlder := o.older[file]
	if !isOlder && baseName(file) != baseName(o.opened) {
		return position.Offset{}, renamed(file)
	}
	return position.Offset{File: file, Pos: pos, Series: series}, nil
}

// reset forgets the earlier series, whose names a log that starts again may take.
func (o *fileOrder) reset() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.older = nil
}
