-- Rewrites the stream's files into a few large ones under _compacted. See "Compacting" in the manual's page on lakes.
COPY (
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
SELECT "id",
  CASE WHEN _sdc_operation <> 'delete' THEN "price" END AS "price",
  CASE WHEN _sdc_operation <> 'delete' THEN "seen" END AS "seen",
  CASE WHEN _sdc_operation <> 'delete' THEN "note" END AS "note",
  "_sdc_deleted_at",
  "_sdc_operation",
  "_sdc_sequence_key",
  "_sdc_table_version"
FROM kept
UNION ALL SELECT * FROM activations
) TO '/tmp/lake/sample/_compacted'
(FORMAT parquet, COMPRESSION zstd, FILE_SIZE_BYTES '256MB', FILENAME_PATTERN '75ee069bf1ec-compacted-{uuid}', OVERWRITE);
