package source

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/ddl"
	"tap-mysql/internal/table"
)

// Identities gives what the server shows of each named table's storage. A table that does not exist is absent.
// Names are folded if the server folds them.
func (c *Conn) Identities(ctx context.Context, names []table.Name) (map[table.Name]table.Identity, error) {
	if c.server.Relative != "" {
		// A relative moves and rebuilds its tables all the time, so their storage tells nothing.
		exists, err := c.Existing(ctx, names)
		identities := make(map[table.Name]table.Identity, len(exists))
		for name := range exists {
			identities[name] = table.Identity{}
		}
		return identities, err
	}
	within := tableScope(c.server, names)
	ids, err := c.innodbIDs(ctx, within)
	if err != nil {
		return nil, err
	}
	const created = "FLOOR(UNIX_TIMESTAMP(CREATE_TIME))"
	defer c.forgetExpected()
	if err := c.expect(ctx, timeSQL, countsSQL, within.query("TABLES", created)); err != nil {
		return nil, err
	}
	counts, err := c.statementCounts(ctx)
	if err != nil {
		return nil, err
	}
	// An upgrade numbers the tables afresh.
	server := fmt.Sprintf("%s-%d.%d", c.server.Identity, c.server.Major, c.server.Minor)
	// There a creation time is that of a file, which a change of owner or a copy of the data folder moves.
	hasFileTimes := c.server.MariaDB || c.server.Major < 8
	identities := map[table.Name]table.Identity{}
	err = c.eachRow(ctx, within, "TABLES", created, func(name table.Name, row Row) {
		name = c.server.Fold(name)
		identity := table.Identity{Server: server, InnoDB: ids[name], Counts: counts}
		if !row.IsNull(0) {
			identity.Created = time.Unix(row.Int(0), 0).UTC()
			identity.IsTimeDoubtful = hasFileTimes && (counts.Since.IsZero() || !identity.Created.After(counts.Since))
		}
		identities[name] = identity
	})
	return identities, err
}

const countsSQL = "SHOW GLOBAL STATUS WHERE Variable_name IN ('Uptime', 'Com_truncate', 'Com_optimize', " +
	"'Com_create_table', 'Com_alter_table', 'Com_rename_table', 'Com_drop_table', 'Com_drop_db')"

func (c *Conn) statementCounts(ctx context.Context) (counts table.StatementCounts, err error) {
	clock, err := c.Time(ctx)
	if err != nil {
		return counts, err
	}
	rows, err := c.Query(ctx, countsSQL)
	if err != nil && !isRefusal(err) {
		return counts, fmt.Errorf("reading the server's counts of statements: %w", err)
	}
	for _, row := range rows {
		switch n := row.Int(1); row.Text(0) {
		case "Uptime":
			counts.Since = clock.Now.Truncate(time.Second).Add(-time.Duration(n) * time.Second)
		case "Com_truncate":
			counts.Truncates = n
		case "Com_optimize":
			counts.Optimizes = n
		default:
			counts.Replacements += n
		}
	}
	return counts, nil
}

// ErrBehindDDL says that InnoDB's list of tables is not to be had for now. From MySQL 8 on, reading it takes the metadata lock of
// every table on the server.
var ErrBehindDDL = errors.New("an ALTER, DROP, RENAME or TRUNCATE of some table on the server holds up InnoDB's list of tables")

