package main

import (
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"tap-mysql/internal/fault"
	"tap-mysql/tap"
)

func stateCommand() *cli.Command {
	show := stateSubcommand("show", "[--format table|json] [--max-age DURATION] [--strict] [STREAM_GLOB]",
		"list each stream's method, key, position, age and warnings", 0, showState)
	show.Flags = showFlags()
	return &cli.Command{
		Name:        "state",
		Usage:       "show a state, print an edited copy of it, or split its copies among machines",
		UsageText:   "tap-mysql state show|switch|resync|rewind|altered [--state FILE] [STREAM_GLOB] [METHOD|TIME]\n" + splitUsage + "\n" + mergeUsage,
		Description: "Without --state, a state to show or edit is read from stdin. The file is never changed.",
		Subcommands: []*cli.Command{
			show,
			stateSubcommand("switch", "[STREAM_GLOB] METHOD", "set streams to FULL_TABLE, INCREMENTAL or LOG_BASED", 1,
				func(c *cli.Context, path, glob string) error {
					return tap.SwitchState(path, glob, c.Args().Get(c.NArg()-1), os.Stdout)
				}),
			stateSubcommand("resync", "[STREAM_GLOB]", "have streams copied again", 0,
				func(_ *cli.Context, path, glob string) error { return tap.ResyncState(path, glob, os.Stdout) }),
			stateSubcommand("rewind", "[STREAM_GLOB] TIME", "have LOG_BASED streams read the log again from a time", 1,
				func(c *cli.Context, path, glob string) error {
					return tap.RewindState(path, glob, c.Args().Get(c.NArg()-1), os.Stdout)
				}),
			stateSubcommand("altered", "[STREAM_GLOB]", "say that the destination has been altered as a standing warning asks", 0,
				func(_ *cli.Context, path, glob string) error { return tap.ConfirmAltered(path, glob, os.Stdout) }),
			splitCommand(), mergeCommand(),
		},
		Action: func(c *cli.Context) error {
			if err := refuseArguments(c); err != nil {
				return err
			}
			return fault.Input("state needs a subcommand; add show, switch, resync, rewind, altered, split or merge")
		},
	}
}

// stateSubcommand makes a command that takes a glob, which is "*" when left out, and then so many arguments.
func stateSubcommand(name, arguments, purpose string, count int, action func(c *cli.Context, path, glob string) error) *cli.Command {
	synopsis := "tap-mysql state " + name + " [--state FILE] " + arguments
	return &cli.Command{Name: name, Usage: purpose, UsageText: synopsis, Action: func(c *cli.Context) error {
		glob := "*"
		if c.NArg() == count+1 {
			glob = c.Args().First()
		} else if c.NArg() != count {
			return fault.Input("wrong number of arguments; use %s, with the glob in quotes", synopsis)
		}
		path, err := statePath(c)
		if err != nil {
			return err
		}
		return action(c, path, glob)
	}}
}

func statePath(c *cli.Context) (string, error) {
	if path := c.String("state"); path != "" {
		return path, nil
	}
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return "", fault.Input(`no state is given; pass --state FILE, or pipe in the output of "meltano state get"`)
	}
	return tap.Stdin, nil
}

func showFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "max-age", Usage: "exit with 3 if a stream was last synced longer ago than this `DURATION`, such as 90m or 2d"},
		&cli.BoolFlag{Name: "strict", DisableDefaultText: true, Usage: "exit with 3 if a stream has a standing warning"},
	}
}

func showState(c *cli.Context, path, glob string) (err error) {
	report := tap.StateReport{Strict: c.Bool("strict")}
	if report.JSON, err = wantsJSON(c, "state show"); err != nil {
		return err
	}
	if c.IsSet("max-age") {
		if report.MaxAge = parseAge(c.String("max-age")); report.MaxAge <= 0 {
			return fault.Input("--max-age %.40q is no duration above 0; give it a unit, as in 90s, 15m, 6h or 2d", c.String("max-age"))
		}
	}
	return report.Show(path, glob, os.Stdout)
}

// parseAge adds days to Go's durations. It gives 0 for anything else.
func parseAge(text string) time.Duration {
	var age time.Duration
	if days, rest, hasDays := strings.Cut(text, "d"); hasDays {
		count, err := strconv.ParseUint(days, 10, 15)
		if age, text = time.Duration(count)*24*time.Hour, "0s"+rest; err != nil {
			return 0
		}
	}
	rest, err := time.ParseDuration(text)
	if err != nil {
		return 0
	}
	return age + rest
}
