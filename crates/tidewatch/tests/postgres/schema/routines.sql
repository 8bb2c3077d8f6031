CREATE TABLE t (id int PRIMARY KEY, g int, x int); INSERT INTO t VALUES (1, 1, 10), (2, 1, 20), (3, 2, NULL), (4, 2, 5)
CREATE FUNCTION add(a int, b int DEFAULT 100) RETURNS int LANGUAGE sql IMMUTABLE AS $$ SELECT a + $2; $$
CREATE FUNCTION add(text, text) RETURNS text RETURN $1 || $2
CREATE FUNCTION add(a int, b int) RETURNS int RETURN 1
CREATE FUNCTION sign_of(n numeric) RETURNS text STRICT BEGIN ATOMIC SELECT CASE WHEN n > 9 THEN 'big' ELSE 'small' END; END; SELECT 1
SELECT id, add(x, 1), add(x), add(b => 2, a => id), add('a', 'b'), sign_of(x) FROM t
SELECT add(g, 1), sum(add(x)), add(count(*)::int) FROM t GROUP BY add(g, 1)
SELECT add(1.5)
SELECT add(c => 1)
SELECT add(DISTINCT 1)
CREATE FUNCTION round(double precision, int) RETURNS numeric AS 'SELECT round($1::numeric, $2)' LANGUAGE sql
SELECT round(1.256::float8, 2), round(1.256, 1), round(2.5::float8)
CREATE FUNCTION bad() RETURNS int AS 'SELECT 1'
CREATE FUNCTION bad() RETURNS int RETURN true
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT 1, 2'
CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT a FROM nothing'
CREATE FUNCTION bad(a int) RETURNS int RETURN $2
CREATE FUNCTION bad(a int DEFAULT 1, b int) RETURNS int RETURN 1

-- An argument is evaluated once.
CREATE SEQUENCE s
CREATE FUNCTION twice(n bigint) RETURNS bigint RETURN n + n
CREATE FUNCTION looked_up(n bigint) RETURNS bigint RETURN (SELECT n + n + count(*) FROM t WHERE id < n)
SELECT twice(nextval('s')) FROM t
SELECT looked_up(nextval('s')) FROM t
SELECT twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(twice(id)))))))))))))))))))))))) FROM t

-- Bodies that read tables.
CREATE FUNCTION total(g int) RETURNS bigint LANGUAGE sql STABLE AS 'SELECT sum(x) FROM t WHERE g = total.g'
CREATE FUNCTION newest(wanted int) RETURNS int LANGUAGE sql STRICT AS 'SELECT id FROM t WHERE g = wanted OR wanted IS NULL ORDER BY id DESC'
SELECT id, total(g), newest(g), newest(x), total(newest(g) - 1), twice(total(1)) FROM t
SELECT g, total(g), newest(min(g)) FROM t GROUP BY g
SELECT id FROM t WHERE id = newest(g)
SELECT newest(g + 1), count(*) FROM t GROUP BY newest(g + 1)
SELECT newest(x) FROM t GROUP BY g
SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.id = newest(b.g)
UPDATE t SET x = total(g) WHERE id = 3 RETURNING newest(g)
CREATE FUNCTION members(wanted int) RETURNS TABLE (id int, double bigint) LANGUAGE sql AS $$ SELECT id, x * 2 FROM t WHERE g = wanted ORDER BY id DESC $$
CREATE FUNCTION all_of(int) RETURNS SETOF t LANGUAGE sql AS 'SELECT * FROM t WHERE g = $1'
CREATE FUNCTION upto(n int) RETURNS SETOF int STRICT LANGUAGE sql AS 'SELECT generate_series(1, coalesce(n, 2))'
CREATE FUNCTION halves(n int, OUT low int, OUT high int) LANGUAGE sql AS 'SELECT n / 2, n - n / 2'
SELECT * FROM members(1)
SELECT * FROM all_of(1 + 1)
SELECT t.id, m.double FROM t, members(t.g) m WHERE m.id <> t.id
SELECT * FROM upto(2), upto(1) AS n, halves(7), add(1, 2)
SELECT * FROM upto(NULL)
SELECT * FROM t LEFT JOIN LATERAL upto(id - 2) u (k) ON true

