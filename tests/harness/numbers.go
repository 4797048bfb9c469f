package harness

import (
	"fmt"
	"strings"
)

// Numbers returns a derived table whose column n runs from 1 to count, in no set order. It works
// on every flavor: 5.7 has no recursive queries.
func Numbers(count int) string {
	const digits = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
		"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	var tables []string
	sum := "1"
	for weight := 1; weight == 1 || weight < count; weight *= 10 {
		tables = append(tables, fmt.Sprintf("%s d%d", digits, weight))
		sum += fmt.Sprintf(" + %[1]d * d%[1]d.d", weight)
	}
	return fmt.Sprintf("(SELECT %[1]s AS n FROM %s WHERE %[1]s <= %[3]d) numbers", sum, strings.Join(tables, ", "), count)
}
