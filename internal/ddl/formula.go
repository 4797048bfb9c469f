package ddl

import (
	"slices"
	"strings"

	"tap-mysql/internal/table"
)

// The functions by what can change their result. Any other is taken to depend on the session.
var (
	// steadyFunctions depend on their arguments alone. The list also has the keywords that a parenthesis can follow.
	steadyFunctions = strings.Fields(`
		and or xor not in is between like regexp rlike div mod case when then else interval binary collate escape as from for of
		both leading trailing cast convert char nchar varchar decimal double float default row
		if ifnull nullif coalesce isnull greatest least nvl2 strcmp field elt
		abs sign ceil ceiling floor round truncate pow power sqrt exp ln log log2 log10 pi sin cos tan cot asin acos atan atan2
		degrees radians conv bin oct hex unhex bit_count crc32 crc32c md5 sha sha1 sha2 to_base64 from_base64
		concat concat_ws left right mid substr substring substring_index insert replace repeat reverse space lpad rpad trim ltrim rtrim
		lower upper lcase ucase length octet_length char_length character_length bit_length ascii ord locate instr position
		find_in_set make_set export_set quote soundex weight_string charset collation format
		regexp_like regexp_instr regexp_replace regexp_substr
		uuid_to_bin bin_to_uuid is_uuid inet_aton inet_ntoa inet6_aton inet6_ntoa is_ipv4 is_ipv6
		point linestring polygon multipoint multilinestring multipolygon geometrycollection geomcollection column_get`)
	steadyFamilies = []string{"json_", "st_", "mbr"}
	// calendarWords are steady over times. Over text they follow the sql_mode, which says what a valid date is.
	calendarWords = strings.Fields(`
		date time datetime timestamp interval year quarter month day dayofmonth dayofweek dayofyear weekday weekofyear yearweek
		hour minute second microsecond extract last_day makedate maketime to_days from_days to_seconds time_to_sec sec_to_time
		datediff timediff timestampdiff timestampadd date_add date_sub adddate subdate addtime subtime period_add period_diff`)
	// volatileWords give another result each time. Only MariaDB takes them, and only in a virtual column.
	volatileWords = strings.Fields(`
		now sysdate curdate curtime current_date current_time current_timestamp localtime localtimestamp
		utc_date utc_time utc_timestamp rand random_bytes uuid uuid_short sys_guid connection_id`)
)

// ReadFormula reads a generated column's expression, as the server prints it. defaultOf gives a column's default as
// printed too, so that the digest changes with what DEFAULT() gives.
func ReadFormula(expression string, column *table.Column, in *table.Definition, defaultOf func(column string) string) *table.Formula {
	r := formulaReader{column: column, in: in, tokens: tokenize(expression)}
	for at := range r.tokens {
		if !r.read(at) {
			unknown := unknownFormula(column, in.Columns)
			unknown.Digest = digest(nil, expression)
			return unknown
		}
	}
	r.weighTypes()
	var defaults []string
	if r.ReadsDefaults {
		for _, name := range r.Inputs {
			defaults = append(defaults, defaultOf(name))
		}
		// On MariaDB, DEFAULT() evaluates a default such as NOW().
		if slices.ContainsFunc(tokenize(strings.Join(defaults, " ")), func(t token) bool { return t.is(volatileWords...) }) {
			r.Volatile, r.BySession = true, true
		}
	}
	r.Digest = digest(r.tokens, defaults...)
	return &r.Formula
}

// unknownFormula stands for an expression that may do anything.
func unknownFormula(of *table.Column, among []table.Column) *table.Formula {
	formula := &table.Formula{BySession: true, ReadsDefaults: true, HasLooseText: true}
	for _, column := range among {
		if column.Name != of.Name {
			formula.Inputs = append(formula.Inputs, column.Name)
		}
	}
	return formula
}

func tokenize(text string) (tokens []token) {
	l := lexer{text: []byte(text), context: &Context{}}
	for next := l.next(); next.kind != endToken; next = l.next() {
		tokens = append(tokens, next)
	}
	return tokens
}

type formulaReader struct {
	table.Formula
	column *table.Column
	in     *table.Definition
	tokens []token
	// values are the inputs of which the expression reads more than whether they are NULL, or their Unix time.
	values                []*table.Column
	usesCalendar, hasText bool
}

