-- Every type's text and binary forms
SELECT * FROM samples
SELECT b::text, s::text, r::text, f::text, n::text, c::text, y::text, d::text, tm::text, ts::text, tz::text, iv::text FROM samples
SELECT 1, 2147483648, -2147483648, 9223372036854775808, 1.50, 1e3, 1.5e-3, .5, 'a', NULL, true
SELECT 0::numeric, 0.000::numeric, 10000::numeric, 0.0001, 123456789012345678901234567890.12345678, -0.00000001
SELECT 1e15::float8, 1e14::float8, 0.0001::float8, 0.00001::float8, '-0'::float8, 0.1::float8 + 0.2, 1e6::real, 123456.7::real
SELECT ARRAY[1, NULL, 3], ARRAY['a b', '', 'NULL', '"'], '{}'::int[], '{1.50, 2}'::numeric[]

-- Casts
SELECT 2.5::int, 3.5::int, (-2.5)::int, 2.5::float8::int, 3.5::float8::int, ' 12 '::int, true::int, 2::bool
SELECT 1.005::numeric(5,2), 1::numeric(5,2), 0.1::float8::numeric, 1.1::real::float8, 1.1::real::numeric, 1e10::bigint
SELECT 'abcdef'::varchar(3), 'ab'::char(4), 'ab  '::char(4)::text || '|', 'abc'::char, 12345::varchar(2)
SELECT 't'::bool, 'NO'::bool, ' on '::bool, '0'::bool, 'abc'::bytea, '\\\001'::bytea
SELECT ts::date, ts::timestamptz, tz::timestamp, tz::date, d::timestamp FROM samples
SELECT '2026-01-02T03:04:05Z'::timestamptz, '2026-01-02 03:04:05+05:30'::timestamptz, 'epoch'::timestamp, '20260102'::date, '3:04 pm'::time
SELECT '2026-01-02 03:04:05.678'::timestamp(1), '1.5 days'::interval, '90 minutes ago'::interval, 'P1Y2M3DT4H'::interval, interval '2' hour
SELECT CAST(id AS text), CAST(px AS int), CAST('1' AS bigint), int '7', id::float8::text FROM orders

-- Operators and functions
SELECT 7 / 2, -7 / 2, -7 % 3, 7::smallint * 2::smallint, 7::smallint + 1::bigint, 2 ^ 10, 1.5 * 1.25, 7.5 % 2, 1::real + 1
SELECT 1 / 3.0, 10.00 / 4, 2::numeric / 3, 1000000 / 7.0
SELECT abs(-1.50), round(2.5), round(2.5::float8), round(1234.567, -2), trunc(-1.99, 1), ceil(-1.5), floor(-1.5), mod(7, 3), sqrt(16)
SELECT NULL AND false, NULL OR true, NULL = NULL, 1 IN (2, NULL), 1 NOT IN (2, NULL), 1 = ANY (ARRAY[1, NULL]), NULL IS NOT TRUE
SELECT 'NaN'::float8 > 'Infinity', 1.0 = 1.00, 'a'::char(3) = 'a ', 'B' < 'a', interval '1 month' = '30 days'
SELECT 'a' || 1, 'a' || NULL, length('Öl'), upper('Öl é'), substring('hello' FROM 2 FOR 3), trim('  a '), position('l' IN 'hello'), replace('aXb', 'X', '')
SELECT 'a%' LIKE 'a\%', 'Öl' LIKE '_l', 'ABC' ILIKE 'a%', 'a_' LIKE 'a!_' ESCAPE '!', 'ab' NOT LIKE '%c'
SELECT date '2026-01-31' + 1, date '2026-03-01' - date '2026-02-01', date '2026-01-31' + interval '1 month', timestamp '2026-01-02' - timestamp '2025-12-31 06:00'
SELECT interval '1 day' * 1.5, interval '1 month' / 4, time '23:00' + interval '2 hours', date_trunc('month', timestamp '2026-05-17 10:00')
SELECT extract(year FROM date '2026-05-17'), extract(epoch FROM interval '1 hour'), extract(second FROM time '01:02:03.5'), date_part('dow', date '2026-05-17')
SELECT CASE qty WHEN 10 THEN 'ten' WHEN 0 THEN 'none' END, CASE WHEN qty <> 0 THEN 100 / qty ELSE px END, coalesce(px, qty, -1), nullif(qty, 0), least(px, qty) FROM orders

-- Aggregates
SELECT count(*), count(px), sum(qty), sum(qty::bigint), sum(px), avg(qty), avg(px), min(trader), max(symbol) FROM orders
SELECT count(*), sum(qty), avg(px), min(symbol) FROM orders WHERE false
SELECT sum(s), sum(r), avg(r), sum(f), sum(n), sum(iv), min(d), max(tm), min(ts), max(tz), max(c), min(v) FROM samples
SELECT symbol, count(*) FROM orders WHERE false GROUP BY symbol
SELECT id, trader, count(*) FROM orders GROUP BY id
SELECT qty / 15 AS band, count(*) FROM orders GROUP BY band HAVING count(*) > 0 ORDER BY count(*) DESC, band
SELECT 1 FROM orders HAVING count(*) > 1

-- Joins, orders and series
SELECT * FROM orders JOIN quotes USING (symbol)
SELECT * FROM orders NATURAL JOIN large
SELECT q.*, o.id FROM orders o, quotes q WHERE o.px > q.bid
SELECT id AS qty FROM orders ORDER BY qty DESC
SELECT trader FROM orders ORDER BY px DESC NULLS LAST, id LIMIT ALL OFFSET 1
SELECT id FROM orders ORDER BY id OFFSET 1 ROW FETCH FIRST 2 ROWS ONLY
SELECT * FROM (VALUES (1, 'a'), (2.5, NULL)) v (n)
SELECT * FROM generate_series(10, 1, -4)
SELECT * FROM generate_series(1, 2, 0.5) n
SELECT generate_series(timestamp '2026-01-31', '2026-04-01', '1 month')

-- Time zones
SET TIME ZONE 'America/New_York'
SHOW TimeZone
SELECT tz, tz::date, ts::timestamptz, tz AT TIME ZONE 'Asia/Kolkata' FROM samples
SELECT timestamptz '2026-03-08 02:30', timestamptz '2026-11-01 01:30', timestamptz '2026-03-07 12:00' + interval '1 day', date_trunc('day', timestamptz '2026-03-08 23:00')
