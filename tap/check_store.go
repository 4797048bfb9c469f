package tap

import (
	"context"

	"tap-mysql/internal/store"
)

// bucket only lists, since a check changes nothing. A failure of that is a warning, since a login may be allowed only to write.
func (c *checkup) bucket(ctx context.Context, config *batchConfig) {
	if config == nil || config.root.IsLocal() {
		return
	}
	to, err := openStore(config.root, store.Handed)
	if err != nil {
		c.problem(err)
	} else if _, err := to.List(ctx, "_check"); err != nil {
		c.warn("%v", err)
	} else {
		c.note("the store of %s answers, and takes the login; no write was tried", to)
	}
}
