CREATE TABLE edges (a int, b int)
INSERT INTO edges VALUES (1, 2), (2, 3), (3, 1), (3, 4), (5, NULL), (NULL, 1), (1, 2)
CREATE TABLE nothing (a int)

-- Outer joins
SELECT * FROM orders LEFT JOIN quotes USING (symbol)
SELECT * FROM orders RIGHT JOIN quotes USING (symbol)
SELECT id, code FROM orders o LEFT JOIN quotes q ON q.symbol = o.symbol AND q.code = o.id
SELECT a, id, trader FROM edges LEFT JOIN orders ON id = a AND trader = 'ann' WHERE id IS NULL OR b > 2
SELECT a, (SELECT count(*) - count(bid) FROM orders LEFT JOIN quotes ON code = a WHERE id <= a) FROM edges
SELECT *, o.symbol, q.symbol FROM orders o FULL JOIN quotes q USING (symbol)
SELECT * FROM orders NATURAL FULL JOIN quotes NATURAL FULL JOIN large
SELECT u.symbol, id FROM orders FULL JOIN quotes USING (symbol) AS u
SELECT j.x, j.bid FROM (orders LEFT JOIN quotes USING (symbol)) AS j (x)
SELECT id, q.code, e.b FROM orders o LEFT JOIN (quotes q JOIN edges e ON e.a = q.code) ON q.symbol = o.symbol
SELECT id, s.* FROM orders o LEFT JOIN LATERAL (SELECT o.qty, 1 AS one WHERE o.qty > 5) s ON true
SELECT id, code FROM orders o FULL JOIN quotes q ON q.symbol = o.symbol AND EXISTS (SELECT FROM edges WHERE a = id AND b > code + 1)
SELECT id, code FROM orders o LEFT JOIN quotes q ON q.code = (SELECT min(b) FROM edges WHERE a = id)
SELECT id, code FROM orders o JOIN quotes q ON q.code IN (SELECT b FROM edges WHERE a = id) OR id = 4
SELECT symbol, count(*) FROM orders FULL JOIN quotes USING (symbol) GROUP BY symbol
SELECT * FROM nothing FULL JOIN edges ON false
SELECT * FROM orders o RIGHT JOIN LATERAL (SELECT 1 WHERE false) s (x) ON true
SELECT * FROM orders o, (SELECT o.id) s
SELECT o.id FROM (orders o JOIN quotes q ON true) j

