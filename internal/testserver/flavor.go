package testserver

import (
	"os"
	"path/filepath"
)

// Flavor is a server product and version, named as scripts/install-tools names it.
type Flavor string

// The servers that the tap is tested against.
const (
	MySQL57 Flavor = "mysql-5.7"
	MySQL80 Flavor = "mysql-8.0"
	MySQL84 Flavor = "mysql-8.4"
	MySQL96 Flavor = "mysql-9.6"
	MariaDB Flavor = "mariadb"
	// MariaDB118 is not in All, and a Server of it has the Flavor MariaDB. With TAP_NEWER_MARIADB set, every MariaDB is this one.
	MariaDB118 Flavor = "mariadb-11.8"
)

// All lists every flavor.
var All = []Flavor{MySQL57, MySQL80, MySQL84, MySQL96, MariaDB}

func (f Flavor) daemon(bin string) string {
	if f == MariaDB {
		return filepath.Join(bin, "mariadbd")
	}
	return filepath.Join(bin, "mysqld")
}

// storageFlags trade durability against power loss for speed and size.
func (f Flavor) storageFlags(dataDir string) []string {
	flags := []string{
		"--no-defaults",
		"--datadir=" + dataDir,
		"--innodb-buffer-pool-size=128M",
		"--innodb-flush-log-at-trx-commit=2",
		"--innodb-doublewrite=0",
		"--innodb-use-native-aio=0",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	switch f {
	case MySQL57:
		return append(flags, "--innodb-log-file-size=24M")
	case MariaDB:
		return append(flags, "--innodb-log-file-size=32M")
	default:
		return append(flags, "--innodb-redo-log-capacity=32M", "--innodb-log-writer-threads=OFF")
	}
}

// serviceFlags turn on row logging and GTIDs, and leave row metadata at the server's default.
func (f Flavor) serviceFlags() []string {
	flags := []string{
		"--bind-address=" + loopback,
		"--skip-name-resolve",
		"--character-set-server=utf8mb4",
		"--max-allowed-packet=256M",
		"--max-connections=500",
		"--innodb-buffer-pool-load-at-startup=0",
		"--innodb-buffer-pool-dump-at-shutdown=0",
		"--log-bin=binlog",
		"--relay-log=relay",
		"--binlog-format=ROW",
		"--sync-binlog=0",
	}
	switch f {
	case MariaDB:
		return append(flags, "--log-slave-updates")
	case MySQL57:
		return append(flags, "--log-slave-updates", "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	default:
		return append(flags, "--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
}

// saysMaster reports whether the flavor knows only the older replication statements.
func (f Flavor) saysMaster() bool { return f == MySQL57 || f == MariaDB }
