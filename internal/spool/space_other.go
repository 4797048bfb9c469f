//go:build !linux && !darwin

package spool

import "os"

func freeSpace(*os.File) (bytes int64, isKnown bool) { return 0, false }
