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
      # Imports point only downwards, in the order of the table in docs/architecture.md. An upper layer lists what it may
      # not import, and a lower one what it may.
      rules:
        commands:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          deny: [&tap {pkg: tap-mysql/tap, desc: &up imports point only to lower layers}]
        cloud-libraries:
          files: ["${base-path}/internal/**", "${base-path}/{streams,catalog,bookmarks}/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: tap-mysql/internal/cloud, desc: "only tap imports it, so that the packages below stay quick to build"}]
        streams:
          files: ["${base-path}/streams/*.go", "!$test"]
          list-mode: lax
          deny: [*tap, &verify {pkg: tap-mysql/internal/verify, desc: *up}]
        health-lookout-replay:
          files: ["${base-path}/internal/{health,lookout,replay}/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, &streams {pkg: tap-mysql/streams, desc: *up},
                 &scan {pkg: tap-mysql/internal/scan, desc: "only streams and the layers above it read both tables and the log"}]
        split:
          files: ["${base-path}/internal/split/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, {pkg: tap-mysql/internal/replay, desc: "only streams and the layers above it read both tables and the log"}]
        scan:
          files: ["${base-path}/internal/scan/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, &osc {pkg: tap-mysql/internal/osc, desc: *up},
                 &replay {pkg: tap-mysql/internal/replay, desc: "only streams and the layers above it read both tables and the log"}]
        cascade:
          files: ["${base-path}/internal/cascade/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, *replay, *scan]
        cascade-index:
          files: ["${base-path}/internal/cascade/index/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: tap-mysql/, desc: *up}]
          allow: [tap-mysql/internal/fault]
        osc-plan:
          files: ["${base-path}/internal/{osc,plan}/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, *replay, *scan, *osc, {pkg: tap-mysql/internal/cascade, desc: *up}]
        masks:
          files: ["${base-path}/internal/masks/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, *replay, *scan, *osc, {pkg: tap-mysql/internal/plan, desc: *up}]
        batch-lake:
          files: ["${base-path}/internal/{batch,lake}/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, *replay, *scan, *osc, {pkg: tap-mysql/internal/plan, desc: *up}]
        baseline-emit:
          files: ["${base-path}/internal/{baseline,emit}/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, *replay, *scan, *osc, &plan {pkg: tap-mysql/internal/plan, desc: *up},
                 &baseline {pkg: tap-mysql/internal/baseline, desc: *up}, &emit {pkg: tap-mysql/internal/emit, desc: *up}]
        step:
          files: ["${base-path}/internal/step/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, *replay, *scan, *osc, *plan, *baseline, *emit]
        partition-hint-drift-merge-repkey-throttle:
          files: ["${base-path}/internal/{partition,hint,drift,merge,repkey,throttle}/*.go", "!$test"]
          list-mode: lax
          deny: [*verify, *streams, *replay, *scan, *osc, *plan, *baseline, *emit, {pkg: tap-mysql/internal/step, desc: *up}]
        runner-statefile:
          files: ["${base-path}/internal/{runner,statefile}/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: tap-mysql/, desc: the runner knows the messages and not how they are made}]
          allow: [tap-mysql/internal/statefile, tap-mysql/internal/singer, tap-mysql/internal/profile, tap-mysql/internal/textfile,
                  tap-mysql/internal/filelock, tap-mysql/internal/retry, tap-mysql/internal/fault]
        bookmarks-catalog:
          files: ["${base-path}/{bookmarks,catalog}/*.go", "!$test"]
          list-mode: lax
          deny: &upwards [{pkg: tap-mysql/, desc: *up}]
          allow: [tap-mysql/internal/convert, tap-mysql/internal/glob, tap-mysql/internal/profile,
                  tap-mysql/internal/memo, tap-mysql/internal/source, tap-mysql/internal/ddl, tap-mysql/internal/keyset,
                  tap-mysql/internal/value, tap-mysql/internal/position, tap-mysql/internal/textfile,
                  tap-mysql/internal/spec, tap-mysql/internal/table, tap-mysql/internal/fault]
        rows:
          files: ["${base-path}/internal/rows/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/convert, tap-mysql/internal/room, tap-mysql/internal/typed,
                  tap-mysql/internal/binlog, tap-mysql/internal/source, tap-mysql/internal/ddl, tap-mysql/internal/keyset,
                  tap-mysql/internal/filter, tap-mysql/internal/value, tap-mysql/internal/singer, tap-mysql/internal/spec,
                  tap-mysql/internal/table, tap-mysql/internal/fault]
        binlog:
          files: ["${base-path}/internal/{binlog,hosted}/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/hosted, tap-mysql/internal/room,
                  tap-mysql/internal/source, tap-mysql/internal/ddl, tap-mysql/internal/position, tap-mysql/internal/retry,
                  tap-mysql/internal/table, tap-mysql/internal/fault]
        source:
          files: ["${base-path}/internal/source/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/ddl, tap-mysql/internal/retry, tap-mysql/internal/room, tap-mysql/internal/table, tap-mysql/internal/fault]
        login:
          files: ["${base-path}/internal/login/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/fault]
        cloud-store-filelock:
          files: ["${base-path}/internal/{cloud,store,filelock}/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/store, tap-mysql/internal/retry]
        parquet-typed:
          files: ["${base-path}/internal/{parquet,typed}/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/typed, tap-mysql/internal/value, tap-mysql/internal/spec, tap-mysql/internal/table]
        ddl-keyset-filter:
          files: ["${base-path}/internal/{ddl,keyset,filter}/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/value, tap-mysql/internal/table, tap-mysql/internal/fault]
        convert:
          files: ["${base-path}/internal/convert/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/value, tap-mysql/internal/spec, tap-mysql/internal/table]
        value:
          files: ["${base-path}/internal/value/**", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/value/, tap-mysql/internal/room, tap-mysql/internal/spec, tap-mysql/internal/table, tap-mysql/internal/fault]
        memo:
          files: ["${base-path}/internal/memo/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/keyset, tap-mysql/internal/position, tap-mysql/internal/profile, tap-mysql/internal/spec, tap-mysql/internal/table]
        singer-position-progress-textfile-spec:
          files: ["${base-path}/internal/{singer,position,progress,textfile,spec}/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/table, tap-mysql/internal/fault, tap-mysql/internal/profile]
        table-fault-retry-profile:
          files: ["${base-path}/internal/{glob,room,spool,table,fault,retry,profile}/*.go", "!$test"]
          list-mode: lax
          deny: *upwards
          allow: [tap-mysql/internal/room]
        loader:
          files: ["${base-path}/internal/loader/**", "${base-path}/cmd/target-pg/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: tap-mysql/, desc: the loader shares only the messages and generic packages with the tap}]
          allow: [tap-mysql/internal/loader, tap-mysql/internal/singer, tap-mysql/internal/pgclient,
                  tap-mysql/internal/process, tap-mysql/internal/progress, tap-mysql/internal/textfile,
                  tap-mysql/internal/table, tap-mysql/internal/fault]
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
