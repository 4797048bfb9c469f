package cascade

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tap-mysql/internal/source"
	"tap-mysql/internal/table"
	"tap-mysql/internal/testserver"
	"tap-mysql/internal/value"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// Text that a collation takes for equal has one sort key, whether it comes from a column or from the log.
func TestEqualTextHasOneSortKey(t *testing.T) {
	for _, flavor := range []testserver.Flavor{testserver.MySQL57, testserver.MySQL84, testserver.MariaDB} {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			s := testserver.Shared(t, flavor)
			server, name := source.Server{MariaDB: flavor == testserver.MariaDB, Major: 8}, s.NewDatabase(t)+".t"
			if flavor == testserver.MySQL57 {
				server.Major = 5
			}
			which := "COLLATION_NAME REGEXP '^(utf8mb4|latin1|cp1250|ucs2|sjis|tis620)_(bin|general|unicode|german|danish|czech|thai|turk|jap|0900|ja_|swedish_nopad|uca1400_a)'"
			if os.Getenv("TAP_ALL_FLAVORS") != "" {
				which = "CHARACTER_SET_NAME NOT IN ('binary', 'swe7')"
			}
			listing := "SELECT COLLATION_NAME, CHARACTER_SET_NAME FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY WHERE " + which
			if server.MariaDB {
				listing = strings.ReplaceAll(listing, " COLLATION_NAME", " FULL_COLLATION_NAME")
			}
			equalPairs := 0
			for _, row := range s.Rows(t, listing) {
				equalPairs += compareSortKeys(t, s, server, name, row[0], row[1])
			}
			if equalPairs < 200 {
				t.Errorf("only %d pairs were equal", equalPairs)
			}
		})
	}
}

// compareSortKeys fills the table of that name with words, and gives the number of pairs that the collation takes for equal.
func compareSortKeys(t *testing.T, s *testserver.Server, server source.Server, name, collation, charset string) (equalPairs int) {
	words := []string{
		"", " ", "a", "A", "a ", "a  ", "a\u00a0", "a\t", "á", "a\u0301", "ä", "ae", "æ", "aa", "å", "ss", "SS", "ß", "ß1", "ss1", "ßßßß", "ssssssss",
		"ch", "CH", "c\u00adh", "i", "I", "İ", "ı", "ﬃ", "ffi", "あ", "ア", "😀", "😁", "й", "и\u0306", "a\x00", "b", "ä ", "œuf", "oeuf",
	}
	column := &table.Column{Name: "w", Type: "varchar", Collation: table.ModernName(collation), Charset: table.ModernName(charset)}
	var values, logged []string
	for _, word := range words {
		if literal, err := value.Literal(column, word); err == nil {
			values = append(values, fmt.Sprintf("(%d, %s)", len(values), literal))
			logged = append(logged, "HEX("+sortKey(literal+" COLLATE "+table.Quote(column.Collation), column, server)+")")
		}
	}
	s.Exec(t, fmt.Sprintf("DROP TABLE IF EXISTS %s; CREATE TABLE %[1]s (n INT PRIMARY KEY, w VARCHAR(8) COLLATE %s) ENGINE MyISAM; INSERT INTO %[1]s VALUES %[3]s",
		name, collation, strings.Join(values, ", ")))
	fromLog := s.Rows(t, "SELECT "+strings.Join(logged, ", "))[0]
	for n, stored := range s.Rows(t, "SELECT HEX("+sortKey("w", column, server)+"), HEX(w) FROM "+name+" ORDER BY n") {
		if stored[0] != fromLog[n] {
			t.Errorf("%s: %s has the sort key %s in a column, and %s as a literal", collation, stored[1], stored[0], fromLog[n])
		}
	}
	for _, pair := range s.Rows(t, fmt.Sprintf("SELECT HEX(a.w), HEX(b.w), %s = %s FROM %s a JOIN %[3]s b ON a.w = b.w AND a.n < b.n",
		sortKey("a.w", column, server), sortKey("b.w", column, server), name)) {
		if equalPairs++; pair[2] != "1" {
			t.Errorf("%s: %s and %s are equal, and their sort keys are not", collation, pair[0], pair[1])
		}
	}
	return equalPairs
}
