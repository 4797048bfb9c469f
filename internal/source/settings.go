package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// codeHostgroupLocked is ProxySQL's answer to a query that it would route elsewhere, once a SET that it does not
// know has tied the session to one server.
const codeHostgroupLocked = 9006

// errPinned says that a connection is spoilt, and that the next will not be in the same way.
var errPinned = errors.New("a proxy has pinned the session")

// The settings that other code asks about.
const (
	selectLimit     = "sql_select_limit"
	statisticsAge   = "information_schema_stats_expiry"
	resultsCharset  = "character_set_results"
	isolationLevel  = "SESSION TRANSACTION ISOLATION LEVEL"
	generatedKeys   = "show_gipk_in_create_table_and_information_schema"
	versioningPoint = "system_versioning_asof"
)

// setting is one assignment of a SET statement.
type setting struct {
	name, value string
	// isRequired is true if values would be wrong without it. Any other is left out where it is not accepted.
	isRequired bool
}

func (s setting) String() string {
	if s.name == "NAMES" || s.name == isolationLevel {
		return s.name + " " + s.value
	}
	return s.name + " = " + s.value
}

// settings fix whatever could alter a value, hide a row or cut a read short.
func settings(s Server) []setting {
	list := []setting{
		{"NAMES", "utf8mb4", true},
		{"time_zone", "'+00:00'", true},
		// A key may hold February 30, and paging has to compare with it.
		{"sql_mode", "'ALLOW_INVALID_DATES'", true},
		{"autocommit", "1", true},
		{name: "timestamp", value: "DEFAULT"},
		{name: selectLimit, value: "18446744073709551615"},
		{name: "sql_big_selects", value: "1"},
		{name: "sql_auto_is_null", value: "0"},
		{name: "sql_quote_show_create", value: "1"},
		// A sort looks no further into a value than this, and must see the whole of any key.
		{name: "max_sort_length", value: "8192"},
		// A target may stop reading for hours while it loads.
		{name: "net_write_timeout", value: "86400"},
		{name: "wait_timeout", value: "86400"},
	}
	add := func(applies bool, name, value string) {
		if applies {
			list = append(list, setting{name: name, value: value})
		}
	}
	add(s.MariaDB, "max_statement_time", "0")
	add(!s.MariaDB, "max_execution_time", "0")
	add(s.MariaDB && s.AtLeast(10, 3, 4), versioningPoint, "DEFAULT")
	// Otherwise row estimates are up to a day old, and reading them writes to the server's cache of them.
	add(!s.MariaDB && s.AtLeast(8, 0, 3), statisticsAge, "0")
	add(!s.MariaDB && s.AtLeast(8, 0, 30), generatedKeys, "ON")
	// Otherwise Vitess fails a query of over 10,000 rows or 30 seconds.
	add(s.Relative == Vitess, "workload", "'olap'")
	add(true, isolationLevel, "READ COMMITTED")
	return list
}

// manners is what a Dialer has learned of whatever answers at its address.
type manners struct {
	mu sync.Mutex
	// comment is version_comment as the nearest proxy gives it. It is nil until it has been asked for.
	comment *string
	// skipped names the settings that were refused, or that pin a session.
	skipped map[string]bool
	// wantsOneByOne is true once all the settings in one statement have failed.
	wantsOneByOne bool
	// isProven is true once a session has taken its settings and answered a query.
	isProven bool
	// opening is the statements with which such a session begins, unless there are session_sqls.
	opening []string

	// takesPipelining is true once statements that were sent together have been answered, and refusesPipelining once they have not.
	takesPipelining, refusesPipelining atomic.Bool
}

func (m *manners) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func (m *manners) skip(names ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.skipped == nil {
		m.skipped = map[string]bool{}
	}
	for _, name := range names {
		m.skipped[name] = true
	}
}

func (m *manners) skips(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.skipped[name]
}

// SkippedSettings names the session settings that the server or a proxy does not take, sorted.
func (c *Conn) SkippedSettings() []string {
	c.manners.mu.Lock()
	defer c.manners.mu.Unlock()
	var names []string
	for _, s := range settings(c.server) {
		if c.manners.skipped[s.name] {
			names = append(names, s.name)
		}
	}
	slices.Sort(names)
	return names
}

// applySettings makes the settings at once, or where that fails one by one, to find those that must be left out.
func (c *Conn) applySettings(ctx context.Context) error {
	m := c.manners
	var wanted []setting
	var oneByOne, isProven bool
	m.change(func() {
		wanted = slices.DeleteFunc(settings(c.server), func(s setting) bool { return m.skipped[s.name] })
		oneByOne, isProven = m.wantsOneByOne, m.isProven
	})
	if !oneByOne {
		statements := together(wanted)
		err := c.set(ctx, isProven, statements...)
		if err == nil {
			m.change(func() { m.opening = append([]string{setNames, identifySQL}, statements...) })
		}
		if !isRefusal(err) {
			return c.noteSettled(ctx, err)
		}
		m.change(func() { m.wantsOneByOne, m.isProven, m.opening = true, false, nil })
		if isProven = false; ErrorCode(err) == codeHostgroupLocked {
			return errPinned
		}
	}
	var err error
	for i := 0; err == nil && i < len(wanted); i++ {
		err = c.setAlone(ctx, wanted[i], isProven)
	}
	return c.noteSettled(ctx, err)
}

func (c *Conn) noteSettled(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	c.manners.change(func() { c.manners.isProven = true })
	return c.checkSelectLimit(ctx)
}

// together gives the fewest statements that make the settings.
func together(wanted []setting) []string {
	var assignments, statements []string
	for _, s := range wanted {
		if s.name == isolationLevel {
			statements = append(statements, "SET "+s.String())
		} else {
			assignments = append(assignments, s.String())
		}
	}
	return append([]string{"SET " + strings.Join(assignments, ", ")}, statements...)
}

func (c *Conn) setAlone(ctx context.Context, s setting, isProven bool) error {
	err := c.set(ctx, isProven, "SET "+s.String())
	switch {
	case !isRefusal(err):
		return err
	case s.name == "NAMES" && ErrorCode(err) == codeHostgroupLocked:
		// That was set once before, and only session_sqls came between.
		return fmt.Errorf("a statement of session_sqls ties the session to one of the proxy's servers (%w): remove it", err)
	case s.isRequired:
		return fmt.Errorf("the tap cannot read values rightly without SET %s, which fails (%w): if this is a proxy, connect to the server itself", s, err)
	}
	if c.manners.skip(s.name); ErrorCode(err) == codeHostgroupLocked {
		return errPinned
	}
	return nil
}

// set runs SET statements. Until they are proven harmless it then asks a question, since only that shows a pinned session.
func (c *Conn) set(ctx context.Context, isProven bool, statements ...string) error {
	for _, statement := range statements {
		if err := c.Exec(ctx, statement); err != nil {
			return err
		}
	}
	if isProven {
		return nil
	}
	return c.Exec(ctx, "SELECT 1")
}

// checkSelectLimit refuses a session in which a query would lose rows without a word.
func (c *Conn) checkSelectLimit(ctx context.Context) error {
	if !c.manners.skips(selectLimit) || c.server.Relative == Vitess {
		return nil
	}
	row, err := c.queryRow(ctx, "SELECT @@sql_select_limit < 9223372036854775807 LIMIT 1")
	if err == nil && row.Int(0) == 1 {
		return errors.New("sql_select_limit would cut tables short, and the session may not change it: " +
			"run SET GLOBAL sql_select_limit = DEFAULT, or if this is a proxy, connect to the server itself")
	}
	return err
}
