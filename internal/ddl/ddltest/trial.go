package ddltest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode/utf8"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
)

const (
	// Sequence is a Trial's replication key, an integer that each write raises.
	Sequence     = "seq"
	generatedKey = "my_row_id"
	trialRows    = 5
)

// Trial is a table with rows, defaults, generated columns and AUTO_INCREMENT, and a migration of it. A migration has
// few clauses that are meant to be risky, since a recopy for one would hide a wrong verdict on another.
type Trial struct {
	w *Workload
	// History holds the statements that the server accepted, but not the writes.
	History []string
	// NeedsLog is true if values may have changed in a way that leaves no trace in the table's definition.
	NeedsLog bool

	// generated holds each generated column's definition as it was written.
	generated map[string]formula
	writes    int
}

// StartTrial creates and fills the table, in the connection's default database. The same seed gives the same trial on
// the same kind of server. It changes the session's settings.
func StartTrial(ctx context.Context, conn *source.Conn, name table.Name, seed uint64) (*Trial, error) {
	t := &Trial{w: &Workload{conn: conn, name: name, random: rand.New(rand.NewPCG(seed, 2))}}
	return t, t.retry(func() error {
		t.History, t.NeedsLog, t.generated, t.writes = nil, false, map[string]formula{}, 0
		if err := conn.Exec(ctx, "DROP TABLE IF EXISTS "+name.Quoted()); err != nil {
			return err
		}
		return t.create(ctx)
	})
}

// retry draws again for as long as the server refuses.
func (t *Trial) retry(attempt func() error) (err error) {
	for range attempts {
		if err = attempt(); source.ErrorCode(err) == 0 {
			return err
		}
	}
	return err
}

func (t *Trial) create(ctx context.Context) error {
	w := t.w
	parts := []string{Key + " INT NOT NULL", Sequence + " INT NOT NULL"}
	hasGeneratedKey := !w.conn.Server().MariaDB && w.conn.Server().AtLeast(8, 0, 30) && w.oneIn(8)
	if !hasGeneratedKey {
		parts[0] += w.pick("", " AUTO_INCREMENT")
	}
	for range 3 {
		kind := w.pick(w.anyType(), w.anyType(), w.pick("INT", "INT(4) ZEROFILL", "VARCHAR(9) CHARSET latin1", "TIMESTAMP", "ENUM('new', 'paid')"))
		parts = append(parts, w.freshName("c")+" "+w.withAttributes(kind))
	}
	key, options := "PRIMARY KEY", w.pick("", "", "", "", "ENGINE=MyISAM", "DEFAULT "+w.pick(encodings...))
	if hasGeneratedKey {
		key, options = "UNIQUE KEY", ""
	}
	err := t.exec(ctx, fmt.Sprintf("SET sql_mode = '', explicit_defaults_for_timestamp = ON /*!80030 , sql_generate_invisible_primary_key = %v */", hasGeneratedKey),
		fmt.Sprintf("CREATE TABLE %s (%s, %s (%s)) %s", w.name.Quoted(), strings.Join(parts, ", "), key, Key, options))
	for more := w.random.IntN(4); err == nil && more > 0; more-- {
		if err = w.describe(ctx); err == nil {
			err = t.exec(ctx, "ALTER TABLE "+w.name.Quoted()+" "+t.addGenerated())
		}
	}
	if err == nil {
		err = w.describe(ctx)
	}
	for key := 0; err == nil && key < trialRows; key++ {
		err = t.write(ctx, 10*key)
	}
	return err
}

// Write updates the last row and inserts another, under any settings. The older rows stay as they were delivered.
func (t *Trial) Write(ctx context.Context) error {
	for _, key := range []int{10 * (trialRows - 1), 10 * t.writes} {
		// The server refuses a value that a generated column cannot take.
		if err := t.write(ctx, key); err != nil && source.ErrorCode(err) == 0 {
			return err
		}
	}
	return nil
}

func (t *Trial) write(ctx context.Context, key int) error {
	w := t.w
	t.writes++
	assignments := []string{fmt.Sprintf("%s = %d", Sequence, t.writes)}
	for _, column := range w.live.Columns {
		if isFixed(column) || column.Generated || w.oneIn(6) {
			continue
		}
		value := w.value(&column)
		if column.Type == "timestamp" && t.writes <= trialRows && w.oneIn(6) {
			// In Europe/Berlin the clock shows 02:30 twice on this day.
			value, t.NeedsLog = "'2023-10-29 10:30:00'", true
		}
		assignments = append(assignments, table.Quote(column.Name)+" = "+value)
	}
	if err := w.conn.Exec(ctx, fmt.Sprintf("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO', time_zone = %s, binlog_row_image = %s",
		w.pick("'+09:00'", "'+09:00'", "'-08:00'", "DEFAULT"), w.pick("FULL", "FULL", "FULL", "MINIMAL", "NOBLOB"))); err != nil {
		return err
	}
	return w.conn.Exec(ctx, fmt.Sprintf("INSERT INTO %s SET %s = %d, %s ON DUPLICATE KEY UPDATE %[4]s", w.name.Quoted(), Key, key, strings.Join(assignments, ", ")))
}

// ErrUnreadable means that a migration left a virtual column that the server itself fails to compute, or text that
// it cut in the middle of a character. The table is then emptied, since it has no one right copy.
var ErrUnreadable = errors.New("the table can no longer be read")

