package tests

import (
	"fmt"
	"strings"

	"tap-mysql/internal/testserver"
	"tap-mysql/tests/harness"
	"tap-mysql/tests/oracle"
)

const resyncWords = "`tap-mysql state resync`"

func running(statements string) func(*patient) { return func(p *patient) { p.Exec(statements) } }

func using(method string) func(*patient) { return func(p *patient) { p.SetMethod(method) } }

func editing(changes harness.Bookmark) func(*patient) { return func(p *patient) { p.edit(changes) } }

func setting(name string, value any) func(*patient) {
	return func(p *patient) { p.Config[name] = value }
}

func syncing(method, table string) func(*patient) {
	return func(p *patient) { p.synced(method, table) }
}

func inTurn(steps ...func(*patient)) func(*patient) {
	return func(p *patient) {
		for _, step := range steps {
			step(p)
		}
	}
}

func byKey(column string) func(*patient) {
	return func(p *patient) { p.SetOption("t", "replication_key", column) }
}

func underPolicy(policy, statements string) trouble {
	return trouble{
		says: policy + " is fail", exitCode: 1, mends: true,
		provoke:  inTurn(syncing(logBased, keyedTable), setting(policy, "fail"), running(statements+"; INSERT INTO t (id) VALUES (9)")),
		remedies: remedies{resyncWords: (*patient).resync, "set " + policy + " to warn": setting(policy, "warn")},
	}
}

// notForTheLog is a table that LOG_BASED is asked for by name, and cannot serve.
func notForTheLog(flavor testserver.Flavor, says, table string) trouble {
	selecting := func(method string) func(*patient) { return func(p *patient) { p.Select("t", method, "u") } }
	return trouble{
		says: says, exitCode: 1, flavor: flavor,
		provoke:  inTurn(running(table), selecting(logBased), func(p *patient) { p.nameKeyProperties("id") }),
		remedies: remedies{fullTable: selecting(fullTable), incremental: selecting(incremental)},
	}
}

var withLargeRow = inTurn(setting("max_record_bytes", 10000), syncing(logBased, keyedTable+"; ALTER TABLE t ADD body TEXT"),
	running("UPDATE t SET body = REPEAT('x', 20000) WHERE id = 2"))

const plainTable = "CREATE TABLE t (id INT PRIMARY KEY, v INT); " + firstThree

func versionedTable(period string) string {
	return fmt.Sprintf("CREATE TABLE t (id INT PRIMARY KEY, %s, began %s AS ROW START, ended %[2]s AS ROW END, "+
		"PERIOD FOR SYSTEM_TIME (began, ended)) WITH SYSTEM VERSIONING; %s", stampedColumns, period, firstThree)
}