// innodbIDs gives a digest of the numbers under which InnoDB keeps each table or its partitions. It gives none
// without the PROCESS privilege.
func (c *Conn) innodbIDs(ctx context.Context, within scope) (map[table.Name]string, error) {
	view, hint := "INNODB_TABLES", "/*+ SET_VAR(lock_wait_timeout = 2) */ "
	if c.server.MariaDB || c.server.Major < 8 {
		view, hint = "INNODB_SYS_TABLES", ""
	}
	var databases []string
	for _, database := range slices.Compact(slices.Sorted(slices.Values(within.databases))) {
		plain := database[:len(database)-len(strings.TrimLeftFunc(database, isPlainInFileName))]
		databases = append(databases, "LOWER(NAME) LIKE "+Literal(strings.ToLower(plain)+"%"))
	}
	// The server tries each condition on each of its tables, which for many costs more than sending them all.
	const mostConditions = 20
	if len(databases) == 0 {
		return nil, nil
	} else if len(databases) > mostConditions {
		databases = []string{"TRUE"}
	}
	rows, err := c.Query(ctx, "SELECT "+hint+"NAME, TABLE_ID FROM information_schema."+view+" WHERE "+strings.Join(databases, " OR "))
	if ErrorCode(err) == mysql.ER_LOCK_WAIT_TIMEOUT {
		return nil, ErrBehindDDL
	} else if err != nil && !isRefusal(err) {
		return nil, fmt.Errorf("reading information_schema.%s: %w", view, err)
	}
	// By outline, then by file name: two names that differ only outside ASCII cannot be told apart.
	files := map[string]map[string][]int64{}
	for _, row := range rows {
		file, _, _ := strings.Cut(row.Text(0), "#")
		outline := c.outlineOfFile(file)
		if files[outline] == nil {
			files[outline] = map[string][]int64{}
		}
		files[outline][file] = append(files[outline][file], row.Int(1))
	}
	ids := map[table.Name]string{}
	for name := range within.members {
		matches := files[outlineOfName(name)]
		for _, numbers := range matches {
			if slices.Sort(numbers); len(matches) == 1 {
				ids[name] = fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, numbers)))
			}
		}
	}
	return ids, nil
}

func isPlainInFileName(r rune) bool {
	return r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
}

// escapedInFileName matches a character as the server spells it on disk: by its code, or by two letters.
var escapedInFileName = regexp.MustCompile(`@(?:[0-9a-f]{4}|..)`)

// outlineOfFile gives a name with a NUL for each character outside ASCII.
func (c *Conn) outlineOfFile(file string) string {
	outline := escapedInFileName.ReplaceAllStringFunc(file, func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 16, 7); err == nil && len(escape) == len("@0000") {
			return string(rune(code))
		}
		return "\x00"
	})
	if c.server.FoldsNames {
		return strings.ToLower(outline)
	}
	return outline
}

func outlineOfName(name table.Name) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			return 0
		}
		return r
	}, name.Database+"/"+name.Table)
}

// Existing says which of the named tables and views exist. Names are folded if the server folds them.
func (c *Conn) Existing(ctx context.Context, names []table.Name) (map[table.Name]bool, error) {
	exists := map[table.Name]bool{}
	err := c.eachRow(ctx, tableScope(c.server, names), "TABLES", "TABLE_TYPE", func(name table.Name, _ Row) { exists[c.server.Fold(name)] = true })
	return exists, err
}

// AwaitStatements returns once any statement that has emptied, renamed or rebuilt the table has been logged. One that
// rebuilds several tables or partitions changes them long before that. It is not waited for but reported, as far as
// the user may see it.
func (c *Conn) AwaitStatements(ctx context.Context, name table.Name) (isRebuilding bool, err error) {
	if _, err := c.isReadable(ctx, name); err != nil {
		return false, err
	}
	rows, err := c.Query(ctx, "SELECT INFO, DB FROM information_schema.PROCESSLIST WHERE INFO IS NOT NULL")
	if err != nil && !isRefusal(err) {
		return false, fmt.Errorf("listing the running statements: %w", err)
	}
	s := c.server
	return slices.ContainsFunc(rows, func(row Row) bool {
		session := ddl.Context{Database: row.Text(1), MariaDB: s.MariaDB, Major: s.Major, Minor: s.Minor, Patch: s.Patch, FoldsNames: s.FoldsNames}
		return ddl.MayRebuild(row.Text(0), session, s.Fold(name))
	}), nil
}

// NextAutoIncrement gives the number that the table's next row would get, or "" if the column is not its AUTO_INCREMENT one
// or the server's answer may be old.
func (c *Conn) NextAutoIncrement(ctx context.Context, name table.Name, column string) (next string, err error) {
	if c.server.Relative != "" || !c.server.MariaDB && c.server.AtLeast(8, 0, 3) && c.manners.skips(statisticsAge) {
		return "", nil
	}
	within, counts := tableScope(c.server, []table.Name{name}), false
	err = c.eachRow(ctx, within, "COLUMNS", "COLUMN_NAME, EXTRA", func(_ table.Name, row Row) {
		counts = counts || row.Text(0) == column && strings.Contains(strings.ToLower(row.Text(1)), "auto_increment")
	})
	if err != nil || !counts {
		return "", err
	}
	err = c.eachRow(ctx, within, "TABLES", "COALESCE(AUTO_INCREMENT, 1)", func(_ table.Name, row Row) { next = row.Text(0) })
	return next, err
}
