// Package filelock locks an open file against other processes. The lock ends when the last descriptor is closed.
package filelock

import (
	"context"
	"os"
	"time"

	"tap-mysql/internal/retry"
)

// patience covers a killed run whose processes take a moment to go.
const patience = 2 * time.Second

// Lock reports false if another process keeps a lock that is in the way. Shared locks are not in each other's way.
func Lock(ctx context.Context, file *os.File, isShared bool) (isOurs bool, err error) {
	for deadline := time.Now().Add(patience); ; {
		if isOurs, err = TryLock(file, isShared); isOurs || err != nil || time.Now().After(deadline) {
			return isOurs, err
		}
		if err := retry.Pause(ctx, patience/40); err != nil {
			return false, err
		}
	}
}