-- Subqueries
SELECT (SELECT max(id) FROM orders), (SELECT id AS n FROM orders WHERE id = 1)::text, EXISTS (SELECT), NOT EXISTS (SELECT), (SELECT * FROM nothing), (VALUES (1))
SELECT id, (SELECT b FROM edges WHERE a = id) FROM orders
SELECT id, (SELECT b FROM edges WHERE a = id) FROM orders WHERE id IN (2, 4)
SELECT id, CASE WHEN id = 2 THEN (SELECT b FROM edges WHERE a = id) END FROM orders
SELECT id, CASE WHEN qty = 0 THEN 0 ELSE (SELECT sum(a / qty) FROM edges) END FROM orders
SELECT id, coalesce(nullif(qty, 10), (SELECT max(100 / (qty - 20)) FROM edges)) FROM orders WHERE id < 4 AND false
SELECT id FROM orders WHERE qty = 0 OR 100 / qty IN (SELECT a FROM edges)
SELECT id FROM orders WHERE qty <> 0 AND EXISTS (SELECT FROM edges WHERE a = 100 / qty)
SELECT (SELECT 1, 2)
SELECT qty, qty IN (SELECT a * 10 FROM edges), qty NOT IN (SELECT id * 10 FROM orders), qty IN (SELECT a FROM nothing) FROM orders
SELECT qty, qty > ALL (SELECT a FROM edges), qty <= ANY (SELECT a FROM edges), id <> ANY (SELECT 1), id = ALL (SELECT 2), qty < ALL (TABLE nothing), ((SELECT 1) EXCEPT (SELECT 2)) FROM orders
SELECT id, (id, qty / 5) IN (SELECT a, b FROM edges), (id, id + 1) NOT IN (SELECT a, b FROM edges WHERE a > 0), (id, 2) < ANY (SELECT a, b FROM edges) FROM orders
SELECT id FROM orders WHERE (id, id + 1) IN (SELECT a, b FROM edges)
SELECT id, (id, symbol) = (SELECT code, symbol FROM quotes WHERE code = 1), (id, 1) > (SELECT 2, 0) FROM orders
SELECT 1 IN (SELECT 1, 2)
SELECT (1, 2) IN (SELECT 1)
SELECT 1 IN (SELECT 'a')
SELECT 'ABC' IN (SELECT symbol FROM orders), 1.0 IN (SELECT id FROM orders), 'x' = ANY (SELECT c FROM samples), NULL IN (SELECT 1)
SELECT id, ARRAY(SELECT b FROM edges WHERE a = id ORDER BY b DESC) FROM orders
SELECT ARRAY(SELECT generate_series(3, 1, -1)), ARRAY(SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 1), ARRAY(VALUES (2), (1))
SELECT id, (SELECT (SELECT count(*) FROM edges WHERE a = o.id OR b = q.code) FROM quotes q WHERE q.symbol = o.symbol) FROM orders o
SELECT trader, (SELECT count(*) FROM orders i WHERE i.trader = o.trader), sum((SELECT code FROM quotes q WHERE q.symbol = o.symbol)) FROM orders o GROUP BY trader
SELECT trader FROM orders o GROUP BY trader HAVING count(*) IN (SELECT code FROM quotes WHERE code > 1) OR EXISTS (SELECT FROM quotes WHERE code = min(o.id) - 2)
SELECT (SELECT max(o.id)) FROM orders o
SELECT id FROM orders o WHERE (SELECT max(o.id)) > 1
SELECT trader, (SELECT o.id) FROM orders o GROUP BY trader
SELECT id, (SELECT o.qty) FROM orders o GROUP BY id
SELECT (SELECT code FROM quotes q WHERE q.symbol = o.symbol), count(*) FROM orders o GROUP BY 1
SELECT (SELECT code FROM quotes q WHERE q.symbol = o.symbol), count(*) FROM orders o GROUP BY (SELECT code FROM quotes q WHERE q.symbol = o.symbol)
SELECT count(*) FROM orders o GROUP BY id IN (SELECT b FROM edges WHERE a > 1)
SELECT id + 1 IN (SELECT b FROM edges) FROM orders GROUP BY id + 1
SELECT id FROM orders o ORDER BY (SELECT count(*) FROM edges WHERE a = id) DESC, id LIMIT (SELECT max(code) FROM quotes) OFFSET (SELECT 1)
SELECT id, (SELECT count(*) FROM (SELECT FROM edges LIMIT id) s) FROM orders
SELECT id FROM orders LIMIT id
SELECT id, rank() OVER (ORDER BY (SELECT count(*) FROM edges WHERE a = id)), row_number() OVER (ORDER BY id) IN (SELECT code FROM quotes) FROM orders ORDER BY id
SELECT id FROM orders WHERE (SELECT b FROM edges WHERE a = id LIMIT 1) BETWEEN 2 AND 2
SELECT * FROM (VALUES ((SELECT max(id) FROM orders), 1), (2, (SELECT 5))) v, generate_series(1, (SELECT 2))
SELECT id FROM orders WHERE EXISTS (SELECT 1 / 0 FROM edges WHERE a = id LIMIT 1) AND NOT EXISTS (SELECT FROM edges LIMIT 0)
SELECT string_agg(trader, ',') FROM (SELECT trader FROM orders ORDER BY id DESC) s
SELECT (WITH w AS (SELECT max(e.a) AS m) SELECT m FROM w) FROM edges e
SELECT id FROM orders JOIN (SELECT 20 / qty AS k FROM orders WHERE qty::text ~ '^[12]') s ON k = id

-- Rows
SELECT a, b, (a, b) = (1, 2), (a, b) <> (1, 2), (a, b) < (3, 2), ROW(a, b) >= ROW(3, 4), (a, b) IS NULL, (a, b) IS NOT NULL, (a, b) IS DISTINCT FROM (5, NULL) FROM edges
SELECT a, b, (a, b) IN ((1, 2), (3, 4)), (a, b) NOT IN ((5, 1), (2, 3)), (a, b) BETWEEN (1, 3) AND (3, 1) FROM edges
SELECT id FROM orders WHERE (trader, symbol) IN (('ann', 'XYZ'), ('bob', 'ABC'))
SELECT (1, 2) = (1, 2, 3)

-- DISTINCT
SELECT DISTINCT a, b, a, 1, 'x' FROM edges
SELECT DISTINCT a + 1 FROM edges ORDER BY a + 1 DESC
SELECT DISTINCT (SELECT a) FROM edges ORDER BY (SELECT a)
SELECT DISTINCT a FROM edges ORDER BY b
SELECT DISTINCT ON (a) a, b FROM edges ORDER BY a, b DESC
SELECT DISTINCT ON (a % 2) b FROM edges ORDER BY a % 2, a DESC, b LIMIT 2
SELECT DISTINCT ON (1) trader, count(*) FROM orders GROUP BY trader, symbol ORDER BY 1, 2
SELECT DISTINCT ON (a) a FROM edges ORDER BY b

