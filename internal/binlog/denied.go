package binlog

import "strings"

// LacksGrants reports whether the log is being written as it should be, and only this user may not read it.
func (u *Unavailable) LacksGrants() bool { return strings.HasPrefix(u.Remedy, "run GRANT REPLICATION") }
