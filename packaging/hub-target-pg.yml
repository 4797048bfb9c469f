# The loader's definition in the format of Meltano Hub. In a Meltano project (see docs/getting-started.md), run:
#
#   echo TAP_MYSQL_PIP_URL=/path/to/checkout >> .env
#   meltano add --from-ref /path/to/checkout/packaging/hub-target-pg.yml target-pg
#
# The capabilities and settings are written by "go generate ./internal/settings".
name: target-pg
namespace: target_pg
variant: go
label: PostgreSQL
description: Loads every value exactly, by COPY, and follows renames and wider types without a reload
keywords: [database, postgres, postgresql]
maintenance_status: development
executable: target-pg
# The loader is in the tap's wheel. Set this variable to a checkout, that wheel or a git+ URL.
pip_url: ${TAP_MYSQL_PIP_URL}
dialect: postgres
capabilities:
  - about
  - activate-version
  - batch
  - hard-delete
  - soft-delete
  - structured-logging
  - target-schema
settings_group_validation:
  - [host, user, database]
  - [sqlalchemy_url]
settings:
  - name: host
    label: Host
    kind: string
    description: Host name or address of the server, or the folder of its Unix socket. Required unless `sqlalchemy_url` is set.
  - name: port
    label: Port
    kind: integer
    description: 'Port of the server. Default: `5432`.'
  - name: user
    label: User
    kind: string
    description: Role to log in as. Required unless `sqlalchemy_url` is set.
  - name: password
    label: Password
    kind: string
    sensitive: true
    description: Password of the role. When unset, `PGPASSWORD` and `~/.pgpass` apply.
  - name: database
    label: Database
    kind: string
    description: Database to load. Required unless `sqlalchemy_url` is set.
  - name: sqlalchemy_url
    label: SQLAlchemy URL
    kind: string
    sensitive: true
    description: A `postgresql://` URL, used in place of the settings above and those of TLS.
  - name: ssl_enable
    label: SSL Enable
    kind: boolean
    description: 'Connect as `ssl_mode` says. When off, TLS is used if the server offers it, and the server is not verified. Default: `false`.'
  - name: ssl_mode
    label: SSL Mode
    kind: options
    description: 'How strictly TLS is used under `ssl_enable`, in the words of libpq. Default: `verify-full`.'
    options: [{label: disable, value: disable}, {label: allow, value: allow}, {label: prefer, value: prefer}, {label: require, value: require}, {label: verify-ca, value: verify-ca}, {label: verify-full, value: verify-full}]
  - name: ssl_certificate_authority
    label: SSL Certificate Authority
    kind: string
    description: 'Authority that signed the server''s certificate: PEM text or a path. When unset, `~/.postgresql/root.crt` or the system''s.'
  - name: ssl_client_certificate_enable
    label: SSL Client Certificate Enable
    kind: boolean
    description: 'Log in with a client certificate. Default: `false`.'
  - name: ssl_client_certificate
    label: SSL Client Certificate
    kind: string
    description: 'Client certificate: PEM text or a path. When unset, `~/.postgresql/postgresql.crt`.'
  - name: ssl_client_private_key
    label: SSL Client Private Key
    kind: string
    sensitive: true
    description: 'Private key of the client certificate: PEM text or a path. When unset, `~/.postgresql/postgresql.key`.'
  - name: default_target_schema
    label: Default Target Schema
    kind: string
    description: Schema for every table. When unset, the stream `a-b` goes to the table `b` of the schema `a`.
  - name: tables
    label: Tables
    kind: array
    description: 'Tables for single streams, as `[{"stream": "shop-order-items", "schema": "shop", "table": "order_items"}]`. The schema or the table may be left out.'
  - name: hard_delete
    label: Hard Delete
    kind: boolean
    description: 'Remove deleted and retired rows, instead of setting their `_sdc_deleted_at`. Default: `false`.'
  - name: activate_version
    label: Activate Version
    kind: boolean
    description: 'Retire the rows that a new copy of a stream no longer has. Default: `true`.'
  - name: add_record_metadata
    label: Add Record Metadata
    kind: boolean
    description: 'Add the Singer SDK''s five columns that say when a row was extracted and loaded. `_sdc_deleted_at` and `_sdc_table_version` are always kept. Default: `true`.'
  - name: sanitize_null_text_characters
    label: Sanitize Null Text Characters
    kind: boolean
    description: 'Store U+FFFD for a NUL character or half of a surrogate pair, with a warning, instead of failing. A key is never altered. Default: `false`.'
  - name: truncate_nanoseconds
    label: Truncate Nanoseconds
    kind: boolean
    description: 'Cut a date-time to microseconds, with a warning, instead of failing. A key is never altered. Default: `false`.'
  - name: interpret_content_encoding
    label: Interpret Content Encoding
    kind: boolean
    description: 'Make a new column a `bytea` if its schema has the `contentEncoding` `base16`. Default: `false`.'
  - name: flush_interval_seconds
    label: Flush Interval Seconds
    kind: string
    description: 'Longest time for which a record or a state waits for more input. Default: `1`.'
  - name: parallelism
    label: Parallelism
    kind: integer
    description: 'Most tables that are loaded at once, each on a connection of its own. Default: `4`.'
  - name: lock_timeout_seconds
    label: Lock Timeout Seconds
    kind: string
    description: 'Longest wait for a lock, or for another loader to leave a table. Default: `60`.'