-- Set operations
SELECT a FROM edges UNION SELECT b FROM edges UNION ALL SELECT 1.5 UNION ALL SELECT NULL
SELECT NULL, 'x' UNION ALL SELECT 1, symbol FROM orders UNION SELECT '2', 'y' ORDER BY 1 DESC, 2
SELECT a FROM edges INTERSECT ALL SELECT b FROM edges
SELECT a FROM edges EXCEPT ALL SELECT b FROM edges
SELECT a FROM edges EXCEPT SELECT b FROM edges UNION SELECT 9 INTERSECT SELECT 9
SELECT FROM edges INTERSECT SELECT FROM orders
SELECT * FROM ((SELECT a FROM edges ORDER BY a LIMIT 1) UNION ALL (VALUES (7)) UNION ALL TABLE nothing) u WHERE a > 0
SELECT a FROM edges UNION SELECT 1 ORDER BY a + 1
SELECT a FROM edges UNION SELECT 1, 2
SELECT a FROM edges UNION SELECT trader FROM orders
SELECT 1 UNION SELECT 'x'
SELECT 'a'::char(2) INTERSECT SELECT 'a'::char(4)
PREPARE p AS SELECT $1 FROM edges WHERE a = $1

-- WITH
WITH e (x) AS (SELECT * FROM edges WHERE a < 3), f AS MATERIALIZED (SELECT * FROM e) SELECT * FROM e JOIN f ON f.x = e.b WHERE EXISTS (SELECT FROM e)
WITH edges AS (SELECT a + 1 AS a FROM edges) SELECT * FROM edges, (WITH edges AS (SELECT 0) TABLE edges) s
SELECT id, (WITH mine AS (SELECT b FROM edges WHERE a = id) SELECT count(*) FROM mine x, mine y) FROM orders
WITH x AS (SELECT 1), x AS (SELECT 2) SELECT 1
WITH x (a, b) AS (SELECT 1) SELECT 1
WITH unused AS (SELECT nope) SELECT 1
WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 100) SELECT sum(i) FROM n
WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n) SELECT * FROM n LIMIT 5
WITH RECURSIVE r AS (SELECT a, b FROM edges UNION SELECT r.a, e.b FROM r JOIN edges e ON e.a = r.b) SELECT * FROM r
WITH RECURSIVE r AS (SELECT 1 AS at, ARRAY[1] AS path UNION ALL SELECT b, path || b FROM r, edges WHERE a = at AND b <> ALL (path)) SELECT * FROM r
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT DISTINCT b FROM r LEFT JOIN edges ON a = n WHERE NOT EXISTS (SELECT FROM large WHERE id = n + 9)) SELECT * FROM r x, r y WHERE x.n = y.n + 1
SELECT id, (WITH RECURSIVE r (n) AS (SELECT id UNION SELECT b FROM r JOIN edges ON a = n) SELECT count(*) FROM r) FROM orders
WITH RECURSIVE a AS (SELECT 1 UNION SELECT 2 ORDER BY 1 LIMIT 1), b AS (TABLE a) TABLE b
WITH RECURSIVE r (n) AS (SELECT n FROM r UNION SELECT 1) TABLE r
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT x.n FROM r x, r y) TABLE r
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT (SELECT n FROM r)) TABLE r

-- Grouping sets
SELECT a, b, count(*), grouping(a, b), grouping(b) FROM edges GROUP BY CUBE (a, b)
SELECT a, b, sum(a) FROM edges GROUP BY GROUPING SETS (ROLLUP (a, b), (), GROUPING SETS (b, (b, a)))
SELECT a + 1 AS k, b, count(*) FROM edges GROUP BY b, ROLLUP (k) HAVING grouping(a + 1) = 1 OR count(*) > 1 ORDER BY grouping(a + 1), 1, 2
SELECT a, count(*) FROM nothing GROUP BY ROLLUP (a)
SELECT count(*) FROM nothing GROUP BY GROUPING SETS ((), ())
SELECT 1 FROM nothing GROUP BY ()
SELECT 'x' AS c, count(*) FROM edges GROUP BY ROLLUP (1)
SELECT x, y FROM (SELECT a, a FROM edges) s (x, y) GROUP BY ROLLUP (x, y)
SELECT * FROM (SELECT a, count(*) FROM edges GROUP BY ROLLUP (a)) s WHERE a IS NULL
SELECT id, qty, trader FROM orders GROUP BY id, ROLLUP (trader)
SELECT id, qty FROM orders GROUP BY ROLLUP (id)
SELECT count(*) FROM edges GROUP BY a BETWEEN 1 AND 2 HAVING count(*) > 1 AND a BETWEEN 1 AND 2
SELECT a, grouping(a) FROM edges GROUP BY (a, b)
SELECT grouping(b) FROM edges GROUP BY a
SELECT a FROM edges WHERE grouping(a) = 0 GROUP BY a

