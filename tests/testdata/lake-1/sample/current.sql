-- The table as it is now. tap-mysql rewrites this file when the columns change.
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
SELECT "id", "price", "seen", "note"
FROM kept WHERE _sdc_operation <> 'delete'
