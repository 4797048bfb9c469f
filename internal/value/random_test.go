package value_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/internal/spec"
	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value"
)

// TestRandomTables runs a few fixed seeds. TAP_MYSQL_VALUE_SEEDS asks for more.
func TestRandomTables(t *testing.T) {
	seeds, err := strconv.ParseUint(os.Getenv("TAP_MYSQL_VALUE_SEEDS"), 10, 64)
	if err != nil {
		seeds = 8
	}
	onEachServer(t, func(t *testing.T, f *fixture) {
		for seed := range seeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				f.checkRandomTable(t, dice{rand.New(rand.NewPCG(seed, 0)), f.Flavor})
			})
		}
	})
}

func (f *fixture) checkRandomTable(t *testing.T, d dice) {
	var columns, keys, rows []string
	var makers []func() string
	for i := range 20 {
		name, maker := d.column()
		columns, makers = append(columns, fmt.Sprintf("c%d %s NULL", i, name)), append(makers, maker)
		if !unordered.MatchString(name) && !unindexed.MatchString(name) {
			keys = append(keys, fmt.Sprintf("KEY (c%d)", i))
		}
	}
	for range 30 {
		row := []string{"NULL"}
		for _, maker := range makers {
			if d.IntN(10) == 0 {
				row = append(row, "NULL")
			} else {
				row = append(row, maker())
			}
		}
		rows = append(rows, "("+strings.Join(row, ", ")+")")
	}
	created := f.create(t, strings.Join(append(columns, keys...), ", "), "INSERT IGNORE INTO @t VALUES "+strings.Join(rows, ", "))
	read := f.bothWays(t, created, value.Options{Values: spec.Values{Tinyint1AsBoolean: d.flip(), DateAsDatetime: d.flip(), DecimalAsString: d.flip()}})
	for i := 1; i < len(created.Columns); i++ {
		if created.IndexLedBy(created.Columns[i].Name) != nil {
			f.checkLiterals(t, created, i, read[:3])
		}
	}
}

type dice struct {
	*rand.Rand
	flavor testserver.Flavor
}

func (d dice) flip() bool { return d.IntN(2) == 0 }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) repeat(most int, separator string, part func() string) string {
	parts := make([]string, d.IntN(most+1))
	for i := range parts {
		parts[i] = part()
	}
	return strings.Join(parts, separator)
}

// column gives a type, and a maker of SQL for its values. The server cuts down those that are out of range.
func (d dice) column() (string, func() string) {
	scale := fmt.Sprintf("(%d)", d.IntN(7))
	switch d.IntN(15) {
	case 0:
		return d.pick("TINYINT", "TINYINT(1)", "SMALLINT", "MEDIUMINT", "INT", "BIGINT") + d.pick("", " UNSIGNED", " ZEROFILL"), d.integer
	case 1:
		return fmt.Sprintf("BIT(%d)", 1+d.IntN(64)), d.unsigned
	case 2, 3:
		digits := 1 + d.IntN(65)
		places := d.IntN(min(digits, 30) + 1)
		return fmt.Sprintf("DECIMAL(%d,%d)", digits, places) + d.pick("", "", " ZEROFILL"), func() string { return d.decimal(digits-places, places) }
	case 4:
		return d.pick("FLOAT", "DOUBLE", "FLOAT(9,3)", "DOUBLE(20,5)"), d.double
	case 5:
		return d.pick("DATE", "DATETIME"+scale), func() string { return d.moment(0, 9999) }
	case 6:
		return "TIMESTAMP" + scale, func() string { return d.moment(1970, 2038) }
	case 7:
		return "TIME" + scale, func() string { return fmt.Sprintf("'%s%d:%s'", d.pick("", "-"), d.IntN(839)>>d.IntN(11), d.minutes()) }
	case 8, 9:
		set := d.pick("utf8mb4", "utf8mb4", "utf8mb3", "latin1", "utf16", "utf32", "ucs2", "cp1251", "sjis", "gbk", "eucjpms")
		return d.pick("CHAR(12)", "CHAR(100)", "VARCHAR(12)", "VARCHAR(100)", "TEXT") + " CHARSET " + set, func() string { return sqlText(d.text()) }
	case 10:
		return d.pick("BINARY(6)", "VARBINARY(6)", "BLOB"), func() string { return "X'" + d.repeat(6, "", d.hexByte) + "'" }
	case 11:
		return d.pick("ENUM('z','é','a')", "SET('z','é','a')"), func() string { return strconv.Itoa(d.IntN(8)) }
	case 12:
		if d.flavor == testserver.MariaDB {
			return d.pick("INET6", "UUID"), d.sixteenBytes
		}
	}
	return "JSON", func() string { return sqlText(d.document(3)) }
}

func sqlText(text string) string { return fmt.Sprintf("_utf8mb4 X'%X'", text) }

func (d dice) unsigned() string { return strconv.FormatUint(d.Uint64()>>d.IntN(64), 10) }

func (d dice) integer() string { return d.pick("", "-") + d.unsigned() }

func (d dice) decimal(whole, places int) string {
	digit := func() string { return d.pick("0", "0", "9", strconv.Itoa(d.IntN(10))) }
	return d.pick("", "-") + "0" + d.repeat(whole, "", digit) + "." + d.repeat(places, "", digit)
}

func (d dice) double() string {
	f := d.NormFloat64() * math.Pow10((d.IntN(600)-300)>>d.IntN(8))
	return strconv.FormatFloat(f, 'e', d.IntN(19)-1, 64)
}

func (d dice) moment(first, last int) string {
	return fmt.Sprintf("'%04d-%02d-%02d %02d:%s'", first+d.IntN(last-first+1), d.IntN(13), d.IntN(32), d.IntN(24), d.minutes())
}

func (d dice) minutes() string {
	return fmt.Sprintf("%02d:%02d.%06d", d.IntN(60), d.IntN(60), d.IntN(1e6)*d.IntN(2))
}

func (d dice) text() string {
	return d.repeat(10, "", func() string {
		return d.pick("a", "B", " ", "long run of text", "é", "ж", "表", "😀", `"`, `\`, "'", "\u2028", "\x7F", string(rune(d.IntN(32))))
	})
}

func (d dice) hexByte() string { return d.pick("00", "20", "FF", fmt.Sprintf("%02X", d.IntN(256))) }

func (d dice) sixteenBytes() string {
	digits := ""
	for range 8 {
		digits += d.pick("0000", "0000", "0000", "FFFF", d.hexByte()+d.hexByte(), "1"+d.hexByte()+"1")
	}
	// MariaDB refuses some UUIDs whose version is above 7.
	return "X'" + digits[:12] + d.pick("0", "0", "1", "4", "7") + digits[13:] + "'"
}

func (d dice) document(depth int) string {
	quoted := func() string {
		text, _ := json.Marshal(d.text())
		return string(text)
	}
	switch kind := d.IntN(5 + 3*depth); {
	case kind == 0:
		return d.pick("null", "true", "false")
	case kind == 1:
		return d.integer()
	case kind == 2:
		return quoted()
	case kind < 5:
		return d.double()
	case d.flip():
		return "[ " + d.repeat(5, ",\n", func() string { return d.document(depth - 1) }) + "]"
	}
	return "{" + d.repeat(5, ", ", func() string { return quoted() + " : " + d.document(depth-1) }) + "}"
}
