package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// IndirectWrites gives the other tables that a statement on written may change: those that its view
// definition or its triggers mention, and so on from them. known is false when the list may be short,
// because the user cannot see triggers or a definition, because a stored routine is called, or because
// written no longer exists.
func (c *Conn) IndirectWrites(ctx context.Context, written table.Name) (reached []table.Name, known bool, err error) {
	granted, err := c.readGrants(ctx)
	if err != nil {
		return nil, false, err
	}
	err = c.eachRow(ctx, tableScope(c.server, []table.Name{written}), "TABLES", "TABLE_TYPE", func(table.Name, Row) { known = true })
	if err != nil {
		return nil, false, err
	}
	queue := []table.Name{c.server.Fold(written)}
	for i := 0; i < len(queue); i++ {
		next, complete, err := c.mentionedBy(ctx, queue[i], granted)
		if err != nil {
			return nil, false, fmt.Errorf("following the triggers and views of %s: %w", queue[i], err)
		}
		known = known && complete
		for _, name := range next {
			if !slices.Contains(queue, name) {
				queue = append(queue, name)
			}
		}
	}
	return slices.SortedFunc(slices.Values(queue[1:]), compareNames), known, nil
}

// Functions holds the names of stored functions.
type Functions []string

// StoredFunctions gives those that the user can see.
func (c *Conn) StoredFunctions(ctx context.Context) (Functions, error) {
	rows, err := c.Query(ctx, "SELECT DISTINCT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION' AND ROUTINE_SCHEMA <> 'sys'")
	if err != nil {
		return nil, fmt.Errorf("listing stored functions: %w", err)
	}
	names := make(Functions, len(rows))
	for i, row := range rows {
		names[i] = row.Text(0)
	}
	return names, nil
}

// AreCalledBy reports whether a statement may call one of the functions.
func (f Functions) AreCalledBy(statement []byte) bool {
	return len(f) > 0 && slices.ContainsFunc(findMentions(string(statement)), func(m mention) bool {
		return m.called && slices.ContainsFunc(f, func(name string) bool { return strings.EqualFold(name, m.name) })
	})
}

// mentionedBy gives the tables that are named in the code attached to one table or view.
func (c *Conn) mentionedBy(ctx context.Context, owner table.Name, granted grants) (tables []table.Name, complete bool, err error) {
	code, complete, err := c.attachedCode(ctx, owner, granted)
	if err != nil || code == "" {
		return nil, complete, err
	}
	mentions := findMentions(code)
	candidates := make([]table.Name, len(mentions))
	for i, m := range mentions {
		candidates[i] = m.resolve(owner.Database)
	}
	err = c.eachRow(ctx, tableScope(c.server, candidates), "TABLES", "TABLE_TYPE", func(name table.Name, _ Row) {
		tables = append(tables, c.server.Fold(name))
	})
	if err != nil {
		return nil, false, err
	}
	routines, err := c.Query(ctx, "SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA <> 'sys'")
	if err != nil {
		return nil, false, err
	}
	seesAll := granted.cover("SELECT", "")
	for i, m := range mentions {
		isRoutine := m.called && slices.ContainsFunc(routines, func(row Row) bool { return strings.EqualFold(row.Text(0), m.name) })
		isTable := slices.Contains(tables, c.server.Fold(candidates[i]))
		if isRoutine || strings.EqualFold(m.name, "CALL") || !isTable && !seesAll && m.mayBeHidden(mentions) {
			complete = false
		}
	}
	return tables, complete, nil
}

// attachedCode gives a view's definition, or the bodies of a table's triggers.
func (c *Conn) attachedCode(ctx context.Context, owner table.Name, granted grants) (code string, complete bool, err error) {
	within := tableScope(c.server, []table.Name{owner})
	isView := false
	err = c.eachRow(ctx, within, "VIEWS", "VIEW_DEFINITION", func(_ table.Name, row Row) { isView, code = true, row.Text(0) })
	if err != nil || isView || len(within.members) == 0 {
		return code, code != "", err
	}
	rows, err := c.Query(ctx, "SELECT ACTION_STATEMENT FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = "+
		Literal(owner.Database)+" AND EVENT_OBJECT_TABLE = "+Literal(owner.Table))
	for _, row := range rows {
		code += row.Text(0) + "\n;"
	}
	// Without the privilege, triggers are left out of the list with no sign.
	return code, granted.cover("TRIGGER", owner.Database), err
}

// mention is a name in SQL text. It may be that of anything: a table, a column, a function, a keyword.
type mention struct {
	qualifier, name string
	called          bool
}

const identifierPattern = "(`(?:[^`]|``)+`|\"[^\"\\s]+\"|[\\w$\\x{80}-\\x{ffff}]+)"

// mentionPattern also matches inside strings and comments: where they end depends on the sql_mode, and a
// name too many is harmless.
var mentionPattern = regexp.MustCompile(identifierPattern + `(?:\s*\.\s*` + identifierPattern + `)?(\s*\()?`)

func findMentions(code string) []mention {
	var mentions []mention
	for _, match := range mentionPattern.FindAllStringSubmatch(code, -1) {
		m := mention{name: unquote(match[1]), called: match[3] != ""}
		if match[2] != "" {
			m.qualifier, m.name = m.name, unquote(match[2])
		}
		mentions = append(mentions, m)
	}
	return mentions
}

func unquote(identifier string) string {
	if identifier[0] == '`' || identifier[0] == '"' {
		identifier, _ = cutQuoted(identifier)
	}
	return identifier
}

func (m mention) resolve(database string) table.Name {
	if m.qualifier != "" {
		database = m.qualifier
	}
	return table.Name{Database: database, Table: m.name}
}

// everydayCalls are keywords and built-in functions that are often followed by a parenthesis.
var everydayCalls = strings.Fields(`and as cast coalesce concat count current_timestamp current_user elseif exists from if ifnull in
	join json_object lower max min not now on or select sum then upper user value values when where`)

// mayBeHidden reports whether a name that is not a visible table could be a routine or a table on which the
// user has no grant.
func (m mention) mayBeHidden(all []mention) bool {
	if m.qualifier == "" || strings.EqualFold(m.qualifier, "NEW") || strings.EqualFold(m.qualifier, "OLD") {
		return m.called && !slices.Contains(everydayCalls, strings.ToLower(m.name))
	}
	isAlias := slices.ContainsFunc(all, func(other mention) bool { return other.name == m.qualifier })
	return m.called || !isAlias
}
