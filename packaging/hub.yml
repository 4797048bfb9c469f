# The plugin's definition in the format of Meltano Hub. In a Meltano project (see docs/getting-started.md), run:
#
#   echo TAP_MYSQL_PIP_URL=/path/to/checkout >> .env
#   meltano add --from-ref /path/to/checkout/packaging/hub.yml tap-mysql
#
# The capabilities and settings are written by "go generate ./internal/settings". There is no metadata rule
# for the replication method, since it would override default_replication_method and streams.
name: tap-mysql
namespace: tap_mysql
variant: go
label: MySQL and MariaDB
description: Full, incremental and log-based replication, with switches between them that need no reload
keywords: [database, mysql, mariadb, cdc]
maintenance_status: development
executable: tap-mysql
# Set this variable to a checkout, a wheel or a git+ URL. Whoever publishes the tap puts its address here, and adds repo.
pip_url: ${TAP_MYSQL_PIP_URL}
capabilities:
  - about
  - activate-version
  - batch
  - catalog
  - discover
  - log-based
  - state
  - structured-logging
settings_group_validation:
  - [host, user]
  - [socket, user]
  - [sqlalchemy_url]
settings:
  - name: host
    label: Host
    kind: string
    description: Host name or address of the server. Required unless `socket` is set.
  - name: port
    label: Port
    kind: integer
    description: 'Port of the server. Default: `3306`.'
  - name: user
    label: User
    kind: string
    description: Account to log in as. Required. It needs SELECT, plus REPLICATION SLAVE and REPLICATION CLIENT for the log.
  - name: password
    label: Password
    kind: string
    sensitive: true
    description: Password or token of the account.
  - name: password_command
    label: Password Command
    kind: array
    description: A program and its arguments, run without a shell for each new connection. What it prints is the password.
  - name: auth
    label: Auth
    kind: options
    description: 'How to log in: with a password, or with an Amazon RDS IAM token that is made for each new connection. Default: `password`.'
    options: [{label: password, value: password}, {label: aws_iam, value: aws_iam}]
  - name: socket
    label: Socket
    kind: string
    description: Path of a Unix socket, used in place of `host` and `port`.
  - name: database
    label: Database
    kind: string
    description: Default database of the connection. It does not limit discovery; `filter_dbs` does.
  - name: session_sqls
    label: Session SQLs
    kind: array
    description: Statements to run on each new connection. They cannot change how values are encoded.
  - name: server_id
    label: Server ID
    kind: integer
    description: Replica id under which the log is read. Random when unset, so that taps do not disconnect each other.
  - name: ssl
    label: SSL
    kind: boolean
    description: Require TLS.
  - name: ssl_mode
    label: SSL Mode
    kind: options
    description: 'How strictly TLS is used. When unset: PREFERRED; REQUIRED when `ssl` is true; VERIFY_CA with `ssl_ca`; VERIFY_IDENTITY with `ssl_ca` and `internal_hostname`.'
    options: [{label: DISABLED, value: DISABLED}, {label: PREFERRED, value: PREFERRED}, {label: REQUIRED, value: REQUIRED}, {label: VERIFY_CA, value: VERIFY_CA}, {label: VERIFY_IDENTITY, value: VERIFY_IDENTITY}]
  - name: ssl_ca
    label: SSL CA
    kind: string
    description: 'Certificate authority that signed the server''s certificate: PEM text or a path.'
  - name: ssl_cert
    label: SSL Cert
    kind: string
    description: 'Client certificate: PEM text or a path.'
  - name: ssl_key
    label: SSL Key
    kind: string
    sensitive: true
    description: 'Private key of the client certificate: PEM text or a path.'
  - name: internal_hostname
    label: Internal Hostname
    kind: string
    description: Name to expect in the server's certificate, where it differs from `host`.
  - name: ssh_tunnel.enable
    label: SSH Tunnel Enable
    kind: boolean
    description: 'Connect through the SSH tunnel. Default: `false`.'
  - name: ssh_tunnel.host
    label: SSH Tunnel Host
    kind: string
    description: Host name or address of the bastion.
  - name: ssh_tunnel.port
    label: SSH Tunnel Port
    kind: integer
    description: 'SSH port of the bastion. Default: `22`.'
  - name: ssh_tunnel.username
    label: SSH Tunnel Username
    kind: string
    description: 'Account on the bastion. Default: `root`.'
  - name: ssh_tunnel.private_key
    label: SSH Tunnel Private Key
    kind: string
    sensitive: true
    description: Private key of the account on the bastion.
  - name: ssh_tunnel.private_key_password
    label: SSH Tunnel Private Key Password
    kind: string
    sensitive: true
    description: Passphrase of the private key.
  - name: ssh_tunnel.host_key
    label: SSH Tunnel Host Key
    kind: string
    description: Public key that the bastion must show. When unset, any key is accepted and a warning gives its fingerprint.
  - name: filter_dbs
    label: Filter DBs
    kind: string
    description: Databases to discover, as a comma list or an array of names or globs. When unset, all but the system databases.
  - name: select
    label: Select
    kind: array
    description: Globs of `stream` or `stream.column`; a leading `!` excludes, and `\.` is a dot in a stream's name. Used only when no catalog is given, or for `include_new_tables`. When unset, every base table.
  - name: default_replication_method
    label: Default Replication Method
    kind: options
    description: 'Method of a stream for which neither the catalog nor `streams` names one. A stream that cannot use it (a view, or no replication key) is copied whole. Default: `FULL_TABLE`.'
    options: [{label: FULL_TABLE, value: FULL_TABLE}, {label: INCREMENTAL, value: INCREMENTAL}, {label: LOG_BASED, value: LOG_BASED}]
  - name: streams
    label: Streams
    kind: object
    description: Options for single streams, keyed by a stream's name or a glob. Where several keys match, the more specific one wins, option by option.
  - name: mask_secret
    label: Mask Secret
    kind: string
    sensitive: true
    description: Key that makes the mask `hash` an HMAC-SHA-256, so that a value cannot be found by hashing guesses. It also seals the cursor of a copy by a masked key.
  - name: stream_name_format
    label: Stream Name Format
    kind: string
    description: 'Name of a stream in messages and in the state, made of `{database}`, `{table}` and plain text. Default: `{database}-{table}`.'
  - name: source_name
    label: Source Name
    kind: string
    description: Name of this server in the records of merged streams, where jobs on several servers fill one stream.
  - name: include_new_tables
    label: Include New Tables
    kind: boolean
    description: 'Also sync the tables that `select` matches and the catalog does not list, and under `--follow` those that appear. It needs `select`. Default: `false`.'
  - name: include_new_columns
    label: Include New Columns
    kind: boolean
    description: 'Send columns that the catalog does not list yet. Default: `false`.'
  - name: lookback_seconds
    label: Lookback Seconds
    kind: integer
    description: 'INCREMENTAL reads again this far behind a time-valued key, to catch late commits. Default: `0`.'
  - name: bridge_margin_seconds
    label: Bridge Margin Seconds
    kind: integer
    description: 'A bridge over a log gap starts no later than this long before the last sync. Default: `900`.'
  - name: initial_copy
    label: Initial Copy
    kind: boolean
    description: 'Copy the table before LOG_BASED follows the log. When false, it starts with changes only. Default: `true`.'
  - name: on_log_gap
    label: On Log Gap
    kind: options
    description: 'What to do when the saved log position is gone. `bridge` catches up by replication key, and recopies a stream that has no time-valued key. Default: `bridge`.'
    options: [{label: bridge, value: bridge}, {label: recopy, value: recopy}, {label: fail, value: fail}]
  - name: on_schema_change
    label: On Schema Change
    kind: options
    description: 'What to do when a change of the table leaves delivered rows stale. Default: `recopy`.'
    options: [{label: recopy, value: recopy}, {label: warn, value: warn}, {label: fail, value: fail}]
  - name: on_truncate
    label: On Truncate
    kind: options
    description: 'What to do after TRUNCATE, a table dropped and made again, or partitions removed. Default: `recopy`.'
    options: [{label: recopy, value: recopy}, {label: warn, value: warn}, {label: fail, value: fail}]
  - name: on_statement_dml
    label: On Statement DML
    kind: options
    description: 'What to do when a write is logged as SQL text instead of rows. Default: `recopy`.'
    options: [{label: recopy, value: recopy}, {label: warn, value: warn}, {label: fail, value: fail}]
  - name: on_missing_table
    label: On Missing Table
    kind: options
    description: 'What to do when a selected table does not exist, or the user may not read it. Default: `warn`.'
    options: [{label: warn, value: warn}, {label: fail, value: fail}]
  - name: on_cascade
    label: On Cascade
    kind: options
    description: 'What to do when a foreign key may have changed rows that the log does not show, and no `cascade_index` can say which. Default: `warn`.'
    options: [{label: warn, value: warn}, {label: recopy, value: recopy}, {label: fail, value: fail}]
  - name: on_keyless_change
    label: On Keyless Change
    kind: options
    description: 'What to do when a row of a table with no key is updated or deleted, which a target cannot apply. Default: `warn`.'
    options: [{label: warn, value: warn}, {label: recopy, value: recopy}, {label: fail, value: fail}]
  - name: max_auto_recopy_rows
    label: Max Auto Recopy Rows
    kind: integer
    description: 'A larger table is never recopied unasked: `recopy` acts as `warn`, or as `fail` for a log gap. Default: `50000000`.'
  - name: target
    label: Target
    kind: options
    description: The loader that reads the tap's output; `sdk` is any other on the Singer SDK's stock SQL sink. It sets the defaults of the next five settings, and lets the tap avoid that loader's faults.
    options: [{label: target-pg, value: target-pg}, {label: meltanolabs-target-postgres, value: meltanolabs-target-postgres}, {label: pipelinewise-target-postgres, value: pipelinewise-target-postgres}, {label: target-duckdb, value: target-duckdb}, {label: target-jsonl, value: target-jsonl}, {label: meltanolabs-target-snowflake, value: meltanolabs-target-snowflake}, {label: target-bigquery, value: target-bigquery}, {label: target-redshift, value: target-redshift}, {label: target-clickhouse, value: target-clickhouse}, {label: sdk, value: sdk}]
  - name: tinyint1_as_boolean
    label: TINYINT(1) As Boolean
    kind: boolean
    description: 'Send TINYINT(1) as a boolean instead of an integer. Default: `true`.'
  - name: date_as_datetime
    label: Date As Datetime
    kind: boolean
    description: 'Send DATE as `2024-01-02T00:00:00+00:00` instead of `2024-01-02`. Default: `true`.'
  - name: decimal_as_string
    label: Decimal As String
    kind: boolean
    description: 'Send DECIMAL as a string, for targets that read numbers as doubles. Default: `false`.'
  - name: json_as_string
    label: Json As String
    kind: boolean
    description: 'Send JSON as a string of JSON text, for targets that cannot load a JSON value that is only a string. Default: `false`.'
  - name: activate_version
    label: Activate Version
    kind: boolean
    description: 'Send ACTIVATE_VERSION after a finished copy, so that the target can retire rows that are gone. Default: `true`.'
  - name: add_log_metadata
    label: Add Log Metadata
    kind: boolean
    description: 'Add `_sdc_operation` and a sortable `_sdc_sequence_key` to records, for append-only targets. Default: `false`.'
  - name: cascade_index
    label: Cascade Index
    kind: string
    description: A folder that outlives the run. With it, the rows that foreign keys change are sent, although the log does not hold them.
  - name: max_record_bytes
    label: Max Record Bytes
    kind: integer
    description: 'Longest message line. The default is Meltano''s limit, 50 MiB. Default: `52428800`.'
  - name: on_oversized_record
    label: On Oversized Record
    kind: options
    description: 'What to do with a longer record. The string `null` (quoted in YAML) empties its largest column and leaves a standing warning. Default: `fail`.'
    options: [{label: fail, value: fail}, {label: "null", value: "null"}]
  - name: batch_config.encoding.format
    label: Batch Config Encoding Format
    kind: options
    description: 'Format of the batch files. Default: `jsonl`.'
    options: [{label: jsonl, value: jsonl}, {label: parquet, value: parquet}]
  - name: batch_config.encoding.compression
    label: Batch Config Encoding Compression
    kind: options
    description: Compression of the batch files. When unset, `gzip` for JSONL and `snappy` for Parquet. JSONL takes only `gzip` and `none`.
    options: [{label: gzip, value: gzip}, {label: none, value: none}, {label: snappy, value: snappy}, {label: zstd, value: zstd}]
  - name: batch_config.storage.root
    label: Batch Config Storage Root
    kind: string
    description: 'Where the batch files go: a path, or a URL on `file://`, `s3://`, `gs://` or `az://`. When unset, the working directory.'
  - name: batch_config.storage.endpoint
    label: Batch Config Storage Endpoint
    kind: string
    description: URL of an S3-compatible store, for every `s3://` place, a lake included.
  - name: batch_config.storage.prefix
    label: Batch Config Storage Prefix
    kind: string
    description: Start of each batch file's name.
  - name: batch_config.batch_size
    label: Batch Config Batch Size
    kind: integer
    description: 'Most rows in one batch file. Default: `10000`.'
  - name: batch_config.scope
    label: Batch Config Scope
    kind: options
    description: 'Which rows go into files: those of a stream''s first copy, or also those of later copies, key queries and the log. Default: `first_copy`.'
    options: [{label: first_copy, value: first_copy}, {label: all, value: all}]
  - name: follow
    label: Follow
    kind: boolean
    description: 'Keep reading the log until stopped, as `--follow` does. Default: `false`.'
  - name: parallelism
    label: Parallelism
    kind: integer
    description: 'Most connections that copy at one time. Default: `2`.'
  - name: chunk_rows
    label: Chunk Rows
    kind: integer
    description: Most rows in one query of a copy. Chunks are sized in bytes below this bound.
  - name: max_rows_per_second
    label: Max Rows Per Second
    kind: integer
    description: Most rows to copy in a second. When unset or 0, no limit.
  - name: max_threads_running
    label: Max Threads Running
    kind: integer
    description: Pause between chunks while the server's Threads_running is above this. When unset or 0, no limit.
  - name: state_interval_seconds
    label: State Interval Seconds
    kind: string
    description: 'Time between STATE messages. 0 prints one at every safe point. A STATE of over 32 kB with no news is printed less often. Default: `5`.'
  - name: flush_interval_seconds
    label: Flush Interval Seconds
    kind: string
    description: 'Under `--follow`, how often the target is made to load what it holds: by `tap-mysql run`, or else as far as `target` allows. 0 leaves it to the target. Default: `60`.'
  - name: target_timeout_seconds
    label: Target Timeout Seconds
    kind: string
    description: '`tap-mysql run` kills a target that takes no input, or does not finish, for this long. Default: `3600`.'
  - name: summary_path
    label: Summary Path
    kind: string
    description: 'File for a JSON summary of the run: each stream''s action, reason, counts and warnings.'
  - name: metrics_address
    label: Metrics Address
    kind: string
    description: 'Where to serve Prometheus `/metrics` and `/healthz` during a sync: `HOST:PORT`, or a bare port on loopback. When unset, nothing is served.'
  - name: filter_schemas
    label: Filter Schemas
    kind: array
    description: The same as `filter_dbs`. When both are set, both lists are discovered.
  - name: verify_mode
    label: Verify Mode
    kind: boolean
    description: When true, the server's certificate is checked, as with `ssl_mode` VERIFY_CA.
  - name: check_hostname
    label: Check Hostname
    kind: boolean
    description: When true, the name in the server's certificate is checked too, as with `ssl_mode` VERIFY_IDENTITY.
  - name: sqlalchemy_url
    label: SQLAlchemy URL
    kind: string
    sensitive: true
    description: A `mysql://user:password@host:port/database` URL, which wins over those five settings. Its query is read as `sqlalchemy_options`.
  - name: sqlalchemy_options
    label: SQLAlchemy Options
    kind: object
    sensitive: true
    description: Driver options. `unix_socket` and the TLS options are honoured, an unknown TLS option is refused, and the rest are ignored.
  - name: use_gtid
    label: Use GTID
    kind: boolean
    description: 'Ignored: GTIDs are used whenever the server has them.'
  - name: engine
    label: Engine
    kind: string
    description: 'Ignored: the tap detects MySQL and MariaDB.'
