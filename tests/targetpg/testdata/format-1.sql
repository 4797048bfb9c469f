-- What format 1 left in a database, from pg_dump: a rename onto a name in use, and two new columns.
CREATE SCHEMA loaded;
CREATE TABLE loaded._target_pg_claims (
    name text NOT NULL,
    member text NOT NULL,
    loader integer NOT NULL
);
CREATE TABLE loaded._target_pg_tables (
    name text NOT NULL,
    format integer NOT NULL,
    layout json NOT NULL
);
CREATE TABLE loaded.t (
    id bigint NOT NULL,
    b text,
    b__old text,
    _sdc_deleted_at timestamp with time zone,
    _sdc_table_version bigint,
    a bigint,
    xmin_d1f593ad jsonb
);
INSERT INTO loaded._target_pg_claims VALUES ('t', '', 95557513);
INSERT INTO loaded._target_pg_tables VALUES ('t', 1, '{"stream":"shop-t","version":5,"revision":20,"columns":[{"name":"id","field":"id","key":true,"id":"id"},{"name":"b","field":"b","id":"a"},{"name":"b__old","field":"b","aside":true,"id":"b"},{"name":"_sdc_deleted_at","field":"_sdc_deleted_at"},{"name":"_sdc_table_version","field":"_sdc_table_version"},{"name":"a","field":"a","id":"a#2","added":{"revision":20,"default":7,"schema":{"type":"integer"}}},{"name":"xmin_d1f593ad","field":"xmin","json_text":true,"id":"xmin","added":{"revision":20,"default":null,"schema":{"type":["object","string"],"x-source-type":"json"}}}]}');
INSERT INTO loaded.t VALUES (1, 'A', 'B', NULL, 5, 7, '[1]');
ALTER TABLE ONLY loaded._target_pg_claims
    ADD CONSTRAINT _target_pg_claims_pkey PRIMARY KEY (name, member);
ALTER TABLE ONLY loaded._target_pg_tables
    ADD CONSTRAINT _target_pg_tables_pkey PRIMARY KEY (name);
ALTER TABLE ONLY loaded.t
    ADD CONSTRAINT t_pkey PRIMARY KEY (id);