-- Replacing and dropping.
CREATE VIEW v AS SELECT add(id, 1) FROM t
CREATE TABLE c (a int DEFAULT add(1) CHECK (add(a, 0) < 500))
CREATE OR REPLACE FUNCTION add(a int, b int DEFAULT 100) RETURNS int RETURN a * b * 2
CREATE OR REPLACE FUNCTION add(a int, b int DEFAULT 100) RETURNS bigint RETURN 1
CREATE OR REPLACE FUNCTION add(z int, b int DEFAULT 100) RETURNS int RETURN 1
ALTER FUNCTION add(int, int) RENAME TO times
SELECT * FROM v
INSERT INTO c DEFAULT VALUES RETURNING *
DROP FUNCTION times
DROP FUNCTION times(int, int) CASCADE
INSERT INTO c DEFAULT VALUES RETURNING *
DROP FUNCTION times
DROP FUNCTION IF EXISTS times(int), add(text, text)
DROP TABLE t
DROP FUNCTION looked_up, all_of
ALTER TABLE t RENAME TO old
SELECT total(1)
CREATE TABLE t AS SELECT id, g, x + 1 AS x FROM old
SELECT total(1)

-- Aggregates.
CREATE AGGREGATE plain_sum(int) (SFUNC = int4pl, STYPE = int)
CREATE AGGREGATE plain_sum(numeric) (SFUNC = numeric_add, STYPE = numeric, INITCOND = '0.0')
CREATE FUNCTION grow(s bigint, n int) RETURNS bigint STRICT RETURN s + n * n
CREATE FUNCTION shrink(s bigint, n int) RETURNS bigint STRICT RETURN s - n * n
CREATE FUNCTION root(s bigint) RETURNS float8 RETURN sqrt(s)
CREATE AGGREGATE norm(int) (SFUNC = grow, STYPE = bigint, INITCOND = 0, FINALFUNC = root, MSFUNC = grow, MINVFUNC = shrink, MSTYPE = bigint, MINITCOND = 0, MFINALFUNC = root, PARALLEL = SAFE)
CREATE FUNCTION joined(text, text, text) RETURNS text RETURN coalesce($1 || $3, '') || $2
CREATE AGGREGATE list(text, text) (sfunc = joined, stype = text)
CREATE AGGREGATE rows_seen(*) (SFUNC = int8inc, STYPE = bigint, INITCOND = '0')
INSERT INTO t VALUES (5, 3, NULL)
SELECT g, plain_sum(x), plain_sum(x * 1.5), norm(x), list(id::text, '-' ORDER BY id DESC), rows_seen(*), plain_sum(DISTINCT g) FILTER (WHERE id > 1) FROM t GROUP BY g
SELECT id, norm(x) OVER (ORDER BY id ROWS 1 PRECEDING), plain_sum(x) OVER (PARTITION BY g) FROM t
SELECT plain_sum(x), norm(x) FROM t WHERE false
SELECT plain_sum('a'::text)
SELECT rows_seen() FROM t
CREATE AGGREGATE bad(int) (SFUNC = nothing, STYPE = int)
CREATE AGGREGATE bad(int) (STYPE = int)
CREATE AGGREGATE bad(int) (SFUNC = grow, STYPE = bigint)
CREATE AGGREGATE bad(int) (SFUNC = int4pl, STYPE = int, INITCOND = 'x')
CREATE AGGREGATE bad(int) (SFUNC = int4pl, STYPE = int, MSFUNC = int4pl, MSTYPE = int)
DROP FUNCTION grow
DROP FUNCTION norm(int)
DROP AGGREGATE norm(int), rows_seen(*)
DROP FUNCTION grow
