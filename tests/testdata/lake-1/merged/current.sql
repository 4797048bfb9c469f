-- The table as it is now. tap-mysql rewrites this file when the columns change.
WITH activations AS MATERIALIZED (
  SELECT * FROM (
    SELECT "_sdc_source_database", "_sdc_source_table", "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version"
    FROM read_parquet('/data/lake/merged/27ce63f84e4b-*.parquet', hive_partitioning = false)
  ) WHERE _sdc_operation = 'activate'
  QUALIFY _sdc_table_version > coalesce(max(_sdc_table_version) OVER (
    PARTITION BY "_sdc_source_database", "_sdc_source_table" ORDER BY _sdc_sequence_key DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)
), latest AS (
  SELECT "id", "mark", "_sdc_source_database", "_sdc_source_table", "_sdc_deleted_at", "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version" FROM (
    SELECT "id", "mark", "_sdc_source_database", "_sdc_source_table", "_sdc_deleted_at", "_sdc_operation", "_sdc_sequence_key", "_sdc_table_version"
    FROM read_parquet('/data/lake/merged/27ce63f84e4b-*.parquet', hive_partitioning = false)
  ) WHERE _sdc_operation <> 'activate'
  QUALIFY row_number() OVER (PARTITION BY "_sdc_source_database", "_sdc_source_table", "id" ORDER BY _sdc_sequence_key DESC) = 1
), kept AS (
  SELECT * FROM latest AS l WHERE NOT EXISTS (
    SELECT 1 FROM activations AS a
    WHERE a._sdc_table_version > l._sdc_table_version AND a._sdc_sequence_key > l._sdc_sequence_key
      AND a._sdc_source_database IS NOT DISTINCT FROM l._sdc_source_database
      AND a._sdc_source_table IS NOT DISTINCT FROM l._sdc_source_table)
  AND (SELECT CASE WHEN count(*) = 0 THEN true ELSE error('this query is out of date, and does not read ' || min(file) ||
      '; take it again from the .sql file in that folder') END
    FROM glob('/data/lake/merged/????????????-*.parquet') WHERE file NOT LIKE '%-empty.parquet' AND left(parse_filename(file), 12) NOT IN ('27ce63f84e4b'))
)
SELECT "id", "mark", "_sdc_source_database", "_sdc_source_table"
FROM kept WHERE _sdc_operation <> 'delete'
