package source

import (
	"context"
	"errors"
	"time"
)

// ErrHeldUp says that a quick query got no answer, most likely because its table is locked.
var ErrHeldUp = errors.New("the table is locked or slow to answer")

// Briefly gives ErrHeldUp if ask takes more than a few seconds. The connection on which it waited is then closed.
func Briefly[T any](ctx context.Context, ask func(context.Context) (T, error)) (T, error) {
	const patience = 3 * time.Second
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(patience, cancel).Stop()
	answer, err := ask(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = ErrHeldUp
	}
	return answer, err
}
