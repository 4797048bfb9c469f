package source

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tap-mysql/internal/table"
)

// WithoutValues gives the error without the part of the server's text that may quote a row or a statement.
func WithoutValues(err error) error {
	sent, ok := errors.AsType[*serverError](err)
	if !ok || isDenied(err) || IsTransient(err) {
		return err
	}
	switch sent.code {
	case mysql.ER_BAD_DB_ERROR, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_FIELD_ERROR, mysql.ER_KEY_DOES_NOT_EXITS, mysql.ER_VIEW_INVALID,
		mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED:
		return err // These quote only names.
	}
	opening := sent.message
	if at := strings.IndexAny(opening, "'\"`:(0123456789"); at >= 0 {
		opening = opening[:at]
	}
	short := fmt.Sprintf("%s ... (error %d; the rest is left out, since the table has masked columns)", strings.TrimSpace(opening), sent.code)
	return &reworded{strings.ReplaceAll(err.Error(), sent.Error(), short), err}
}

type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }
func (e *reworded) Unwrap() error { return e.cause }

// ColumnsMoved gives an expression that is NULL as long as the named columns are where the description has them, or "" if it
// has none of them. Within a statement that reads the table, the server holds its definition still.
func ColumnsMoved(t *table.Table, names []string) string {
	var places []string
	for at, position := range t.Positions {
		if name := t.Columns[at].Name; table.HasName(names, name) {
			places = append(places, fmt.Sprintf("ORDINAL_POSITION = %d AND COLUMN_NAME = %s", position, Literal(name)))
		}
	}
	if places == nil {
		return ""
	}
	return fmt.Sprintf("(SELECT NULLIF(COUNT(DISTINCT ORDINAL_POSITION), %d) FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s AND (%s))",
		len(places), Literal(t.Name.Database), Literal(t.Name.Table), strings.Join(places, " OR "))
}
