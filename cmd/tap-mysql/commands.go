package main

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/progress"
	"tap-mysql/tap"
)

const usage = `tap-mysql --config FILE|ENV [--discover] [--catalog FILE] [--state FILE] [--follow]
tap-mysql run --config FILE [--catalog FILE] --state FILE [--follow] -- TARGET [ARG...]
tap-mysql --about [--format json|markdown]
tap-mysql COMMAND [flags]`

const epilogue = `Stdout carries the Singer messages or the command's result, and stderr the log.
Exit codes: 0 done; 1 the run failed; 2 bad flags, config, catalog or state; 3 verify found differences,
or state show found a stream too old or with a standing warning.`

func (p *program) run(ctx context.Context, args []string) error {
	app := &cli.App{
		Name: tap.Name, HelpName: tap.Name, Usage: tap.Description, Version: tap.Version,
		UsageText: usage, Description: epilogue,
		Flags:    sharedFlags(),
		Commands: []*cli.Command{p.runCommand(), checkCommand(), p.verifyCommand(), stateCommand()},
		Before:   p.applySharedFlags,
		Action:   p.singer,

		DisableSliceFlagSeparator: true,
		OnUsageError:              usageError,
		// Exit codes are decided in main.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	reportUsageErrors(app.Commands)
	arranged, err := arrange(app.Flags, args[1:])
	if err != nil {
		return err
	}
	if dashes := slices.Index(arranged, "--"); dashes >= 0 {
		p.afterDashes = arranged[dashes+1:]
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
	command := c.Args().First()
	hasReport := command == "verify" || command == "check" || command == "state" && c.Args().Get(1) == "show"
	if c.IsSet("format") && !c.Bool("about") && !hasReport {
		return fault.Input("--format applies only to --about, check, verify and state show; leave it out")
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
		UsageText: "tap-mysql check --config FILE [--catalog FILE] [--state FILE] [--format text|json]",
		Action: withTap(func(c *cli.Context, t *tap.Tap) error {
			isJSON, err := wantsJSON(c, "check")
			switch {
			case err != nil:
				return err
			case isJSON:
				return t.CheckJSON(c.Context, os.Stdout)
			}
			return t.Check(c.Context, os.Stdout)
		}),
	}
}