var streamErrors = []trouble{
	underPolicy("on_truncate", "TRUNCATE t"),
	underPolicy("on_cascade", "CREATE TABLE parent (id INT PRIMARY KEY) SELECT v AS id FROM t; "+
		"ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES parent (id) ON DELETE CASCADE; REPLACE INTO parent VALUES (1), (77)"),
	underPolicy("on_truncate", "DROP TABLE t; "+plainTable+"; DELETE FROM t"),
	underPolicy("on_schema_change", "ALTER TABLE t ADD c INT DEFAULT 5"),
	underPolicy("on_statement_dml", "SET binlog_format = STATEMENT; DELETE FROM t WHERE id = 1; SET binlog_format = ROW"),
	notForTheLog("", "is a view", keyedTable+"; RENAME TABLE t TO base; CREATE VIEW t AS SELECT * FROM base"),
	notForTheLog("", "uses the MRG_MYISAM engine", keyedTable+"; ALTER TABLE t ENGINE = MyISAM, RENAME part; "+
		"CREATE TABLE t LIKE part; ALTER TABLE t ENGINE = MERGE UNION = (part) INSERT_METHOD = LAST"),
	notForTheLog(testserver.MariaDB, "is system-versioned by transaction ids", versionedTable("BIGINT UNSIGNED")),
	{
		says: "cannot see which column tells its history", exitCode: 1, flavor: testserver.MariaDB,
		provoke: func(p *patient) {
			p.Exec(versionedTable("TIMESTAMP(6)")+"; REVOKE SELECT ON `%s`.* FROM '%[1]s'@'%%'", p.Database)
			p.grant("SELECT (id, v, u, began) ON t")
		},
		remedies: remedies{
			"its ROW END column": func(p *patient) { p.grant("SELECT (ended) ON t") },
			"the whole table":    func(p *patient) { p.grant("SELECT ON t") },
		},
	},
	{
		says: "INCREMENTAL needs a replication key", exitCode: 2,
		provoke: inTurn(syncing(logBased, plainTable), editing(harness.Bookmark{"replication_method": incremental})),
		remedies: remedies{
			"in the catalog": func(p *patient) { p.Select("t", incremental, "id") },
			"in the config":  byKey("id"),
			"the bookmark":   editing(harness.Bookmark{"replication_key": "id"}),
		},
	},
	{
		says: `the replication key "revision" is not a column`, exitCode: 2,
		provoke:  inTurn(byKey("revision"), syncing(incremental, keyedTable+"; ALTER TABLE t ADD revision INT"), running("ALTER TABLE t DROP revision")),
		remedies: remedies{"name one of its columns": byKey("id")},
	},
	{
		says: "replication_key_value does not fit", exitCode: 2,
		provoke: inTurn(syncing(incremental, keyedTable), editing(harness.Bookmark{"replication_key_value": "yesterday"})),
		remedies: remedies{
			"correct it":     editing(harness.Bookmark{"replication_key_value": "2024-01-01"}),
			"set it to null": editing(harness.Bookmark{"replication_key_value": nil}),
		},
	},
	{
		says: "replication_key_value was edited for u", exitCode: 2,
		provoke: inTurn(syncing(incremental, keyedTable), byKey("id"), editing(harness.Bookmark{"replication_key_value": 2})),
		remedies: remedies{
			`set replication_key to "id" too`: editing(harness.Bookmark{"replication_key": "id"}),
			"set the value to null":           editing(harness.Bookmark{"replication_key_value": nil}),
		},
	},
	{
		says: `replication_key was changed to "v" in the state`, exitCode: 2,
		provoke:  inTurn(byKey("id"), syncing(incremental, keyedTable), editing(harness.Bookmark{"replication_key": "v"})),
		remedies: remedies{"change it there instead": byKey("v")},
	},
	{
		says: "replication_key_value is set in the state", exitCode: 2,
		provoke: inTurn(syncing(logBased, plainTable), editing(harness.Bookmark{"replication_key_value": 2})),
		remedies: remedies{
			"name its column":       editing(harness.Bookmark{"replication_key": "id"}),
			"set the value to null": editing(harness.Bookmark{"replication_key_value": nil}),
		},
	},
	{
		says: "the edited position", exitCode: 2,
		provoke: inTurn(syncing(logBased, plainTable), editing(harness.Bookmark{"log_pos": 5})),
		remedies: remedies{
			"correct it": func(p *patient) {
				file, offset, _ := endOfLog(p.t, p.Server)
				p.edit(harness.Bookmark{"log_file": file, "log_pos": offset})
			},
			"set log_file, log_pos and gtid to null": editing(harness.Bookmark{"log_file": nil, "log_pos": nil, "gtid": nil}),
		},
	},
	{
		says: "copy_ranges do not fit the table", exitCode: 2,
		provoke:  inTurn(syncing(logBased, keyedTable), editing(harness.Bookmark{"copy_key": []string{"id"}, "copy_ranges": [][][]string{{{"two"}, nil}}})),
		remedies: remedies{resyncWords: (*patient).resync},
	},
	{
		says: "is not as the tap wrote it", exitCode: 2,
		provoke:  inTurn(syncing(logBased, keyedTable), editing(harness.Bookmark{"table_identity": []string{"lost"}}), running("DELETE FROM t WHERE id = 1")),
		remedies: remedies{"remove the bookmark": (*patient).removeBookmark},
	},
	{
		says: "no column of", exitCode: 2,
		provoke: func(p *patient) {
			p.Exec(keylessTable)
			p.Select("t", logBased, "")
			for _, column := range []string{"id", "v", "u"} {
				p.Metadata("t", column)["selected"] = false
			}
		},
		remedies: remedies{
			"select at least one": func(p *patient) { p.Metadata("t", "id")["selected"], p.omit = true, []string{"v", "u"} },
			"deselect the stream": func(p *patient) { p.Metadata("t")["selected"], p.isDeselected = false, true },
		},
	},
	{
		says: "key properties (old) are not all columns", exitCode: 2,
		provoke: func(p *patient) {
			p.Exec(keyedTable + "; ALTER TABLE t RENAME COLUMN id TO old")
			p.Select("t", logBased, "")
			p.Config["include_new_columns"] = true
			p.sync()
			p.Exec("ALTER TABLE t RENAME COLUMN old TO id; DELETE FROM t WHERE id = 1")
		},
		remedies: remedies{
			"correct them":      func(p *patient) { p.nameKeyProperties("id") },
			"--refresh-catalog": func(p *patient) { p.Discover(); p.Select("t", logBased, "") },
		},
	},
	{
		says: "has the name of a field that the tap adds", exitCode: 1,
		provoke: inTurn(syncing(logBased, keyedTable), running("ALTER TABLE t ADD _sdc_deleted_at INT; UPDATE t SET _sdc_deleted_at = 1, v = 0")),
		remedies: remedies{
			"deselect":  func(p *patient) { p.deselect("_sdc_deleted_at") },
			"rename it": running("ALTER TABLE t RENAME COLUMN _sdc_deleted_at TO removed"),
		},
	},
	{
		says: "key column `d` holds", exitCode: 1,
		provoke: inTurn(syncing(logBased, "CREATE TABLE t (id INT, v INT, d ENUM('', 'a') DEFAULT 'a', PRIMARY KEY (id, d)); "+firstThree),
			running("SET sql_mode = ''; INSERT INTO t VALUES (4, 4, 0)")),
		remedies: remedies{"choose other key properties": func(p *patient) { p.nameKeyProperties("id") }},
	},
	{
		says: "is NULL in a row", exitCode: 1,
		provoke: func(p *patient) {
			p.Exec(keyedTable)
			p.nameKeyProperties("v")
			p.sync()
			p.Exec("INSERT INTO t (id) VALUES (4)")
		},
		remedies: remedies{"choose key properties that are never NULL": func(p *patient) { p.nameKeyProperties("id") }},
	},
	{
		says: "over max_record_bytes", exitCode: 1, provoke: withLargeRow,
		remedies: remedies{
			"raise that limit":    setting("max_record_bytes", 30000),
			"deselect the column": func(p *patient) { p.deselect("body") },
			"set on_oversized_record to null": inTurn(setting("on_oversized_record", "null"), func(p *patient) { p.sync() },
				setting("max_record_bytes", 30000), (*patient).mendBothWays),
		},
	},
}

