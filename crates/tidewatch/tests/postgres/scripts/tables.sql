-- The tables that the other files start from.
CREATE TABLE orders (id int PRIMARY KEY, trader text NOT NULL, symbol varchar(4), qty int DEFAULT 100 CHECK (qty >= 0), px numeric(8,2))
INSERT INTO orders VALUES (1, 'ann', 'ABC', 10, 1.5), (2, 'ann', 'XYZ', 20, 22.25), (3, 'bob', 'ABC', 0, NULL), (4, 'Åsa', NULL, NULL, 0.1)
CREATE TABLE quotes (symbol text PRIMARY KEY, bid float8, code int UNIQUE)
INSERT INTO quotes VALUES ('ABC', 1.25, 1), ('XYZ', 22.5, 2), ('NEW', NULL, NULL)
CREATE VIEW large AS SELECT id, qty FROM orders WHERE qty >= 20
CREATE TABLE samples (b bool, s smallint, i int, l bigint, r real, f float8, n numeric, t text, v varchar(5), c char(3), y bytea, d date, tm time, ts timestamp, tz timestamptz, iv interval)
INSERT INTO samples VALUES (true, -32768, 2147483647, -9223372036854775808, 1.1, 1e-7, -12345.678900, E'tab\t"q", \\ é\n', 'ab ', 'x', '\x00ff', '2024-02-29', '23:59:59.999999', '1999-12-31 23:59:59.5', '2026-03-08 02:30-05', '1 year 2 months -3 days 04:05:06.7')
INSERT INTO samples VALUES (false, 0, 0, 0, 'NaN', '-Infinity', 0, '', '', '', '', 'infinity', '24:00', '-infinity', '0044-03-15 12:00+00 BC', '0')
INSERT INTO samples DEFAULT VALUES
