package drift

import (
	"slices"
	"strings"

	"tap-mysql/bookmarks"
)

// A standing warning about the destination outlasts the copies that the tap makes unasked, since they do not mend it.
// Each kind has an opening of its own.
const (
	aboutDestination = "in the destination, "

	// AlterDue holds a stream until a person has altered its table.
	AlterDue = aboutDestination + "the table must be altered: "
	// TypeInDoubt and OrderInDoubt are left where no loader is named, and the messages rely on what only some do.
	TypeInDoubt  = aboutDestination + "a column may be of the wrong type: "
	OrderInDoubt = aboutDestination + "older rows may have overwritten newer ones: "
	// RowsUnversioned is about rows that no activation retires.
	RowsUnversioned = aboutDestination + "rows with no version are not retired: "
)

// AboutDestination gives those of the warnings that a copy does not mend.
func AboutDestination(warnings []string) (lasting []string) {
	for _, warning := range warnings {
		if strings.HasPrefix(warning, aboutDestination) {
			lasting = append(lasting, warning)
		}
	}
	return lasting
}

// AwaitsAlter reports whether one of the warnings holds its stream.
func AwaitsAlter(warnings []string) bool {
	return slices.ContainsFunc(warnings, func(warning string) bool { return strings.HasPrefix(warning, AlterDue) })
}

// Withdraw removes the standing warnings that have one of the openings.
func Withdraw(b *bookmarks.Bookmark, openings ...string) {
	b.Warnings = slices.DeleteFunc(slices.Clone(b.Warnings), func(warning string) bool {
		return slices.ContainsFunc(openings, func(opening string) bool { return strings.HasPrefix(warning, opening) })
	})
}
