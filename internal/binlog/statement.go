package binlog

import (
	"github.com/go-mysql-org/go-mysql/replication"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/source"
)

// Statement is SQL that the log holds as text.
type Statement struct {
	Text []byte
	// Context describes the session that ran it. DatabaseDefaults is left for the caller to fill.
	Context ddl.Context
	// ErrorCode is not 0 for a statement that failed after it had changed something.
	ErrorCode int
}

// query is the parts of a query event.
type query struct {
	errorCode              int
	status, database, text []byte
}

func (q *query) read(event rawEvent, z *inflater) (err error) {
	const threadAndDuration, loadDataFields = 8, 13
	f := fields{rest: event.body()}
	f.take(threadAndDuration)
	databaseSize := f.uint(1)
	q.errorCode = int(f.uint(2))
	statusSize := f.uint(2)
	if event.kind() == replication.EXECUTE_LOAD_QUERY_EVENT {
		f.take(loadDataFields)
	}
	q.status, q.database = f.take(statusSize), f.take(databaseSize)
	f.take(1)
	q.text = f.rest
	if event.kind() == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		q.text, err = z.inflate(f.rest)
		return err
	}
	return f.err()
}

// The status variables of a query event, which record the session's settings.
const (
	statusFlags              = 0
	statusSQLMode            = 1
	statusAutoIncrement      = 3
	statusCharsets           = 4
	statusTimeZone           = 5
	statusCatalog            = 6
	statusLocale             = 7
	statusDatabaseCharset    = 8
	statusUpdatedTables      = 9
	statusOriginalSize       = 10
	statusInvoker            = 11
	statusUpdatedDatabases   = 12
	statusMicroseconds       = 13
	statusExplicitTimestamps = 16
	statusDDLXID             = 17
	statusUTF8MB4Collation   = 18
)

// statement gives a query with its session's settings. The head is that of the file it is in, which an
// older version of the server may have written.
func (l *Log) statement(q *query, head *fileHead) Statement {
	c := ddl.Context{
		Database: string(q.database), MariaDB: l.server.MariaDB, FoldsNames: l.server.FoldsNames,
		Major: head.major, Minor: head.minor, Patch: head.patch, ExplicitTimestamps: l.settings.explicitTimestamps,
	}
	for f := (fields{rest: q.status}); len(f.rest) > 0; {
		switch code := f.uint(1); code {
		case statusFlags:
			const explicitTimestamps = 1 << 24
			writer := source.Server{Major: c.Major, Minor: c.Minor, Patch: c.Patch}
			if flags := f.uint(4); c.MariaDB && writer.AtLeast(10, 10, 1) {
				c.ExplicitTimestamps = flags&explicitTimestamps != 0
			}
		case statusSQLMode:
			c.SQLMode = f.uint(8)
		case statusCharsets:
			c.ClientCharset = l.settings.collations[f.uint(2)].charset
			f.take(4)
		case statusTimeZone:
			c.TimeZone = string(f.take(f.uint(1)))
		case statusExplicitTimestamps:
			c.ExplicitTimestamps = f.uint(1) != 0
		case statusUTF8MB4Collation:
			c.UTF8MB4Collation = l.settings.collations[f.uint(2)].name
		default:
			skipStatus(code, &f)
		}
	}
	return Statement{Text: q.text, Context: c, ErrorCode: q.errorCode}
}

func skipStatus(code uint64, f *fields) {
	switch code {
	case statusLocale, statusDatabaseCharset:
		f.take(2)
	case statusMicroseconds:
		f.take(3)
	case statusAutoIncrement, statusOriginalSize:
		f.take(4)
	case statusUpdatedTables, statusDDLXID:
		f.take(8)
	case statusCatalog:
		f.take(f.uint(1))
	case statusInvoker:
		f.take(f.uint(1))
		f.take(f.uint(1))
	case statusUpdatedDatabases:
		const tooManyToList = 254
		for left := f.uint(1); left > 0 && left != tooManyToList; left-- {
			f.terminated()
		}
	default:
		// Its size is unknown. Servers put new variables last, so that older readers can stop here.
		f.rest = nil
	}
}
