version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - makezero
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point only downwards. Each rule is a layer, and allows the layers below it.
      rules:
        verify:
          files: ["${base-path}/internal/verify/*.go", "!$test"]
          list-mode: lax
          deny: &upwards [{pkg: tap-mysql/, desc: imports point only to lower layers}]
          allow: [tap-mysql/streams, tap-mysql/bookmarks, tap-mysql/catalog, tap-mysql/internal/rows,
                  tap-mysql/internal/binlog, tap-mysql/internal/source, tap-mysql/internal/ddl,
                  tap-mysql/internal/keyset, tap-mysql/internal/filter, tap-mysql/internal/value,
                  tap-mysql/internal/singer, tap-mysql/internal/position, tap-mysql/internal/progress,
                  tap-mysql/internal/textfile, tap-mysql/internal/spec, tap-mysql/internal/table,
                  tap-mysql/internal/fault, tap-mysql/internal/pgclient]
        loader:
          files: ["${base-path}/internal/loader/**", "${base-path}/cmd/target-pg/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: tap-mysql/, desc: the loader shares only the messages and generic packages with the tap}]
          allow: [tap-mysql/internal/loader, tap-mysql/internal/singer, tap-mysql/internal/pgclient,
                  tap-mysql/internal/process, tap-mysql/internal/progress, tap-mysql/internal/textfile,
                  tap-mysql/internal/table, tap-mysql/internal/fault]
        streams:
          files: ["${base-path}/streams/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/bookmarks, tap-mysql/catalog, tap-mysql/internal/rows, tap-mysql/internal/binlog,
                  tap-mysql/internal/source, tap-mysql/internal/ddl, tap-mysql/internal/keyset,
                  tap-mysql/internal/filter, tap-mysql/internal/value, tap-mysql/internal/singer,
                  tap-mysql/internal/position, tap-mysql/internal/progress, tap-mysql/internal/textfile,
                  tap-mysql/internal/spec, tap-mysql/internal/table, tap-mysql/internal/fault]
        bookmarks:
          files: ["${base-path}/bookmarks/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/catalog, tap-mysql/internal/rows, tap-mysql/internal/binlog, tap-mysql/internal/source,
                  tap-mysql/internal/ddl, tap-mysql/internal/keyset, tap-mysql/internal/filter,
                  tap-mysql/internal/value, tap-mysql/internal/singer, tap-mysql/internal/position,
                  tap-mysql/internal/progress, tap-mysql/internal/textfile, tap-mysql/internal/spec,
                  tap-mysql/internal/table, tap-mysql/internal/fault]
        catalog:
          files: ["${base-path}/catalog/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/rows, tap-mysql/internal/binlog, tap-mysql/internal/source,
                  tap-mysql/internal/ddl, tap-mysql/internal/keyset, tap-mysql/internal/filter,
                  tap-mysql/internal/value, tap-mysql/internal/singer, tap-mysql/internal/position,
                  tap-mysql/internal/progress, tap-mysql/internal/textfile, tap-mysql/internal/spec,
                  tap-mysql/internal/table, tap-mysql/internal/fault]
        rows:
          files: ["${base-path}/internal/rows/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/binlog, tap-mysql/internal/source, tap-mysql/internal/ddl,
                  tap-mysql/internal/keyset, tap-mysql/internal/filter, tap-mysql/internal/value,
                  tap-mysql/internal/singer, tap-mysql/internal/position, tap-mysql/internal/progress,
                  tap-mysql/internal/textfile, tap-mysql/internal/spec, tap-mysql/internal/table,
                  tap-mysql/internal/fault]
        binlog:
          files: ["${base-path}/internal/binlog/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/source, tap-mysql/internal/ddl, tap-mysql/internal/keyset,
                  tap-mysql/internal/filter, tap-mysql/internal/value, tap-mysql/internal/singer,
                  tap-mysql/internal/position, tap-mysql/internal/progress, tap-mysql/internal/textfile,
                  tap-mysql/internal/spec, tap-mysql/internal/table, tap-mysql/internal/fault]
        source:
          files: ["${base-path}/internal/source/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/ddl, tap-mysql/internal/keyset, tap-mysql/internal/filter,
                  tap-mysql/internal/value, tap-mysql/internal/singer, tap-mysql/internal/position,
                  tap-mysql/internal/progress, tap-mysql/internal/textfile, tap-mysql/internal/spec,
                  tap-mysql/internal/table, tap-mysql/internal/fault]
        ddl-keyset-filter:
          files:
            - ${base-path}/internal/ddl/*.go
            - ${base-path}/internal/keyset/*.go
            - ${base-path}/internal/filter/*.go
            - "!$test"
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/value, tap-mysql/internal/singer, tap-mysql/internal/position,
                  tap-mysql/internal/progress, tap-mysql/internal/textfile, tap-mysql/internal/spec,
                  tap-mysql/internal/table, tap-mysql/internal/fault]
        value:
          files: ["${base-path}/internal/value/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/value/,
                  tap-mysql/internal/singer, tap-mysql/internal/position, tap-mysql/internal/progress,
                  tap-mysql/internal/textfile, tap-mysql/internal/spec, tap-mysql/internal/table,
                  tap-mysql/internal/fault]
        singer-position-progress-textfile-spec:
          files:
            - ${base-path}/internal/singer/*.go
            - ${base-path}/internal/position/*.go
            - ${base-path}/internal/progress/*.go
            - ${base-path}/internal/textfile/*.go
            - ${base-path}/internal/spec/*.go
            - "!$test"
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/table, tap-mysql/internal/fault]
        table-fault:
          files:
            - ${base-path}/internal/table/*.go
            - ${base-path}/internal/fault/*.go
            - "!$test"
          list-mode: lax
          deny: *upwards
        test-support:
          files: ["!$test", "!${base-path}/tests/**", "!${base-path}/bench/**"]
          list-mode: lax
          deny:
            - {pkg: tap-mysql/internal/testserver, desc: for tests only}
            - {pkg: tap-mysql/tests, desc: for tests only}
        oracle:
          files: ["${base-path}/tests/oracle/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: tap-mysql/, desc: the oracle shares no code with the tap}]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tap-mysql]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
