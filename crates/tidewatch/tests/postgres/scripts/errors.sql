-- Syntax
SELEC 1
SELECT 1 +
SELECT * FROM
SELECT * FROM orders WHERE
SELECT * FORM orders
SELECT id,, qty FROM orders
SELECT (1
SELECT 1)
SELECT 'open
SELECT "open
SELECT 1 /* open
SELECT "" FROM orders
SELECT 'é€', nothing
SELECT * FROM (SELECT 1) a WHERE 1 = 1 = 1
SELECT CASE WHEN true THEN 1
SELECT id FROM orders WHERE id IN ()
SELECT 1; SELEC 2
INSERT orders VALUES (9)
INSERT INTO orders VALUES
UPDATE orders qty = 1
DELETE orders
CREATE TABLE t (a int,)
CREATE TABLE select (a int)
CREATE TABEL t (a int)

-- Names
SELECT * FROM nowhere
SELECT * FROM public.nowhere
SELECT * FROM noschema.orders
SELECT * FROM "Orders"
SELECT nothing FROM orders
SELECT o.nothing FROM orders o
SELECT x.id FROM orders
SELECT x.* FROM orders
SELECT orders.id FROM orders o
SELECT *
SELECT symbol FROM orders, quotes
SELECT 1 FROM orders, orders
SELECT 1 FROM orders JOIN quotes USING (id)
SELECT 1 FROM orders o, quotes q JOIN large l ON l.id = o.id
SELECT 1 FROM orders o, (SELECT o.id) s
SELECT 1 FROM (SELECT 1) s (a, b)
SELECT a FROM (SELECT 1 AS a, 2 AS a) s
SELECT id AS n FROM orders WHERE n = 1
SELECT id AS n, qty AS n FROM orders ORDER BY n
SELECT id FROM orders ORDER BY 2
SELECT id FROM orders GROUP BY 0
SELECT id FROM orders ORDER BY 'id'
SELECT nofunction(1)
SELECT 1::notype
SELECT 1; SELECT nothing

-- Types
SELECT id + trader FROM orders
SELECT id FROM orders WHERE trader = 1
SELECT id FROM orders WHERE id = 'one'
SELECT id FROM orders WHERE id IN (1, 'two')
SELECT id FROM orders WHERE id IN (1, trader)
SELECT id FROM orders WHERE id BETWEEN 1 AND trader
SELECT id FROM orders WHERE id
SELECT id FROM orders WHERE id LIKE '1%'
SELECT 1 FROM orders JOIN quotes ON id
SELECT NOT id FROM orders
SELECT true AND id FROM orders
SELECT -trader FROM orders
SELECT '1' + '2'
SELECT CASE WHEN id THEN 1 END FROM orders
SELECT CASE WHEN true THEN id ELSE trader END FROM orders
SELECT coalesce(id, trader) FROM orders
SELECT sum(trader) FROM orders
SELECT length(id) FROM orders
SELECT upper('a', 'b')
SELECT id FROM orders LIMIT true
VALUES (1), (1, 2)
VALUES (1), (true)

-- Grouping
SELECT trader, count(*) FROM orders
SELECT trader, qty FROM orders GROUP BY trader
SELECT trader FROM orders GROUP BY trader HAVING qty > 1
SELECT trader FROM orders GROUP BY trader ORDER BY qty
SELECT * FROM orders GROUP BY trader
SELECT id FROM orders WHERE count(*) > 1
SELECT 1 FROM orders GROUP BY count(*)
SELECT sum(count(*)) FROM orders
SELECT 1 FROM orders JOIN quotes ON count(*) > 1
SELECT count(*) FROM orders HAVING 1

-- Values
SELECT 1 / 0
SELECT 10 / qty FROM orders
SELECT 1.0 % 0
SELECT 1::float8 / 0
SELECT i + 1 FROM samples
SELECT -l FROM samples
SELECT abs(s) FROM samples
SELECT i::smallint FROM samples
SELECT f::int FROM samples
SELECT 1e308::float8 * 10
SELECT 1000::numeric(4,2)
SELECT '99999999999'::int
SELECT '1.5'::int
SELECT trader::int FROM orders
SELECT 'maybe'::bool
SELECT '1,5'::numeric
SELECT '1e999'::float8
SELECT '2026-02-30'::date
SELECT date 'soon'
SELECT '25:00'::time
SELECT '2026-13-01 00:00'::timestamp
SELECT interval '1 fortnight'
SELECT '\xzz'::bytea
SELECT date_trunc('eon', ts) FROM samples
SELECT sqrt(-1)
SELECT id FROM orders LIMIT -1
SELECT id FROM orders OFFSET -1
SELECT * FROM generate_series(1, 2, 0)

-- Writes
INSERT INTO nowhere VALUES (1)
INSERT INTO orders (nothing) VALUES (1)
INSERT INTO orders (id, id) VALUES (9, 9)
INSERT INTO orders (id, trader) VALUES (9)
INSERT INTO orders VALUES (9, 'ann'), (10)
INSERT INTO orders VALUES (true, 'ann')
INSERT INTO orders VALUES ('nine', 'ann')
INSERT INTO orders VALUES (id, 'ann')
INSERT INTO orders VALUES (9, 'ann'), (1, 'ann')
INSERT INTO orders VALUES (9, 'ann'), (9, 'bob')
INSERT INTO orders VALUES (NULL, 'ann')
INSERT INTO orders (id) VALUES (9)
INSERT INTO orders VALUES (9, 'ann', 'TOOLONG')
INSERT INTO orders VALUES (9, 'ann', 'ABC', -1)
INSERT INTO orders VALUES (9, 'ann', 'ABC', 1, 1000000)
INSERT INTO orders VALUES (3000000000, 'ann')
INSERT INTO quotes VALUES ('DUP', 1, 1)
INSERT INTO orders VALUES (9, 'ann') RETURNING nothing
INSERT INTO orders VALUES (9, 'ann') RETURNING count(*)
INSERT INTO orders VALUES (1, 'ann') ON CONFLICT (trader) DO NOTHING
INSERT INTO orders VALUES (1, 'ann') ON CONFLICT (id) DO UPDATE SET qty = qty + 1
INSERT INTO orders VALUES (1, 'ann'), (1, 'bob') ON CONFLICT (id) DO UPDATE SET qty = 1
INSERT INTO quotes VALUES ('DUP', 1, 1) ON CONFLICT (symbol) DO NOTHING
UPDATE orders SET nothing = 1
UPDATE orders SET qty = 1, qty = 2
UPDATE orders SET qty = trader
UPDATE orders SET qty = sum(qty)
UPDATE orders SET qty = qty - 15
UPDATE orders SET trader = NULL WHERE id = 2
UPDATE orders SET id = 1 WHERE id = 2
DELETE FROM orders WHERE nothing
DELETE FROM orders WHERE 10 / qty = 1
DELETE FROM orders; SELECT 1 / 0
TRUNCATE nowhere

-- COPY
COPY nowhere TO STDOUT
COPY orders (nothing) TO STDOUT
COPY large TO STDOUT
COPY orders TO STDOUT (colour 'red')
COPY orders (id, trader) FROM STDIN (FORMAT csv)
9,ann
ten,bob
\.
COPY orders (id, trader) FROM STDIN (FORMAT csv)
9
\.
COPY orders (id, trader) FROM STDIN (FORMAT csv)
9,ann,extra
\.
COPY orders (id, trader) FROM STDIN (FORMAT csv)
9,"open
\.
COPY orders (id, trader) FROM STDIN (FORMAT csv)
9,ann
1,ann
\.
COPY orders (id, trader) FROM STDIN (FORMAT csv)
9,
\.
COPY orders FROM STDIN (FORMAT binary)
not binary at all
\.

-- Definitions
CREATE TABLE orders (a int)
CREATE TABLE t (a int, a int)
CREATE TABLE t (a notype)
CREATE TABLE t (a int PRIMARY KEY, b int PRIMARY KEY)
CREATE TABLE t (a int DEFAULT 'one')
CREATE TABLE t (a int CHECK (b > 0))
CREATE TABLE noschema.t (a int)
CREATE INDEX ON nowhere (a)
CREATE INDEX ON orders (nothing)
CREATE INDEX ON large (id)
CREATE INDEX orders ON orders (qty)
CREATE UNIQUE INDEX ON orders (trader)
CREATE VIEW large AS SELECT 1
CREATE VIEW v AS SELECT id, id FROM orders
CREATE VIEW v (a, b) AS SELECT 1
CREATE VIEW v AS SELECT nothing FROM orders
DROP TABLE nowhere
DROP TABLE large
DROP TABLE orders
DROP VIEW orders
DROP INDEX nowhere

-- Sessions
SHOW nothing
SET nothing = 1
SET TIME ZONE 'Nowhere/Land'
EXECUTE nothing
DEALLOCATE nothing
FETCH ALL FROM nothing
CLOSE nothing
