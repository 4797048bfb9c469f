package main

import (
	"context"
	"errors"
	"os"

	"github.com/urfave/cli/v2"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/progress"
	"tap-mysql/tap"
)

const usage = `tap-mysql --config FILE|ENV [--discover] [--catalog FILE] [--state FILE] [--follow]
tap-mysql --about [--format json|markdown]
tap-mysql COMMAND [flags]`

const epilogue = `Stdout carries the Singer messages or the command's result, and stderr the log.
Exit codes: 0 done; 1 the run failed; 2 bad flags, config, catalog or state; 3 verify found differences.`

func (p *program) run(ctx context.Context, args []string) error {
	app := &cli.App{
		Name: tap.Name, HelpName: tap.Name, Usage: tap.Description, Version: tap.Version,
		UsageText: usage, Description: epilogue,
		Flags:    sharedFlags(),
		Commands: []*cli.Command{checkCommand(), p.verifyCommand(), stateCommand()},
		Before:   p.applySharedFlags,
		Action:   p.singer,

		DisableSliceFlagSeparator: true,
		OnUsageError:              usageError,
		// Exit codes are decided in main.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	reportUsageErrors(app.Commands)
	arranged, err := hoist(app.Flags, args[1:])
	if err != nil {
		return err
	}
	err = app.RunContext(ctx, append([]string{tap.Name}, arranged...))
	if errors.As(err, new(cli.ExitCoder)) { // The parser's own errors, such as an unknown help topic.
		return fault.Input("%w; %s", err, seeHelp)
	}
	return err
}

// reportUsageErrors keeps the parser from printing help on stdout when a flag is wrong.
func reportUsageErrors(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
		reportUsageErrors(command.Subcommands)
	}
}

func (p *program) applySharedFlags(c *cli.Context) error {
	if c.IsSet("format") && !c.Bool("about") && c.Args().First() != "verify" {
		return fault.Input("--format applies only to --about and verify; leave it out")
	}
	if level := c.String("log-level"); level != "" {
		return p.console.setLevel(level)
	}
	return nil
}

// withTap makes an action of a command that needs the config and takes no arguments.
func withTap(action func(*cli.Context, *tap.Tap) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := refuseArguments(c); err != nil {
			return err
		}
		t, err := tap.Open(inputsOf(c))
		if err != nil {
			return err
		}
		defer t.Close()
		return action(c, t)
	}
}

// singer is the command line that every Singer tap has.
func (p *program) singer(c *cli.Context) error {
	if c.Bool("about") {
		return tap.About(c.String("format"), os.Stdout)
	}
	return withTap(p.discoverOrSync)(c)
}

func (p *program) discoverOrSync(c *cli.Context, t *tap.Tap) error {
	if c.Bool("discover") {
		return t.Discover(c.Context, os.Stdout)
	}
	p.following.Store(t.Follows())
	reporter := progress.New(p.console.terminal)
	defer reporter.Close()
	return t.Sync(c.Context, os.Stdout, reporter)
}

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "test the connection, the grants and the log, and say what the next sync will do",
		UsageText: "tap-mysql check --config FILE [--catalog FILE] [--state FILE]",
		Action:    withTap(func(c *cli.Context, t *tap.Tap) error { return t.Check(c.Context, os.Stdout) }),
	}
}

func stateCommand() *cli.Command {
	return &cli.Command{
		Name:        "state",
		Usage:       "show a state, or print an edited copy of it",
		UsageText:   "tap-mysql state show|switch|resync [--state FILE] [STREAM_GLOB] [METHOD]",
		Description: "Without --state, the state is read from stdin. The file is never changed.",
		Subcommands: []*cli.Command{
			stateSubcommand("show", "[STREAM_GLOB]", "list each stream's method, key, position, age and warnings", 0,
				func(path, glob string, _ []string) error { return tap.ShowState(path, glob, os.Stdout) }),
			stateSubcommand("switch", "[STREAM_GLOB] METHOD", "set streams to FULL_TABLE, INCREMENTAL or LOG_BASED", 1,
				func(path, glob string, rest []string) error { return tap.SwitchState(path, glob, rest[0], os.Stdout) }),
			stateSubcommand("resync", "[STREAM_GLOB]", "have streams copied again", 0,
				func(path, glob string, _ []string) error { return tap.ResyncState(path, glob, os.Stdout) }),
		},
		Action: func(c *cli.Context) error {
			if err := refuseArguments(c); err != nil {
				return err
			}
			return fault.Input("state needs a subcommand; add show, switch or resync")
		},
	}
}

// stateSubcommand makes a command that takes a glob, which is "*" when left out, and then so many arguments.
func stateSubcommand(name, arguments, purpose string, count int, action func(path, glob string, rest []string) error) *cli.Command {
	synopsis := "tap-mysql state " + name + " [--state FILE] " + arguments
	return &cli.Command{Name: name, Usage: purpose, UsageText: synopsis, Action: func(c *cli.Context) error {
		args := c.Args().Slice()
		if len(args) == count {
			args = append([]string{"*"}, args...)
		}
		if len(args) != count+1 {
			return fault.Input("wrong number of arguments; use %s, with the glob in quotes", synopsis)
		}
		path, err := statePath(c)
		if err != nil {
			return err
		}
		return action(path, args[0], args[1:])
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
