package bookmarks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tap-mysql/internal/table"
)

// A definition's details follow the charset and collation in its first row. Release 0.1.0 refuses a trait that it does
// not know in a column's row, but passes over these, and drops them when it writes. The first part holds the table's
// traits, and each other part a column's place and traits, such as "0 auto_increment".

const detailsMark, versionedMark, rowEndMark = "details", "versioned", "row_end"

func storeDetails(d *table.Definition) []string {
	if d.Partial {
		return nil
	}
	parts := []string{detailsMark + flagWords(tableFlags(d))}
	if d.RowEnd != "" {
		parts[0] += " " + versionedMark
	}
	for at := range d.Columns {
		c := &d.Columns[at]
		traits := flagWords(columnFlags(c))
		if c.Zerofill != 0 {
			traits += " zerofill=" + strconv.Itoa(c.Zerofill)
		}
		if c.Skipped != 0 {
			traits += " skipped=" + strconv.Itoa(c.Skipped)
		}
		if c.Name == d.RowEnd {
			traits += " " + rowEndMark
		}
		if c.Formula != nil {
			traits += " formula=" + c.Formula.Digest + flagWords(formulaFlags(c.Formula))
			for _, input := range c.Formula.Inputs {
				if place := d.Find(input); place >= 0 {
					traits += " reads=" + strconv.Itoa(place)
				}
			}
		}
		if traits != "" {
			parts = append(parts, strconv.Itoa(at)+traits)
		}
	}
	return parts
}

// loadDetails passes over the traits of later releases.
func loadDetails(d *table.Definition, parts []string) error {
	if d.Partial = len(parts) == 0; d.Partial {
		return nil
	}
	traits := strings.Split(parts[0], " ")
	if setFlags(tableFlags(d), traits); slices.Contains(traits, versionedMark) {
		d.RowEnd = table.HiddenRowEnd
	}
	for _, part := range parts[1:] {
		words := strings.Split(part, " ")
		c, err := columnAt(d, words[0])
		if err != nil {
			return err
		}
		setFlags(columnFlags(c), words)
		for _, word := range words {
			if err := loadDetail(d, c, word); err != nil {
				return err
			}
		}
		if c.Formula != nil {
			setFlags(formulaFlags(c.Formula), words)
		}
	}
	return nil
}

func loadDetail(d *table.Definition, c *table.Column, trait string) (err error) {
	switch name, setting, _ := strings.Cut(trait, "="); {
	case name == "zerofill":
		c.Zerofill, err = strconv.Atoi(setting)
	case name == "skipped":
		var skipped uint64
		skipped, err = strconv.ParseUint(setting, 10, 16)
		c.Skipped = int(skipped)
	case name == rowEndMark:
		d.RowEnd = c.Name
	case name == "formula":
		c.Formula = &table.Formula{Digest: setting}
	case name == "reads" && c.Formula != nil:
		input, err := columnAt(d, setting)
		if err != nil {
			return err
		}
		c.Formula.Inputs = append(c.Formula.Inputs, input.Name)
	}
	return err
}

func columnAt(d *table.Definition, place string) (*table.Column, error) {
	at, err := strconv.Atoi(place)
	if err != nil || at < 0 || at >= len(d.Columns) {
		return nil, fmt.Errorf("no column has the place %q", place)
	}
	return &d.Columns[at], nil
}

// namedFlag is a trait that is stored as a word if it holds.
type namedFlag struct {
	word  string
	holds *bool
}

func tableFlags(d *table.Definition) []namedFlag {
	return []namedFlag{{"innodb", &d.InnoDB}, {"open", &d.IsOpen}}
}

func columnFlags(c *table.Column) []namedFlag {
	return []namedFlag{{"auto_increment", &c.AutoIncrement}, {"invisible", &c.Invisible}, {"virtual", &c.Virtual}}
}

func formulaFlags(f *table.Formula) []namedFlag {
	return []namedFlag{{"by_session", &f.BySession}, {"volatile", &f.Volatile}, {"defaults", &f.ReadsDefaults}, {"loose_text", &f.HasLooseText}}
}

func flagWords(flags []namedFlag) (words string) {
	for _, f := range flags {
		if *f.holds {
			words += " " + f.word
		}
	}
	return words
}

func setFlags(flags []namedFlag, words []string) {
	for _, f := range flags {
		*f.holds = slices.Contains(words, f.word)
	}
}
