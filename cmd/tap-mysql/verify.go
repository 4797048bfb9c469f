package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/progress"
	"tap-mysql/tap"
)

func (p *program) verifyCommand() *cli.Command {
	return &cli.Command{
		Name:      "verify",
		Usage:     "compare the source with what a target holds, and repair it",
		UsageText: "tap-mysql verify --config FILE [--catalog FILE] [--state FILE] --against PATH|postgres://...|mysql://... [--repair [--overwrite-hashes]] [--format table|json]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "against", Usage: "the `DESTINATION`: a file of Singer messages, a folder of target-jsonl files, a lake, or a PostgreSQL or MySQL URL"},
			&cli.BoolFlag{Name: "repair", DisableDefaultText: true, Usage: "print the messages that mend the differences, and the report on stderr"},
			&cli.BoolFlag{Name: "overwrite-hashes", DisableDefaultText: true, Usage: "repair even a column that a mapper seems to have hashed"},
		},
		Action: withTap(p.verify),
	}
}

func (p *program) verify(c *cli.Context, t *tap.Tap) error {
	v := tap.Verification{Against: c.String("against"), Report: os.Stdout, OverwriteHashes: c.Bool("overwrite-hashes")}
	if v.Against == "" {
		return fault.Input("verify needs a destination; add --against with a file of Singer messages, a target-jsonl folder or a postgres:// or mysql:// URL")
	}
	var err error
	if v.JSON, err = wantsJSON(c, "verify"); err != nil {
		return err
	}
	if c.Bool("repair") {
		v.Repair, v.Report = os.Stdout, os.Stderr
	}
	var reporter *progress.Reporter
	if p.console.terminal != nil {
		reporter = progress.New(p.console.terminal)
		defer reporter.Close()
	}
	return t.Verify(c.Context, v, reporter)
}