var addingAKey = inTurn(running("ALTER TABLE t ADD PRIMARY KEY (id)"), startingOver)

func startingOver(p *patient) {
	p.Destination, p.loaded = &oracle.Destination{}, nil
	p.resync()
}

var standingWarnings = []trouble{
	{
		says: "it was not copied again because", mends: true,
		provoke: inTurn(syncing(logBased, keyedTable+"; ANALYZE TABLE t"), setting("max_auto_recopy_rows", 1), running("ALTER TABLE t MODIFY v CHAR(9)")),
	},
	{
		says: "it was not copied again because", mends: true,
		provoke: inTurn(syncing(incremental, keyedTable), setting("on_schema_change", "warn"), running("ALTER TABLE t ADD c INT DEFAULT 5")),
	},
	{
		says:     "with activate_version off",
		provoke:  inTurn(setting("activate_version", false), syncing(logBased, keyedTable), running("TRUNCATE t")),
		remedies: remedies{"verify --repair": (*patient).repair},
	},
	{
		says: "was sent as null", mends: true, provoke: inTurn(withLargeRow, setting("on_oversized_record", "null")),
		remedies: remedies{"raise that limit": setting("max_record_bytes", 30000)},
	},
	{
		says: "were not delivered: the bookmark had no log position", mends: true,
		provoke: inTurn(syncing(fullTable, keyedTable), editing(harness.Bookmark{"log_file": nil, "log_pos": nil, "gtid": nil}),
			running("DELETE FROM t WHERE id = 1"), setting("initial_copy", false), using(logBased)),
	},
	{
		says: "the source's clock went back", mends: true,
		provoke: inTurn(syncing(incremental, keyedTable), editing(harness.Bookmark{"synced_at": "2099-01-01T00:00:00Z"}),
			running("SET timestamp = UNIX_TIMESTAMP() - 7200; UPDATE t SET v = 0 WHERE id = 1")),
	},
	{
		says: "was below the bookmark's", mends: true,
		provoke: inTurn(byKey("id"), syncing(incremental, keyedTable), running("DELETE FROM t; INSERT INTO t (id) VALUES (1), (2)")),
	},
	{
		says: "may be out of date, since", mends: true,
		provoke: inTurn(func(p *patient) { p.grant("PROCESS ON *.*") }, syncing(incremental, keyedTable), running("SET sql_log_bin = 0; TRUNCATE t")),
	},
	{
		says: "and the target keeps its rows",
		provoke: func(p *patient) {
			// With so near a name beside it, a stream that has no bookmark looks like a typo.
			p.Exec("CREATE TABLE tt (id INT PRIMARY KEY)")
			p.Config["select"] = []string{p.Stream("t"), p.Stream("tt")}
			p.synced(logBased, keyedTable)
			p.Exec("DELETE FROM t WHERE id = 1; RENAME TABLE t TO away; UPDATE away SET v = 0")
		},
		remedies: remedies{
			"remove this bookmark and any select entry": func(p *patient) {
				p.Config["select"], p.isDeselected = []string{p.Stream("tt")}, true
				p.removeBookmark()
			},
			"bring the table back": running("RENAME TABLE away TO t"),
		},
	},
	{
		says: "through a trigger, view or routine", mends: true,
		provoke: inTurn(syncing(logBased, keyedTable), running("CREATE VIEW w AS SELECT * FROM t; SET binlog_format = STATEMENT; DELETE FROM w WHERE id = 1")),
		remedies: remedies{
			"binlog_format=ROW": running("DELETE FROM w WHERE id = 2"),
			"grant TRIGGER and SHOW VIEW": func(p *patient) {
				p.grant("TRIGGER, SHOW VIEW ON " + p.Database + ".*")
				p.Exec("SET binlog_format = STATEMENT; DELETE FROM w WHERE id = 2")
			},
		},
	},
	{
		says: "the source lost rows of",
		provoke: inTurn(syncing(logBased, keyedTable), running("CREATE /* gh-ost */ TABLE _t_gho LIKE t; ALTER /* gh-ost */ TABLE _t_gho ADD c INT; "+
			"INSERT INTO _t_gho (id, v, u) SELECT * FROM t; INSERT INTO t (id) VALUES (4); RENAME /* gh-ost */ TABLE t TO _t_del, _t_gho TO t")),
		remedies: remedies{"._t_del before": inTurn(running("INSERT INTO t (id, v, u) SELECT * FROM _t_del WHERE id = 4"), (*patient).emptyWarnings)},
	},
	{
		says:    "may differ from a copy in virtual column",
		provoke: inTurn(syncing(logBased, keylessTable+"; ALTER TABLE t ADD d DATE AS (DATE(u))"), running(inTokyo+"INSERT INTO t (id, u) VALUES (4, '2024-01-02 03:00')")),
		// TestSessionColumnWithoutAKeyIsWarnedOf adds a key.
		remedies: remedies{"leave the column out": func(p *patient) { p.deselect("d"); p.resync() }},
	},
	{
		says:     "the target keeps rows that were updated or deleted",
		provoke:  inTurn(syncing(logBased, keylessTable), running("UPDATE t SET v = 0 WHERE id = 1; DELETE FROM t WHERE id = 2")),
		remedies: remedies{"add one": addingAKey, resyncWords: (*patient).resync},
	},
	{
		says: "written as the copy began",
		provoke: func(p *patient) {
			// The copy of t waits for that of a, which waits for the target.
			p.Exec(keylessTable+"; CREATE TABLE a (id INT PRIMARY KEY, padding TEXT) SELECT n AS id, REPEAT('x', 4000) AS padding FROM %s", harness.Numbers(200))
			p.Config["select"], p.Config["parallelism"] = nil, 1
			p.SetMethod(fullTable)
			tap := p.Start()
			tap.UntilRecords("a", 1)
			p.Exec("INSERT INTO t (id) VALUES (4)")
			tap.Wait().AssertSucceeded()
			p.SetMethod(logBased)
		},
		remedies: remedies{"add one": addingAKey, resyncWords: (*patient).resync},
	},
	{
		says: "the reading of the log was cut short",
		provoke: func(p *patient) {
			p.Config["on_statement_dml"], p.Config["max_record_bytes"] = "fail", 10000
			p.synced(logBased, keylessTable+"; ALTER TABLE t ADD body TEXT")
			p.Exec("INSERT INTO t (id, body) VALUES (4, 'small'), (5, REPEAT('x', 20000))")
			p.try().AssertFailed(1, "max_record_bytes")
			p.Config["max_record_bytes"] = 30000
		},
		remedies: remedies{"add one": addingAKey, resyncWords: (*patient).resync},
	},
	{
		says:     "a query by replication key sends some again",
		provoke:  syncing(incremental, keylessTable),
		remedies: remedies{"add one": addingAKey, "name key properties in the catalog": func(p *patient) { p.nameKeyProperties("id"); startingOver(p) }},
	},
	{
		// No message can take a row from a stream with no key, so verify has a remedy of its own.
		says:    "with activate_version off",
		provoke: inTurn(setting("activate_version", false), syncing(logBased, keylessTable), running("TRUNCATE t; INSERT INTO t (id) VALUES (4)")),
		remedies: remedies{"verify --repair": func(p *patient) {
			p.verify("--repair").AssertFailed(3, "empty those tables and run "+resyncWords)
			startingOver(p)
			p.sync()
			p.repair()
		}},
	},
}

