# Alert rules for a tap that follows the log with metrics_address set, scraped as the job "tap-mysql". See docs/health.md.
groups:
  - name: tap-mysql
    rules:
      - alert: TapMysqlDown
        expr: up{job="tap-mysql"} == 0 or absent(up{job="tap-mysql"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The tap is not running.
          description: The last line of its log names the cause and the remedy.
      - alert: TapMysqlBehind
        expr: tap_mysql_lag_seconds > 900
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The destination is {{ $value | humanizeDuration }} behind the source.
          description: If every stream lags, look at the target. Otherwise look for that stream in the tap's log.
      - alert: TapMysqlStreamWaits
        expr: tap_mysql_stream_waiting == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.stream }} waits for its table in the destination to be altered."
          description: '"tap-mysql state show" gives the statement.'
      - alert: TapMysqlStandingWarning
        expr: tap_mysql_standing_warnings > 0 unless tap_mysql_stream_waiting == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Rows of {{ $labels.stream }} may be wrong in the destination.
          description: '"tap-mysql state show" says why, and what mends them.'
      - alert: TapMysqlKeepsCopying
        expr: changes(tap_mysql_last_copy_timestamp_seconds[1d]) > 3
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.stream }} was copied {{ $value }} times in a day."
          description: The bookmark's last_copy_reason says why.
