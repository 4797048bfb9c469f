package main

import (
	"github.com/urfave/cli/v2"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/progress"
	"tap-mysql/tap"
)

func (p *program) runCommand() *cli.Command {
	return &cli.Command{
		Name:  "run",
		Usage: "sync into a target or a lake, and keep the state file",
		UsageText: "tap-mysql run --config FILE [--catalog FILE] --state FILE [--follow] -- TARGET [ARG...]\n" +
			"tap-mysql run --config FILE [--catalog FILE] --state FILE [--follow] --lake URL|FOLDER",
		Description: "The state file is replaced with each state that the target confirms. If it does not exist, this is a first run.",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "lake", Usage: "write Parquet files to a `FOLDER` or a bucket's URL, with no target"}},
		Action: func(c *cli.Context) error {
			if c.IsSet("lake") && c.NArg() > 0 {
				return fault.Input("run takes a target or --lake, not both; remove one")
			}
			// Without the dashes, the target's --config would have been taken for the tap's.
			if c.NArg() > len(p.afterDashes) {
				return fault.Input("run needs -- before the target, as in: tap-mysql run --config FILE --state FILE -- TARGET [ARG...]")
			}
			t, err := tap.Open(inputsOf(c))
			if err != nil {
				return err
			}
			defer t.Close()
			p.following.Store(t.Follows())
			p.ownsTarget.Store(true)
			reporter := progress.New(p.console.terminal)
			defer reporter.Close()
			if c.IsSet("lake") {
				return t.RunIntoLake(c.Context, c.String("lake"), reporter)
			}
			return t.RunInto(c.Context, c.Args().Slice(), p.console, reporter)
		},
	}
}