// read takes one token. It reports false if the text is not whole: MySQL 5.7 cuts it at a character beyond utf8mb3.
func (r *formulaReader) read(at int) bool {
	switch t := r.tokens[at]; {
	case t.is("'"):
		return false
	case t.kind == stringToken:
		r.hasText = true
		r.HasLooseText = r.HasLooseText || !isASCII(t.text)
	case t.quote != 0 && (at == 0 || !r.tokens[at-1].is("@")):
		return r.readInput(at)
	case t.is("/", "@"): // A quotient has the digits of div_precision_increment.
		r.BySession = true
	case t.kind == wordToken:
		r.readWord(strings.ToLower(t.value()), &cursor{ahead: r.tokens[at+1:]})
	}
	return true
}

func (r *formulaReader) readInput(at int) bool {
	input := r.in.Column(r.tokens[at].value())
	if input == nil {
		return false
	}
	if !slices.Contains(r.Inputs, input.Name) {
		r.Inputs = append(r.Inputs, input.Name)
	}
	before, after := cursor{ahead: r.tokens[max(at-2, 0):at]}, cursor{ahead: r.tokens[at+1:]}
	isInstant := input.Type == "timestamp" && before.sees("UNIX_TIMESTAMP (") && after.sees(")")
	isNullTest := after.sees("IS NULL", "IS NOT NULL") || before.sees("ISNULL (") && after.sees(")")
	if !isNullTest && !isInstant {
		r.values = append(r.values, input)
	}
	return true
}

func (r *formulaReader) readWord(word string, rest *cursor) {
	switch {
	case slices.Contains(calendarWords, word):
		r.usesCalendar = true
	case slices.Contains(volatileWords, word) && rest.sees("("), word == "unix_timestamp" && rest.sees("( )"):
		r.Volatile, r.BySession = true, true
	case !rest.sees("("), word[0] >= '0' && word[0] <= '9':
	case word == "default":
		r.ReadsDefaults = true
	case word == "unix_timestamp":
		argument := rest.group()
		input := r.in.Column(argument.identifier())
		r.BySession = r.BySession || input == nil || input.Type != "timestamp" || !argument.done()
	case word == "week": // Its second argument stands in for default_week_format.
		r.usesCalendar, r.BySession = true, r.BySession || len(rest.group().list()) < 2
	case word == "date_format":
		r.usesCalendar, r.BySession = true, r.BySession || !hasOnlyDigits(rest.group().list())
	case !slices.Contains(steadyFunctions, word) && !slices.ContainsFunc(steadyFamilies, func(f string) bool { return strings.HasPrefix(word, f) }):
		r.BySession = true
	}
}

// hasOnlyDigits reports whether the format of a DATE_FORMAT is free of names, which follow lc_time_names.
func hasOnlyDigits(arguments []*cursor) bool {
	if len(arguments) != 2 {
		return false
	}
	format := arguments[1]
	if isIntroducer(format.peek(0)) {
		format.take()
	}
	text := format.take()
	return text.kind == stringToken && format.done() &&
		!slices.ContainsFunc([]string{"%M", "%W", "%a", "%b"}, func(name string) bool { return strings.Contains(text.value(), name) })
}

// weighTypes notes where the session takes part in reading the inputs, or in making the result fit its column.
func (r *formulaReader) weighTypes() {
	isTime := func(c *table.Column) bool { return c.IsPointInTime() || c.Type == "time" }
	isText := func(c *table.Column) bool { return c.Charset != "" || c.Type == "json" }
	reads := func(test func(*table.Column) bool) bool { return slices.ContainsFunc(r.values, test) }

	byZone := r.column.Type == "timestamp" || reads(func(c *table.Column) bool { return c.Type == "timestamp" })
	// The sql_mode says whether CHAR is padded, which dates are valid, and whether a fraction of a second is rounded.
	byMode := reads(func(c *table.Column) bool { return c.Type == "char" }) ||
		(r.usesCalendar || isTime(r.column)) && reads(isText) ||
		isTime(r.column) && r.column.Type != "date" && reads(func(c *table.Column) bool { return c.Scale > r.column.Scale })
	// A TIME becomes a DATETIME by taking today's date.
	r.Volatile = r.Volatile || r.column.IsPointInTime() && len(r.values) == 1 && r.values[0].Type == "time"
	r.BySession = r.BySession || byZone || byMode || r.Volatile
	r.HasLooseText = r.HasLooseText || r.hasText && !reads(isText)
}
