package verify

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tap-mysql/internal/fault"
	"tap-mysql/internal/progress"
)

// destination is somewhere that a target has put rows.
type destination interface {
	// locate finds each stream. It sets the habits of their columns, so it comes before any digest is made.
	locate(ctx context.Context, streams []*delivery) error
	// read digests the rows of the streams.
	read(ctx context.Context, streams []*delivery, into *sorter) error
	close()
}

// delivery is what a destination has to say of one stream.
type delivery struct {
	*layout
	// place names where the rows are. It stays empty if the destination does not have the stream.
	place string
	// isHistory is true when a later row replaces an earlier one with the same key.
	isHistory bool
	// activations lists the versions of the stream's ACTIVATE_VERSION messages.
	activations []int64
	// retirements are the activations of a lake, where the sequence says which rows came before each.
	retirements []stamp
	notes       []string
	problem     error
	// bar counts the rows that are read.
	bar *progress.Stream
}

// holds reports whether a row was neither deleted nor retired by a later ACTIVATE_VERSION, which retires
// the rows of lower versions and those without one.
func (d *delivery) holds(s stamp) bool {
	return !s.deleted && !slices.ContainsFunc(d.activations[s.activations:], func(version int64) bool { return s.version < version }) &&
		!slices.ContainsFunc(d.retirements, func(r stamp) bool { return s.version < r.version && s.sequence < r.sequence })
}

func openDestination(ctx context.Context, job *Job) (destination, error) {
	if job.Lake != nil {
		return lakeFiles{job.Lake}, nil
	}
	against := job.Against
	if isMySQLURL(against) {
		return openMySQL(ctx, job)
	}
	if address, ok := postgresAddress(against); ok {
		return openPostgres(ctx, address)
	}
	info, err := os.Stat(against)
	switch {
	case err == nil && info.IsDir():
		return &jsonlFolder{path: against}, nil
	case err == nil:
		return messageFile(against), nil
	case strings.ContainsAny(against, "@=") || strings.Contains(against, "://"):
		// It may be a connection string with a password, so it is not repeated.
		return nil, fault.Input("--against is neither a file nor a folder; for a database, write postgres://user@host:port/database or mysql://user@host:port/database")
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.Input("the destination %s does not exist; give --against a file of Singer messages, "+
			"a folder of target-jsonl files or a postgres:// or mysql:// URL", against)
	default:
		return nil, fault.Input("cannot open the destination: %v; check --against", err)
	}
}

// maxLine is far above any record that a target accepts. It stops a file without line ends from filling memory.
const maxLine = 1 << 30

// eachLine visits the lines of a file that are not blank. The file may be gzipped, or have a byte order mark.
func eachLine(ctx context.Context, path string, visit func(number int, line []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fault.Input("cannot read the destination: %v; check that the file is still there", err)
	}
	defer file.Close()
	text, err := decoded(bufio.NewReader(file))
	if err != nil {
		return unreadable(path, err)
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 256<<10), maxLine)
	for number := 1; lines.Scan(); number++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if line := skipSpace(lines.Bytes()); len(line) > 0 {
			if err := visit(number, line); err != nil {
				return err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return unreadable(path, err)
	}
	return nil
}

func unreadable(path string, err error) error {
	return fault.Input("cannot read %s: %v; check that the file is whole", path, err)
}

func decoded(in *bufio.Reader) (io.Reader, error) {
	switch start, _ := in.Peek(2); string(start) {
	case "\x1f\x8b":
		return gzip.NewReader(in)
	case "\xef\xbb", "\xff\xfe", "\xfe\xff":
		return transform.NewReader(in, unicode.BOMOverride(transform.Nop)), nil
	default:
		return in, nil
	}
}
