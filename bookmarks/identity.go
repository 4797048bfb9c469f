package bookmarks

import (
	"errors"
	"fmt"

	"tap-mysql/internal/table"
)

// countsFormat is the server's start, and then its truncates, replacements and optimizes.
const countsFormat = "%s %d %d %d"

func storeIdentity(identity table.Identity) []string {
	if identity.Server == "" {
		return nil
	}
	parts := []string{identity.Server, identity.InnoDB, formatTime(identity.Created)}
	if c := identity.Counts; !c.Since.IsZero() {
		parts = append(parts, fmt.Sprintf(countsFormat, formatTime(c.Since), c.Truncates, c.Replacements, c.Optimizes))
	}
	return parts
}

func loadIdentity(parts []string) (identity table.Identity, err error) {
	if parts == nil {
		return identity, nil
	}
	if len(parts) != 3 && len(parts) != 4 {
		return identity, errors.New("it has too few or too many parts")
	}
	identity.Server, identity.InnoDB = parts[0], parts[1]
	if identity.Created, err = parseTime(parts[2]); err != nil || len(parts) == 3 {
		return identity, err
	}
	var since string
	c := &identity.Counts
	if _, err = fmt.Sscanf(parts[3], countsFormat, &since, &c.Truncates, &c.Replacements, &c.Optimizes); err == nil {
		c.Since, err = parseTime(since)
	}
	return identity, err
}
