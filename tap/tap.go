// Package tap reads the config, catalog and state, and carries out the commands of tap-mysql.
//
// It is the Go API meant for callers: Open a Tap, then call Discover, Sync, RunInto, RunIntoLake, Check or Verify. The other
// top-level packages are its parts, and much of what they export takes types that only the module itself can make.
package tap

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"tap-mysql/bookmarks"
	"tap-mysql/catalog"
	"tap-mysql/internal/fault"
	"tap-mysql/internal/source"
	"tap-mysql/internal/spec"
	"tap-mysql/streams"
)

// Inputs names the files of a command.
type Inputs struct {
	// Configs are paths, or "ENV" for the environment. Later ones win.
	Configs []string
	// Catalog and State may be empty.
	Catalog, State string
	Follow         bool
}

// Tap is a checked config, ready to connect.
type Tap struct {
	inputs Inputs
	config *config
	run    spec.Run
	dialer *source.Dialer
}

// Open reads and checks the config, without connecting. The caller closes the Tap.
func Open(inputs Inputs) (*Tap, error) {
	c, err := loadConfig(inputs.Configs)
	if err != nil {
		return nil, err
	}
	run, err := c.run()
	if err != nil {
		return nil, fault.Input("config: %w", err)
	}
	run.Follow = run.Follow || inputs.Follow
	if run.Columns != nil {
		run.Columns.SelectionNames = inputs.Catalog == ""
	}
	options, err := c.options()
	if err != nil {
		return nil, fault.Input("config: %w", err)
	}
	dialer, err := source.NewDialer(options)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	return &Tap{inputs: inputs, config: c, run: run, dialer: dialer}, nil
}

// Close ends the SSH tunnel, if there is one.
func (t *Tap) Close() { t.dialer.Close() }

// dial waits a little if the account has no connection to spare, as just after another run.
func (t *Tap) dial(ctx context.Context) (*source.Conn, error) { return t.dialer.Pool().Take(ctx) }

// Follows reports whether a sync goes on until it is stopped.
func (t *Tap) Follows() bool { return t.run.Follow }

// Discover writes the catalog.
func (t *Tap) Discover(ctx context.Context, out io.Writer) error {
	conn, err := t.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return catalog.DiscoverConverted(ctx, conn, t.config.databases(), t.run.Values, t.discovery(), out)
}

// job reads the state and the selection. A fault in either is found before any connection is made.
func (t *Tap) job(ctx context.Context) (streams.Job, error) {
	state, err := loadState(t.inputs.State)
	if err != nil {
		return streams.Job{}, err
	}
	job := streams.Job{Dialer: t.dialer, State: state, Run: t.run, Out: io.Discard}
	job.Streams, job.Scout, err = t.selection(ctx, state)
	return job, err
}

// selection gives a scout only for include_new_tables.
func (t *Tap) selection(ctx context.Context, state *bookmarks.State) ([]spec.Stream, *catalog.Scout, error) {
	c, rules := t.config, t.config.WithHistory(state)
	if t.run.Columns != nil {
		rules = rules.WithConversions()
	}
	data, err := t.readCatalog()
	if err != nil {
		return nil, nil, err
	}
	if data != nil && !c.IncludeNewTables {
		if len(c.Select) > 0 {
			slog.Warn("config: select is ignored, exclusions included, because a catalog is given; " +
				"under Meltano, put select beside config in meltano.yml, not inside it")
		}
		selected, err := catalog.ReadAgainst(ctx, t.dial, data, c.databases(), rules)
		return selected, nil, err
	}
	conn, err := t.dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer conn.Close()
	if c.IncludeNewTables {
		return catalog.SelectWithNew(ctx, conn, data, c.databases(), c.Select, rules)
	}
	selected, err := catalog.Select(ctx, conn, c.databases(), c.Select, rules)
	return selected, nil, err
}

// readCatalog gives nil if none is given.
func (t *Tap) readCatalog() ([]byte, error) {
	if t.inputs.Catalog == "" {
		return nil, nil
	}
	data, err := readJSON("catalog", t.inputs.Catalog)
	if err == nil && data == nil {
		return nil, fault.Input("catalog %s is empty; make it again with --discover", t.inputs.Catalog)
	}
	return data, err
}
