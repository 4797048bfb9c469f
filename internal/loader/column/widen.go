package column

import "fmt"

// Join gives the type that a column needs under a declaration. It holds every value that have does.
func Join(have Type, d Declared) Type {
	from, to := have.Kind, d.Type.Kind
	switch {
	case len(d.allows) == 0, have.Array && d.isOnly("array"):
		return have
	case have.Array || from == JSONB || to == JSONB:
		return Type{Kind: JSONB}
	case from.isNumber() && to.isNumber():
		return joinNumbers(have, d)
	case from == Date && to.isInstant() && d.definite, from == Time && to == Interval:
		return d.Type
	case from == to, from == Text, from.isInstant() && to.isInstant(), from == Bytea && d.isHex, from == Interval && to == Time:
		return have
	case (from == Interval || from == UUID) && d.isOnly("string") && to == Text && !d.definite:
		// The same column, declared without its source type.
		return have
	}
	return Type{Kind: Text}
}

func joinNumbers(have Type, d Declared) Type {
	want := d.Type
	switch {
	case have.Kind == Boolean:
		return want
	case want.Kind == Boolean || !d.definite && (want.Kind == Bigint || have.Kind >= Numeric):
		return have
	case have.Kind <= Bigint && want.Kind <= Bigint, have.Kind.isFloat() && want.Kind.isFloat():
		return Type{Kind: max(have.Kind, want.Kind)}
	}
	haveWhole, haveScale := have.digits()
	wantWhole, wantScale := want.digits()
	if haveWhole == 0 && haveScale == 0 || wantWhole == 0 && wantScale == 0 {
		return Type{Kind: Numeric}
	}
	if have.Kind <= Bigint && wantScale == 0 && wantWhole < haveWhole {
		return have
	}
	scale := max(haveScale, wantScale)
	return numeric(max(haveWhole, wantWhole)+scale, scale)
}

// digits counts those before and after the point. Both are zero if the type sets no such limit.
func (t Type) digits() (whole, scale int) {
	if t.Kind == Numeric {
		return t.Length - t.Scale, t.Scale
	}
	return map[Kind]int{Smallint: 5, Integer: 10, Bigint: 19}[t.Kind], 0
}

// Widen gives the next type that holds both a column's values and one more, or have if the declaration allows none.
func Widen(have Type, d Declared, value []byte) Type {
	var ladder []Kind
	switch kind := have.Kind; {
	case have.Array:
		ladder = []Kind{JSONB}
	case Smallint <= kind && kind <= Bigint:
		ladder = []Kind{Bigint, Numeric}
	case kind.isNumber() && kind != Boolean:
		ladder = []Kind{Numeric}
	case kind == Date:
		ladder = []Kind{Timestamptz}
	case kind == Time:
		ladder = []Kind{Interval}
	case kind == Text:
		ladder = []Kind{Text}
	}
	if len(d.allows) == 0 {
		ladder = append(ladder, JSONB)
	} else if d.anyString {
		ladder = append(ladder, Text)
	}
	for _, kind := range ladder {
		wider := Type{Kind: kind}
		if _, err := NewEncoder(wider, d, Options{})(nil, value); wider != have && (err == nil || IsAltered(err)) {
			return wider
		}
	}
	return have
}

// Conversion gives the SQL for a column's values in a type that Join or Widen chose. It spells text as the tap does.
func Conversion(name string, from, to Type) string {
	switch {
	case to.Kind == JSONB && (from.Array || from.Kind.isNumber()):
		return "to_jsonb(" + name + ")"
	case to.Kind == JSONB:
		return "to_jsonb(" + asText(name, from) + ")"
	case to.Kind == Text:
		return asText(name, from)
	case from.Kind == Boolean:
		return name + "::integer"
	case from.Kind.isFloat():
		// A direct cast keeps only 6 or 15 digits, or invents some.
		return fmt.Sprintf("%s::text::%s", name, to)
	case from.Kind == Date && to.Kind == Timestamptz:
		return name + "::timestamp AT TIME ZONE 'UTC'"
	}
	return fmt.Sprintf("%s::%s", name, to)
}

func asText(name string, from Type) string {
	switch from.Kind {
	case Timestamptz:
		name = "(" + name + " AT TIME ZONE 'UTC')"
		fallthrough
	case Timestamp:
		return fmt.Sprintf(`replace(to_char(%s, 'YYYY-MM-DD"T"HH24:MI:SS.US'), '.000000', '') || '+00:00'`, name)
	case Time, Interval:
		return fmt.Sprintf(`CASE WHEN strpos(%[1]s::text, '.') = 0 THEN %[1]s::text ELSE rpad(%[1]s::text, strpos(%[1]s::text, '.') + 6, '0') END`, name)
	case Bytea:
		return "upper(encode(" + name + ", 'hex'))"
	}
	return name + "::text"
}
