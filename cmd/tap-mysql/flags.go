package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/textfile"
	"tap-mysql/tap"
)

func sharedFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "config", Aliases: []string{"c"}, KeepSpace: true, Usage: "settings from a JSON `FILE`, or ENV for TAP_MYSQL_* variables; later ones win"},
		&cli.BoolFlag{Name: "discover", Aliases: []string{"d"}, DisableDefaultText: true, Usage: "print the catalog instead of syncing"},
		&cli.StringFlag{Name: "catalog", Usage: "sync the streams that this catalog `FILE` selects"},
		&cli.StringFlag{Name: "properties", Aliases: []string{"p"}, Usage: "the older name for a catalog `FILE`"},
		&cli.StringFlag{Name: "state", Aliases: []string{"s"}, Usage: "continue from this state `FILE`; - is stdin"},
		&cli.BoolFlag{Name: "follow", DisableDefaultText: true, Usage: "keep reading the log until stopped"},
		&cli.BoolFlag{Name: "about", DisableDefaultText: true, Usage: "describe the tap and its settings"},
		&cli.StringFlag{Name: "format", Value: "json", Usage: "`FORMAT` of --about (json or markdown) or of a report (json, or text by default)"},
		&cli.StringFlag{Name: "log-level", EnvVars: []string{"TAP_MYSQL_LOG_LEVEL"}, Usage: "`LEVEL` of stderr: debug, info, warning or error (default: Meltano's, else info)"},
	}
}

func inputsOf(c *cli.Context) tap.Inputs {
	return tap.Inputs{
		Configs: c.StringSlice("config"),
		Catalog: cmp.Or(c.String("catalog"), c.String("properties")),
		State:   c.String("state"),
		Follow:  c.Bool("follow"),
	}
}

// wantsJSON reads --format for a command that prints a report.
func wantsJSON(c *cli.Context, command string) (bool, error) {
	switch format := strings.ToLower(c.String("format")); {
	case !c.IsSet("format"), format == "table", format == "text":
		return false, nil
	case format != "json":
		return false, fault.Input("%s has no format %q; use table or json", command, format)
	}
	return true, nil
}

// arrange puts the shared flags first, and those of "state show" before its glob.
func arrange(shared []cli.Flag, args []string) ([]string, error) {
	args, err := hoist(shared, args)
	at := slices.IndexFunc(args, func(word string) bool { return !strings.HasPrefix(word, "--") })
	if err != nil || at < 0 || !slices.Equal(args[at:min(at+2, len(args))], []string{"state", "show"}) {
		return args, err
	}
	rest, err := hoist(showFlags(), args[at+2:])
	return append(args[:at+2], rest...), err
}

// hoist moves the given flags to the front, under their long names. The parser stops at the first word that
// is no flag, but "meltano invoke" puts flags before a subcommand and people put them after it.
func hoist(flags []cli.Flag, args []string) ([]string, error) {
	var front, rest []string
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			return slices.Concat(front, rest, args[i:]), nil
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		at := slices.IndexFunc(flags, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })
		if at < 0 || !strings.HasPrefix(args[i], "-") {
			rest = append(rest, args[i])
			continue
		}
		long := "--" + flags[at].Names()[0]
		_, isSwitch := flags[at].(*cli.BoolFlag)
		switch {
		case hasValue:
		case isSwitch:
			value = "true"
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "--"):
			i++
			value = args[i]
		}
		// An unset shell variable must not pass for "no state", which would copy everything again.
		if value == "" {
			return nil, fault.Input("%s has no value; give one, or leave the flag out", long)
		}
		front = append(front, long+"="+value)
	}
	return append(front, rest...), nil
}

const seeHelp = `"tap-mysql --help" shows the usage`

func usageError(c *cli.Context, err error, _ bool) error {
	name, isUnknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !isUnknown {
		return fault.Input("%w; %s", err, seeHelp)
	}
	if name == "against" || name == "repair" || name == "overwrite-hashes" {
		return fault.Input("--%s is a flag of verify; write it after that word", name)
	}
	if name == "max-age" || name == "strict" {
		return fault.Input("--%s is a flag of state show; write it after those words", name)
	}
	if name == "parts" || name == "out" {
		return fault.Input("--%s is a flag of state split; write it after those words", name)
	}
	var known []string
	for _, flag := range slices.Concat(c.App.Flags, c.Command.Flags) {
		known = append(known, "--"+flag.Names()[0])
	}
	return fault.Input("unknown flag --%s; %s", name, textfile.Suggest("--"+name, known, seeHelp))
}

// refuseArguments fails on a word that is no subcommand.
func refuseArguments(c *cli.Context) error {
	if !c.Args().Present() {
		return nil
	}
	var known []string
	for _, command := range c.Command.Subcommands {
		known = append(known, command.Name)
	}
	// JSON or a URL in the wrong place may hold a password.
	word := c.Args().First()
	if at := strings.IndexAny(word, "{:="); at >= 0 {
		word = word[:at+1] + "..."
	}
	return fault.Input("unexpected argument %q; %s", word, textfile.Suggest(word, known, seeHelp))
}
