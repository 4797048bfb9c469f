-- Rewrites the stream's files into a few large ones under _compacted. See "Compacting" in the manual's page on lakes.
COPY (
WITH activations AS MATERIALIZED (
  SELECT * FROM (
    SELECT "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version"
    FROM read_parquet('/data/lake/sample/75ee069bf1ec-*.parquet', hive_partitioning = false)
    UNION ALL
    SELECT "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version"
    FROM read_parquet('/data/lake/sample/b5841da68b1f-*.parquet', hive_partitioning = false)
  ) WHERE _sdc_operation = 'activate'
  QUALIFY _sdc_table_version > coalesce(max(_sdc_table_version) OVER (
    ORDER BY _sdc_sequence_key DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)
), latest AS (
  SELECT "id", "price", "seen", "note", "_sdc_deleted_at", "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version" FROM (
    SELECT "id", "price", "seen", "note", "_sdc_deleted_at", "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version"
    FROM read_parquet('/data/lake/sample/75ee069bf1ec-*.parquet', hive_partitioning = false)
    UNION ALL
    SELECT "id", "price", "seen", CAST(NULL AS VARCHAR) AS "note", "_sdc_deleted_at", "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version"
    FROM read_parquet('/data/lake/sample/b5841da68b1f-*.parquet', hive_partitioning = false)
  ) WHERE _sdc_operation <> 'activate'
  QUALIFY row_number() OVER (PARTITION BY "id" ORDER BY _sdc_sequence_key DESC) = 1
), kept AS (
  SELECT * FROM latest AS l WHERE NOT EXISTS (
    SELECT 1 FROM activations AS a
    WHERE a._sdc_table_version > l._sdc_table_version AND a._sdc_sequence_key > l._sdc_sequence_key)
  AND (SELECT CASE WHEN count(*) = 0 THEN true ELSE error('this query is out of date, and does not read ' || min(file) ||
      '; take it again from the .sql file in that folder') END
    FROM glob('/data/lake/sample/????????????-*.parquet') WHERE file NOT LIKE '%-empty.parquet' AND left(parse_filename(file), 12) NOT IN ('75ee069bf1ec', 'b5841da68b1f'))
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
UNION ALL BY NAME SELECT * FROM activations
) TO '/data/lake/sample/_compacted'
(FORMAT parquet, COMPRESSION zstd, FILE_SIZE_BYTES '256MB', FILENAME_PATTERN '75ee069bf1ec-compacted-{uuid}', OVERWRITE);