func restarting(flags ...string) func(*patient) {
	return func(p *patient) { p.Server.Restart(p.t, flags...) }
}

func purging(p *patient) { p.Server.PurgeLogs(p.t) }

// hiding has a server with some flags take a delete that its log will not show.
func hiding(flags ...string) func(*patient) {
	return func(p *patient) {
		p.synced(logBased, keyedTable)
		p.Server.Restart(p.t, strings.Fields(strings.ReplaceAll(strings.Join(flags, " "), "{db}", p.Database))...)
		p.Exec("DELETE FROM t WHERE id = 1")
	}
}

// asSilentReplica moves the pipeline to a new replica, and then has that stop logging what it applies.
func asSilentReplica(p *patient) {
	primary, replica := p.Server, testserver.Start(p.t, p.Server.Flavor, "--replicate-do-db="+p.Database)
	primary.ResetLog(p.t)
	replica.Exec(p.t, fmt.Sprintf("SET sql_log_bin = 0; CREATE DATABASE %s; CREATE USER %[1]s IDENTIFIED BY 'throwaway'; "+
		"GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT, SLAVE MONITOR ON *.* TO %[1]s", p.Database))
	replica.ReplicateFrom(p.t, primary)
	p.Exec(keyedTable)
	replica.AwaitReplication(p.t, primary)
	p.Server, p.primary = replica, primary
	p.sync()
	replica.Restart(p.t, "--log-slave-updates=OFF")
	primary.Exec(p.t, "USE "+p.Database+"; DELETE FROM t WHERE id = 1")
	replica.AwaitReplication(p.t, primary)
}

