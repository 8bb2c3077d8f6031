-- Schemas and the search path.
CREATE SCHEMA app
CREATE SCHEMA app
CREATE SCHEMA IF NOT EXISTS app
CREATE SCHEMA pg_mine
CREATE TABLE nowhere.t (a int)
CREATE TABLE t (a int); INSERT INTO t VALUES (1)
CREATE TABLE app.t (id serial PRIMARY KEY, a int CHECK (t.a > 0)); INSERT INTO app.t (a) VALUES (2)
SELECT a FROM t
SET search_path = app, public
SHOW search_path
SELECT a FROM t
SELECT current_schema
CREATE VIEW v AS SELECT app.t.a, p.a AS b FROM t, public.t p
RESET search_path
SELECT a FROM t
SELECT * FROM v
SELECT * FROM app.v
SET search_path = ''
CREATE TABLE u (a int)
SELECT current_schema
SET search_path TO "$user", 'Odd, Name', public
SHOW search_path
CREATE SCHEMA "Odd, Name"
CREATE TABLE t (a int); INSERT INTO t VALUES (3)
SELECT * FROM "Odd, Name".t
CREATE SCHEMA admin
SELECT current_schema
DROP SCHEMA admin, "Odd, Name" CASCADE
ALTER SCHEMA app RENAME TO shop
INSERT INTO shop.t (a) VALUES (4) RETURNING *
INSERT INTO shop.t (a) VALUES (-4)
SELECT * FROM shop.v
ALTER TABLE shop.t SET SCHEMA public
ALTER TABLE shop.t RENAME TO items
ALTER TABLE shop.items SET SCHEMA public
SELECT nextval('public.t_id_seq')
INSERT INTO items (a) VALUES (0)
SELECT * FROM shop.v
DROP SCHEMA shop
DROP SCHEMA shop CASCADE
DROP SCHEMA shop
DROP SCHEMA IF EXISTS shop
DROP TABLE IF EXISTS shop.t
BEGIN; CREATE SCHEMA brief; CREATE TABLE brief.t (a int); ROLLBACK
SELECT * FROM brief.t
DROP SCHEMA public CASCADE
CREATE TABLE t (a int)
CREATE SCHEMA public

-- Views.
CREATE TABLE t (id int PRIMARY KEY, a int, b text) WITH (fillfactor = 100); INSERT INTO t VALUES (1, 10, 'x'), (2, 20, 'y')
CREATE OR REPLACE VIEW v AS SELECT id, a FROM t
CREATE OR REPLACE VIEW v AS SELECT id, a FROM t
CREATE VIEW w AS SELECT * FROM v
CREATE OR REPLACE VIEW v AS SELECT id, a + 1 AS a, b FROM t
SELECT * FROM w
CREATE OR REPLACE VIEW v AS SELECT id FROM t
CREATE OR REPLACE VIEW v AS SELECT id, a AS z, b FROM t
CREATE OR REPLACE VIEW v AS SELECT id, a::bigint, b FROM t
CREATE OR REPLACE VIEW t AS SELECT 1
ALTER VIEW v RENAME TO v2
ALTER VIEW v2 RENAME COLUMN a TO more
ALTER VIEW t RENAME TO x
SELECT * FROM v2
SELECT * FROM w
DROP VIEW v2
DROP TABLE v2
TRUNCATE v2
DROP INDEX t_pkey
REFRESH MATERIALIZED VIEW t

-- Copies, comments and indexes.
CREATE TABLE c AS SELECT id, a * 2 AS twice FROM t
CREATE TABLE d (x) AS TABLE t WITH NO DATA
CREATE TABLE e (x, y) AS SELECT 1
CREATE TABLE e AS SELECT 1, 2
CREATE TABLE IF NOT EXISTS c AS SELECT 1
SELECT * FROM c
SELECT * FROM d
CREATE TABLE m (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, a int NOT NULL DEFAULT 5 CHECK (a > 0), b int GENERATED ALWAYS AS (a + 1) STORED UNIQUE)
CREATE TABLE bare (LIKE m)
CREATE TABLE whole (z int, LIKE m INCLUDING ALL)
INSERT INTO bare VALUES (1, -1, 7) RETURNING *
INSERT INTO bare (id) VALUES (1)
INSERT INTO whole DEFAULT VALUES RETURNING *
INSERT INTO whole DEFAULT VALUES
INSERT INTO whole (a) VALUES (0)
COMMENT ON TABLE t IS 'things'
COMMENT ON COLUMN public.t.a IS 'an amount'
COMMENT ON COLUMN t.nothing IS 'x'
COMMENT ON CONSTRAINT m_a_check ON m IS 'positive'
COMMENT ON CONSTRAINT nothing ON m IS 'x'
COMMENT ON VIEW t IS 'x'
COMMENT ON SCHEMA public IS NULL
CREATE INDEX ON t USING btree (a DESC NULLS LAST, b text_pattern_ops)
CREATE INDEX CONCURRENTLY IF NOT EXISTS t_a_b_idx ON t (a)
ALTER INDEX t_a_b_idx RENAME TO t_pkey
ALTER INDEX t_a_b_idx RENAME TO other
DROP INDEX other
CREATE TABLE j (d json UNIQUE)
CREATE TABLE a_table_with_a_name_that_is_very_long_indeed_and_goes_on_and_on (a_column_with_a_long_name_as_well_as_that serial)
SELECT nextval('a_table_with_a_name_that_is_v_a_column_with_a_long_name_as__seq')
