package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"tap-mysql/internal/fault"
	"tap-mysql/tap"
)

const (
	splitUsage = "tap-mysql state split --config FILE [--catalog FILE] [--state FILE] --parts N --out FOLDER [--lake URL|FOLDER]"
	mergeUsage = "tap-mysql state merge FILE..."
)

func splitCommand() *cli.Command {
	return &cli.Command{
		Name:        "split",
		Usage:       "divide the copies that are due among several states, to be run side by side",
		UsageText:   splitUsage,
		Description: "Without --state, this is a first run. The parts are written as 1.json to N.json.",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "parts", DefaultText: "none", Usage: "write `N` states"},
			&cli.StringFlag{Name: "out", Usage: "write them to this `FOLDER`, which is made if need be"},
			&cli.StringFlag{Name: "lake", Usage: "the parts will run into this `LAKE`, and not into a target"},
		},
		Action: withTap(func(c *cli.Context, t *tap.Tap) error {
			if c.IsSet("lake") {
				return t.SplitStateForLake(c.Context, c.Int("parts"), c.String("out"), c.String("lake"))
			}
			return t.SplitState(c.Context, c.Int("parts"), c.String("out"))
		}),
	}
}

func mergeCommand() *cli.Command {
	return &cli.Command{
		Name:        "merge",
		Usage:       "print the one state that goes on from the parts of a split",
		UsageText:   mergeUsage,
		Description: "Every part must have stopped, and must not be run again. The next run copies what any has left.",
		Action: func(c *cli.Context) error {
			if c.IsSet("state") {
				return fault.Input("state merge takes no --state; use %s", mergeUsage)
			}
			return tap.MergeStates(c.Args().Slice(), os.Stdout)
		},
	}
}