var serverTroubles = []trouble{
	{
		says: "a call of a stored function", flavor: testserver.MariaDB, mends: true,
		provoke: inTurn(syncing(logBased, keyedTable), running("CREATE FUNCTION prune() RETURNS INT DETERMINISTIC BEGIN DELETE FROM t WHERE id = 1; RETURN 1; END"),
			running("SET binlog_format = STATEMENT; SELECT prune()")),
	},
	{
		says: "and changes that did not move the replication key", flavor: testserver.MariaDB, mends: true,
		provoke: inTurn(syncing(logBased, keyedTable), running("DELETE FROM t WHERE id = 1; UPDATE t SET v = 0, u = '2024-01-01' WHERE id = 2"), purging),
	},
	{
		says: "on_log_gap is fail", exitCode: 1, flavor: testserver.MariaDB,
		provoke:  inTurn(syncing(logBased, keyedTable), running("DELETE FROM t WHERE id = 1"), purging, setting("on_log_gap", "fail")),
		remedies: remedies{resyncWords: (*patient).resync},
	},
	{
		says: "an unclean stop can cost", flavor: testserver.MariaDB, mends: true,
		// The write stands for one that the crash took from the log.
		provoke: inTurn(syncing(logBased, keyedTable), running("SET sql_log_bin = 0; DELETE FROM t WHERE id = 1; FLUSH ENGINE LOGS"),
			func(p *patient) { p.Server.Crash() }, restarting()),
	},
	{
		says: "the binary log is off", exitCode: 1, flavor: testserver.MariaDB, mends: true,
		provoke: hiding("--skip-log-bin"), remedies: remedies{"start the server with log_bin": restarting()},
	},
	{
		says: "binlog_ignore_db keeps changes", exitCode: 1, flavor: testserver.MariaDB, mends: true,
		provoke:  hiding("--binlog-ignore-db={db}"),
		remedies: remedies{"change that setting": restarting(), "use another replication method": using(fullTable)},
	},
	{
		says: "and changes made then may be missing", flavor: testserver.MariaDB, mends: true,
		provoke: inTurn(hiding("--binlog-do-db=other"), func(p *patient) { p.try().AssertFailed(1, "binlog_do_db") }, restarting()),
	},
	{
		says: "the server ran a TRUNCATE", flavor: testserver.MariaDB, mends: true,
		provoke: inTurn(restarting("--binlog-ignore-db=mysql"), syncing(logBased, keyedTable),
			func(p *patient) { p.Exec("USE mysql; TRUNCATE %s.t", p.Database) }),
		remedies: remedies{"grant the user PROCESS": func(p *patient) { p.grant("PROCESS ON *.*") }, "remove the filter": restarting()},
	},
	{
		says: "keeps replicated changes out of its binary log", exitCode: 1, flavor: testserver.MariaDB, mends: true,
		provoke: asSilentReplica,
		remedies: remedies{
			"restart it with log_slave_updates=ON": restarting(),
			"connect to the primary":               func(p *patient) { p.Server = p.primary },
			"RESET SLAVE ALL":                      inTurn(running("STOP SLAVE"), (*patient).runPrintedSQL),
		},
	},
	{
		says: "binlog_format is MIXED", exitCode: 1, flavor: testserver.MySQL57,
		provoke:  inTurn(syncing(logBased, keyedTable), running("SET GLOBAL binlog_format = MIXED"), running("DELETE FROM t WHERE id = 1")),
		remedies: remedies{"run SET GLOBAL": (*patient).runPrintedSQL},
	},
	{
		says: "server_id is 0", exitCode: 1, flavor: testserver.MySQL57,
		provoke:  inTurn(syncing(logBased, keyedTable), running("SET GLOBAL server_id = 0"), running("DELETE FROM t WHERE id = 1")),
		remedies: remedies{"run SET GLOBAL": (*patient).runPrintedSQL},
	},
}
