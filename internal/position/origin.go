package position

import "strconv"

// Origin names the server on which the transaction first ran, as a Position's Server does. It is "" with no GTID.
func (g GTID) Origin() string {
	switch {
	case g == GTID{}:
		return ""
	case g.MariaDB:
		return "mariadb-" + strconv.FormatUint(uint64(g.ServerID), 10)
	default:
		return g.Source.uuidText()
	}
}