-- Limits and locks
SELECT a FROM edges ORDER BY a FETCH FIRST 1 ROW WITH TIES
SELECT a FROM edges ORDER BY a OFFSET 1 ROW FETCH NEXT (1 + 2) ROWS WITH TIES
SELECT a FROM edges ORDER BY a OFFSET 1 FETCH FIRST 0 ROWS WITH TIES
SELECT a FROM edges ORDER BY a FETCH FIRST (1 + 1) ROWS ONLY OFFSET 1
SELECT a FROM edges ORDER BY a FETCH FIRST (-1) ROWS WITH TIES
SELECT a FROM edges FETCH FIRST 1 ROW WITH TIES
SELECT id FROM orders o, quotes q FOR NO KEY UPDATE OF o, q SKIP LOCKED
SELECT id FROM orders ORDER BY id LIMIT 1 FOR KEY SHARE NOWAIT
SELECT id FROM orders FOR UPDATE OF quotes
SELECT count(*) FROM orders FOR UPDATE
SELECT substring('abcdef' FOR 1 + 1 FROM 3)

-- Functions that return sets
SELECT * FROM generate_series(5, 1, -2) WITH ORDINALITY
SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a', 'b', NULL]) WITH ORDINALITY AS u (x)
SELECT u, g FROM unnest(ARRAY[1, 2]) u, generate_series(1, u) g
SELECT id, n FROM orders LEFT JOIN LATERAL generate_series(1, qty / 10) n ON true
SELECT id, generate_series(id, 1, -1), unnest(ARRAY['a', 'b']) FROM orders
SELECT id, generate_series(id, 1, -1) FROM orders ORDER BY id DESC
SELECT generate_series(1, generate_series(1, 3)), generate_series(1, 2) + 1
SELECT unnest(ARRAY[a, b]), count(*) FROM edges GROUP BY 1
SELECT unnest(ARRAY[a, b]) FROM edges GROUP BY unnest(ARRAY[a, b]) ORDER BY 1
SELECT trader, generate_series(1, count(*)), unnest(array_agg(id ORDER BY id)) FROM orders GROUP BY trader
SELECT DISTINCT generate_series(1, a) FROM edges ORDER BY 1 LIMIT 3
SELECT * FROM upper('a') WITH ORDINALITY, abs(-1) x
SELECT regexp_matches('a1b2', '(\w)(\d)', 'g'), regexp_split_to_table('a b c', ' ')
SELECT unnest(1)
SELECT a FROM edges WHERE generate_series(1, 2) = a

-- Subqueries in writes
UPDATE edges e SET b = (SELECT max(code) FROM quotes WHERE code <= e.a) WHERE a IN (SELECT id FROM large)
DELETE FROM edges e WHERE NOT EXISTS (SELECT FROM orders WHERE id = e.b)
INSERT INTO edges VALUES ((SELECT max(a) FROM edges), 0)
SELECT * FROM edges

-- Counts of rows
SELECT count(e), count(e.*), count(DISTINCT e), count(DISTINCT (a, b)), count((a, b)), count(DISTINCT ROW(b)) FROM edges e
SELECT x.a, count(y.*), count(DISTINCT y) FILTER (WHERE x.b > 1) FROM edges x LEFT JOIN edges y ON y.a = x.b GROUP BY x.a
SELECT x.a, count(y) OVER (PARTITION BY x.a) FROM edges x LEFT JOIN edges y ON y.a = x.b
SELECT (SELECT count(e)) FROM edges e
SELECT count(DISTINCT (SELECT gen_random_uuid() WHERE k = 1)) FROM (SELECT g % 1 + 1 AS k FROM generate_series(1, 20) g) s
SELECT count(*), count(DISTINCT u) FROM (VALUES (1), (1), (1)) v (k), LATERAL (SELECT gen_random_uuid() AS u WHERE k > 0) s
SELECT count(*), count(DISTINCT u) FROM (VALUES (1), (1), (0)) v (k) LEFT JOIN LATERAL (SELECT gen_random_uuid() AS u WHERE k > 0) s ON true
SELECT count(*), count(DISTINCT u) FROM (VALUES (1), (1), (1)) v (k) LEFT JOIN (SELECT g, gen_random_uuid() AS u FROM generate_series(1, 2) g) s ON g = k
