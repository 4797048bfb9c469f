-- The table as it is now. tap-mysql rewrites this file when the columns change.
WITH changes AS NOT MATERIALIZED (
  SELECT "id", "price", "seen", "note", "_sdc_deleted_at", "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version"
  FROM read_parquet('/tmp/lake/sample/75ee069bf1ec-*.parquet', hive_partitioning = false)
  UNION ALL
  SELECT "id", "price", "seen", CAST(NULL AS VARCHAR) AS "note", "_sdc_deleted_at", "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version"
  FROM read_parquet('/tmp/lake/sample/b5841da68b1f-*.parquet', hive_partitioning = false)
), activations AS (
  SELECT * FROM changes WHERE _sdc_operation = 'activate'
), latest AS (
  SELECT * FROM changes WHERE _sdc_operation <> 'activate'
  QUALIFY row_number() OVER (PARTITION BY "id" ORDER BY _sdc_sequence_key DESC) = 1
), kept AS (
  SELECT * FROM latest AS l WHERE NOT EXISTS (
    SELECT 1 FROM activations AS a
    WHERE a._sdc_table_version > l._sdc_table_version AND a._sdc_sequence_key > l._sdc_sequence_key)
)
SELECT "id", "price", "seen", "note"
FROM kept WHERE _sdc_operation <> 'delete'
