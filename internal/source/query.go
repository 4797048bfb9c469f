package source

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Row is one row of a small result, as UTF-8 text.
type Row []textValue

type textValue struct {
	text string
	null bool
}

// Text gives a column's value, which is empty for NULL.
func (r Row) Text(i int) string { return r[i].text }

// IsNull reports whether a column is NULL.
func (r Row) IsNull(i int) bool { return r[i].null }

// Int gives a column's value as an integer, or 0 if it is none.
func (r Row) Int(i int) int64 {
	n, _ := strconv.ParseInt(r[i].text, 10, 64)
	return n
}

// Literal gives text as a string literal that reads the same with and without NO_BACKSLASH_ESCAPES.
func Literal(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || r == utf8.RuneError || unicode.IsControl(r) }) {
		return "_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "'"
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// Exec runs one statement and drops any rows that it gives.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	_, err := c.run(ctx, sql)
	return err
}

// Query runs one statement and holds its whole result in memory.
func (c *Conn) Query(ctx context.Context, sql string) ([]Row, error) {
	result, err := c.queryResult(ctx, sql)
	return result.rows, err
}

type textResult struct {
	names []string
	rows  []Row
}

func (c *Conn) queryResult(ctx context.Context, sql string) (textResult, error) {
	if err := c.useRawResults(ctx, false); err != nil {
		return textResult{}, err
	}
	return c.run(ctx, sql)
}

// queryRow runs a statement that gives exactly one row.
func (c *Conn) queryRow(ctx context.Context, sql string) (Row, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, fmt.Errorf("the server gave %d rows instead of one for: %s", len(rows), sql)
	}
	return rows[0], nil
}

// useRawResults chooses between text in each column's own character set and text in UTF-8.
func (c *Conn) useRawResults(ctx context.Context, raw bool) error {
	// Without raw results the server converts the text, and each result still says what it holds.
	if c.rawResults == raw || raw && c.manners.skips(resultsCharset) {
		return nil
	}
	charset := "utf8mb4"
	if raw {
		charset = "NULL"
	}
	if err := c.Exec(ctx, "SET "+resultsCharset+" = "+charset); raw && isRefusal(err) {
		c.manners.skip(resultsCharset)
		return nil
	} else if err != nil {
		return err
	}
	c.rawResults = raw
	return nil
}

// run gives the statement's first result. Only a CALL has more.
func (c *Conn) run(ctx context.Context, sql string) (textResult, error) {
	if len(c.expected) > 0 && c.expected[0].sql == sql {
		next := c.expected[0]
		c.expected = c.expected[1:]
		return next.result, next.err
	}
	if err := c.send(ctx, append([]byte{mysql.COM_QUERY}, sql...)); err != nil {
		return textResult{}, err
	}
	first, more, err := c.readTextResult(ctx)
	for more && err == nil {
		_, more, err = c.readTextResult(ctx)
	}
	return first, c.settle(err)
}

func (c *Conn) readTextResult(ctx context.Context) (result textResult, more bool, err error) {
	head, err := c.readResultHead(ctx, querySilence)
	if err != nil || len(head.fields) == 0 {
		return textResult{}, head.more, err
	}
	result.names = head.names
	for {
		packet, err := c.ReadPacket(ctx, querySilence)
		if err != nil {
			return textResult{}, false, err
		}
		if isEnd(packet) {
			return result, hasMoreResults(packet[3:]), nil
		}
		row, ok := parseTextRow(packet, len(head.fields))
		if !ok {
			return textResult{}, false, fmt.Errorf("%w: a row does not fit its columns", errProtocol)
		}
		result.rows = append(result.rows, row)
	}
}

func parseTextRow(packet []byte, columns int) (Row, bool) {
	const null = 0xfb
	whole := string(packet)
	row := make(Row, columns)
	for i := range row {
		if len(packet) > 0 && packet[0] == null {
			row[i].null, packet = true, packet[1:]
			continue
		}
		value, rest, ok := cutValue(packet)
		if !ok {
			return nil, false
		}
		end := len(whole) - len(rest)
		row[i].text, packet = whole[end-len(value):end], rest
	}
	return row, len(packet) == 0
}
