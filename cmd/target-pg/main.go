// Command target-pg is a Singer target for PostgreSQL.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/loader"
	"tap-mysql/internal/loader/config"
	"tap-mysql/internal/process"
	"tap-mysql/internal/progress"
	"tap-mysql/internal/textfile"
)

const usage = `target-pg: ` + config.Description + `

  TAP | target-pg --config FILE|ENV
  target-pg --about [--format json|markdown]

  --config FILE, -c FILE  settings from a JSON file, or ENV for TARGET_PG_* variables; later ones win
  --input FILE            read the messages from a file instead of stdin
  --about                 describe the loader and its settings
  --format FORMAT         json (default) or markdown, for --about
  --log-level LEVEL       debug, info, warning or error (default: TARGET_PG_LOG_LEVEL, else Meltano's, else info)
  --version               print the version
  --help, -h              print this

Stdout carries each state once all before it is committed, and stderr the log.
Exit codes: 0 done; 1 the load failed; 2 bad flags or config.
`

const (
	exitFailed   = 1
	exitBadInput = 2
)

// stopGrace lets a tap that got the same signal send its last STATE, and the loader commit what came before it.
const stopGrace = 6 * time.Second

var errAbandoned = errors.New("stopped by a signal before the input was loaded to its end; run again with the last saved state to continue")

func main() {
	// Without this, a write to a closed stdout would kill the process before it could say why.
	signal.Ignore(syscall.SIGPIPE)
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(signalled, stop)
	console := process.NewConsole(config.Name, os.Stderr)
	err := process.Supervise(signalled, stopGrace, errAbandoned, func() error { return run(console, os.Args[1:], signalled.Done()) })
	if err == nil {
		return
	}
	process.PrintLast(signalled, func() { console.Fail(err) })
	if fault.IsInput(err) {
		os.Exit(exitBadInput)
	}
	os.Exit(exitFailed)
}

type options struct {
	configs                 []string
	input, format, logLevel string
	about, version, help    bool
}

func parse(args []string) (o options, err error) {
	const seeHelp = `"target-pg --help" shows the usage`
	flags := flag.NewFlagSet(config.Name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, name := range []string{"config", "c"} {
		flags.Func(name, "", func(source string) error {
			o.configs = append(o.configs, source)
			return nil
		})
	}
	flags.StringVar(&o.input, "input", "", "")
	flags.StringVar(&o.format, "format", "json", "")
	flags.StringVar(&o.logLevel, "log-level", os.Getenv("TARGET_PG_LOG_LEVEL"), "")
	flags.BoolVar(&o.about, "about", false, "")
	flags.BoolVar(&o.version, "version", false, "")
	err = flags.Parse(args)
	if o.help = errors.Is(err, flag.ErrHelp); o.help || err == nil && flags.NArg() == 0 {
		return o, nil
	}
	if err == nil {
		// The argument is not repeated, since a URL in the wrong place may hold a password.
		return o, fault.Input("target-pg takes flags and no other arguments; %s", seeHelp)
	}
	name, isUnknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !isUnknown {
		return o, fault.Input("%w; %s", err, seeHelp)
	}
	var known []string
	flags.VisitAll(func(f *flag.Flag) { known = append(known, "--"+f.Name) })
	return o, fault.Input("unknown flag --%s; %s", name, textfile.Suggest("--"+name, known, seeHelp))
}

func run(console *process.Console, args []string, hurry <-chan struct{}) error {
	o, err := parse(args)
	if err == nil && o.logLevel != "" {
		err = console.SetLevel(o.logLevel)
	}
	switch {
	case err != nil:
	case o.help:
		_, err = fmt.Print(usage)
	case o.version:
		_, err = fmt.Println(config.Name, "version", config.Version)
	case o.about:
		err = config.About(o.format, os.Stdout)
	default:
		err = load(console, o, hurry)
	}
	return err
}

func load(console *process.Console, o options, hurry <-chan struct{}) error {
	settings, err := config.Load(o.configs)
	if err != nil {
		return err
	}
	in := os.Stdin
	if cmp.Or(o.input, "-") != "-" {
		if in, err = os.Open(o.input); err != nil {
			return fault.Input("%w; check the path given with --input", err)
		}
		defer in.Close()
	}
	if term.IsTerminal(int(in.Fd())) {
		return fault.Input("there is no input; pipe a tap into target-pg, or pass --input FILE")
	}
	enlargePipe(in)
	if os.Getenv("GOGC") == "" {
		// The heap is a few large buffers without pointers, so collecting more often costs little.
		debug.SetGCPercent(50)
	}
	info, err := in.Stat()
	fromFile := err == nil && info.Mode().IsRegular()
	reporter := progress.New(console.Terminal)
	defer reporter.Close()
	return loader.Run(context.Background(), loader.Job{
		Config: settings, In: in, Out: os.Stdout, Hurry: hurry,
		// A tap at the other end of a pipe draws its own bars on the same terminal.
		Progress: reporter, ShowCopies: fromFile || console.Terminal == nil,
	})
}
