-- INSERT
INSERT INTO orders (id, trader) VALUES (5, 'cy') RETURNING *
INSERT INTO orders VALUES (6, 'cy', 'AB   ', DEFAULT, 1.005), (7.5, 42, NULL, '7', '2') RETURNING id, trader, symbol || '|', qty * px AS worth
INSERT INTO orders (trader, id) SELECT 'gen' || n, n FROM generate_series(10, 14) n
INSERT INTO orders SELECT id + 100, trader, symbol, qty, px FROM orders WHERE qty < 50 RETURNING orders.id
INSERT INTO orders SELECT * FROM orders WHERE false
SELECT * FROM orders

-- ON CONFLICT
INSERT INTO orders VALUES (1, 'zed'), (20, 'zed'), (20, 'again') ON CONFLICT DO NOTHING RETURNING id, trader
INSERT INTO orders AS o VALUES (1, 'zed', 'Z', 5), (21, 'zed', 'Z', 5) ON CONFLICT (id) DO UPDATE SET qty = o.qty + excluded.qty RETURNING *
INSERT INTO orders VALUES (1, 'zed'), (2, 'zed') ON CONFLICT (id) DO UPDATE SET trader = excluded.trader WHERE orders.qty > 15 RETURNING id
INSERT INTO orders VALUES (21, 'zed') ON CONFLICT ON CONSTRAINT orders_pkey DO UPDATE SET id = 22, qty = DEFAULT RETURNING *
INSERT INTO quotes VALUES ('TWO', 9, 2), ('NIL', 9, NULL) ON CONFLICT (code) DO UPDATE SET bid = excluded.bid RETURNING *
INSERT INTO quotes SELECT symbol, max(px) FROM orders WHERE symbol IS NOT NULL GROUP BY 1 ON CONFLICT (symbol) DO UPDATE SET bid = greatest(quotes.bid, excluded.bid)
SELECT * FROM orders
SELECT * FROM quotes
CREATE TABLE tops (id int PRIMARY KEY, top numeric CHECK (top < 9000))
INSERT INTO tops SELECT n, n % 7 FROM generate_series(1, 5000, 2) n
INSERT INTO tops SELECT n, n % 5 FROM generate_series(1, 5000) n ON CONFLICT (id) DO UPDATE SET top = greatest(tops.top, excluded.top) WHERE tops.id % 3 > 0 RETURNING *
INSERT INTO tops VALUES (1, 0), (2, 0), (1, 0) ON CONFLICT (id) DO UPDATE SET top = tops.top
INSERT INTO tops VALUES (1, 0), (2, 0), (1, 7) ON CONFLICT (id) DO UPDATE SET top = excluded.top WHERE excluded.top > 0 RETURNING *
INSERT INTO tops VALUES (1, 1), (1, 0), (2, 1) ON CONFLICT (id) DO UPDATE SET id = -tops.id, top = 1 / excluded.top::int RETURNING *
INSERT INTO tops VALUES (3, 1), (3, 5), (4, 1) ON CONFLICT (id) DO UPDATE SET id = -tops.id RETURNING *
INSERT INTO tops VALUES (5, 1), (6, 10), (7, 0) ON CONFLICT (id) DO UPDATE SET top = 1000 * excluded.top + 1 / excluded.top
INSERT INTO tops VALUES (3, 5.0), (8, 1) ON CONFLICT (id) DO UPDATE SET top = excluded.top RETURNING *
SELECT * FROM tops

-- UPDATE, DELETE and TRUNCATE
UPDATE orders SET qty = id, id = qty + 1000 WHERE id IN (1, 2) RETURNING id, qty
UPDATE orders o SET (qty, px) = (o.qty + 1, o.px / 3) WHERE trader LIKE 'a%' RETURNING o.*
UPDATE orders SET qty = qty
UPDATE orders SET qty = DEFAULT WHERE qty IS NULL
UPDATE orders SET qty = 1 WHERE id = NULL RETURNING id
DELETE FROM orders WHERE id BETWEEN 10 AND 12 OR trader = 'cy' RETURNING id, upper(trader)
DELETE FROM orders WHERE id = 999
SELECT * FROM orders
SELECT * FROM large
DELETE FROM quotes
TRUNCATE orders, quotes
SELECT count(*) FROM orders

-- COPY
COPY orders FROM STDIN
1	a\tb\\c\n	\N	5	1.005
2	\x41\101é		\N	\N
\.
COPY orders (id, trader, symbol) FROM STDIN (FORMAT csv, HEADER)
id,trader,symbol
3,"say ""hi"", twice",
4,"two
lines",""
\.
COPY orders (id, trader, px) FROM STDIN (FORMAT csv, DELIMITER ';', NULL 'none', QUOTE '''')
5;'none';none
\.
COPY orders (id, trader) FROM STDIN WITH CSV
\.
SELECT * FROM orders
COPY (SELECT * FROM orders ORDER BY id) TO STDOUT
COPY (SELECT * FROM orders ORDER BY id) TO STDOUT (FORMAT csv, HEADER)
COPY (SELECT id, symbol FROM orders ORDER BY id) TO STDOUT (DELIMITER '|', NULL '-')
COPY (SELECT id, symbol FROM orders ORDER BY id) TO STDOUT (FORMAT csv, NULL '-')
COPY samples TO STDOUT
COPY samples (t, c, y, iv) TO STDOUT (FORMAT csv)

-- Transactions
BEGIN
DELETE FROM orders WHERE id > 1
CREATE TABLE scratch (a int)
SELECT count(*) FROM orders
ROLLBACK
SELECT count(*) FROM orders
SELECT * FROM scratch
START TRANSACTION ISOLATION LEVEL SERIALIZABLE
INSERT INTO orders VALUES (6, 'lost')
INSERT INTO orders VALUES (6, 'lost')
SELECT 1
COMMIT
COMMIT
BEGIN READ ONLY
DELETE FROM orders
END
BEGIN; INSERT INTO orders VALUES (7, 'kept'); COMMIT; INSERT INTO orders VALUES (8, 'lost'); SELECT 1 / 0
SELECT id FROM orders

-- Definitions and sessions
CREATE TABLE IF NOT EXISTS orders (a int)
CREATE TABLE pairs (a int, b text, c int NOT NULL DEFAULT 1 + 1, PRIMARY KEY (b, a), UNIQUE (a, c))
INSERT INTO pairs VALUES (1, 'x'), (2, 'x') RETURNING *
INSERT INTO pairs VALUES (1, 'x', 9) ON CONFLICT (a, b) DO UPDATE SET c = excluded.c RETURNING *
CREATE INDEX by_trader ON orders (trader, qty)
DROP INDEX by_trader
CREATE VIEW totals AS SELECT b, sum(a) FROM pairs GROUP BY b
SELECT * FROM totals
DROP VIEW totals
DROP TABLE IF EXISTS pairs, nowhere
PREPARE add (int) AS INSERT INTO orders VALUES ($1, $2) RETURNING id, trader
EXECUTE add(30, 'prepared')
DEALLOCATE add
BEGIN; DECLARE c CURSOR FOR SELECT id FROM orders ORDER BY id; FETCH 2 FROM c; FETCH ALL FROM c; CLOSE c; COMMIT
SET application_name = 'compare'
SHOW application_name
RESET application_name
DROP TABLE orders CASCADE
SELECT * FROM large