// Migrate runs one ALTER, or sometimes two, directly or through a shadow table.
func (t *Trial) Migrate(ctx context.Context) error {
	for first := true; first || t.w.oneIn(6); first = false {
		t.NeedsLog = t.NeedsLog || !first // The second may undo what the first did to the definition.
		if err := t.retry(func() error { return t.migrate(ctx) }); err != nil {
			return err
		}
		if err := t.w.describe(ctx); err != nil {
			return err
		}
	}
	if err := t.w.conn.Exec(ctx, "SET sql_mode = ''"); err != nil {
		return err
	}
	rows, err := t.w.conn.Query(ctx, "SELECT * FROM "+t.w.name.Quoted())
	if source.ErrorCode(err) != 0 || slices.ContainsFunc(rows, t.hasBrokenText) {
		return errors.Join(ErrUnreadable, t.w.conn.Exec(ctx, "TRUNCATE "+t.w.name.Quoted()))
	}
	return err
}

// hasBrokenText takes a row of the visible columns.
func (t *Trial) hasBrokenText(row source.Row) bool {
	visible := slices.DeleteFunc(slices.Clone(t.w.live.Columns), func(c table.Column) bool { return c.Invisible })
	for i := range visible {
		if visible[i].IsText() && !utf8.ValidString(row.Text(i)) {
			return true
		}
	}
	return false
}

func (t *Trial) migrate(ctx context.Context) error {
	w := t.w
	mode := w.pick("STRICT_TRANS_TABLES", "STRICT_TRANS_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE", "", "",
		"STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO", w.pick("PAD_CHAR_TO_FULL_LENGTH", "ANSI"))
	session := fmt.Sprintf("SET sql_mode = '%s', time_zone = %s, explicit_defaults_for_timestamp = %s, binlog_row_image = FULL",
		mode, w.pick("DEFAULT", "DEFAULT", "'+00:00'"), w.pick("ON", "ON", "ON", "OFF"))
	switch roll := w.random.IntN(20); {
	case roll < 3:
		return t.migrateOnline(ctx, session)
	case roll == 3:
		return t.exec(ctx, session, fmt.Sprintf(w.pick("OPTIMIZE TABLE %s", "CREATE INDEX "+w.freshName("ix")+" ON %s ("+Sequence+")"), w.name.Quoted()))
	default:
		return t.exec(ctx, session, w.onMariaDB("SET STATEMENT sql_mode = '' FOR ")+"ALTER TABLE "+w.name.Quoted()+" "+t.clauses())
	}
}

// migrateOnline does as gh-ost does, or as pt-online-schema-change does.
func (t *Trial) migrateOnline(ctx context.Context, session string) error {
	w := t.w
	own, shadow := w.name.Quoted(), table.Name{Database: w.name.Database, Table: "_" + w.name.Table + "_gho"}
	statements := []string{"CREATE /* gh-ost */ TABLE " + shadow.Quoted() + " LIKE " + own}
	if w.oneIn(2) {
		shadow.Table = "_" + w.name.Table + "_new"
		if err := w.conn.Exec(ctx, "SET sql_mode = ''"); err != nil {
			return err
		}
		printed, err := w.conn.Query(ctx, "SHOW CREATE TABLE "+own)
		if err != nil {
			return err
		}
		statements = []string{
			strings.Replace(printed[0].Text(1), table.Quote(w.name.Table), shadow.Quoted(), 1),
			fmt.Sprintf("CREATE TRIGGER pt_osc_%s BEFORE DELETE ON %s FOR EACH ROW SET @deleted = 1", w.name.Table, own),
		}
	}
	statements = append(statements, "ALTER TABLE "+shadow.Quoted()+" "+t.clauses())
	err := t.exec(ctx, append([]string{session, "SET explicit_defaults_for_timestamp = ON"}, statements...)...)
	if err == nil {
		err = t.swapIn(ctx, shadow)
	}
	return errors.Join(err, w.conn.Exec(ctx, "DROP TRIGGER IF EXISTS pt_osc_"+w.name.Table), w.conn.Exec(ctx, "DROP TABLE IF EXISTS "+shadow.Quoted()))
}

// swapIn copies the columns that are in both tables and generated in neither.
func (t *Trial) swapIn(ctx context.Context, shadow table.Name) error {
	w := t.w
	found, err := w.conn.Describe(ctx, []table.Name{shadow})
	if err != nil {
		return err
	}
	shared := slices.DeleteFunc(w.writableNames(), func(quoted string) bool {
		column := found[shadow].Column(strings.Trim(quoted, "`"))
		return column == nil || column.Generated
	})
	own, old := w.name.Quoted(), w.sibling("_%s_old")
	return t.exec(ctx, "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'",
		fmt.Sprintf("INSERT IGNORE INTO %s (%s) SELECT %[2]s FROM %s", shadow.Quoted(), strings.Join(shared, ", "), own),
		fmt.Sprintf("RENAME TABLE %s TO %s, %s TO %[1]s", own, old, shadow.Quoted()), "DROP TABLE "+old)
}

// exec notes statements only if the server accepts them all.
func (t *Trial) exec(ctx context.Context, statements ...string) error {
	_, err := t.w.execute(ctx, statements, nil)
	if err == nil {
		t.History = append(t.History, statements...)
	}
	return err
}
