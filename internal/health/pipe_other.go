//go:build !linux

package health

import "os"

func unread(*os.File) int64 { return 0 }
