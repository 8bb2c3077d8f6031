-- Functions as people write them: their own syntax, untyped literals, and the names of their columns.
SELECT position('b' IN 'abc'), overlay('abcdef' PLACING 'XY' FROM 2 FOR 3), overlay('abc' PLACING 'X' FROM 2)
SELECT trim(BOTH 'x' FROM 'xax'), trim(LEADING FROM ' a '), trim(TRAILING 'x' FROM 'xax'), trim(FROM ' a '), trim('xax', 'x')
SELECT substring('abc123' FROM '[0-9]+'), substring('foobar' FROM '%#"o_b#"%' FOR '#'), substring('abc' FROM 2 FOR 1)
SELECT 'abc' SIMILAR TO '%(b|d)%', 'abc' NOT SIMILAR TO 'a', 'a%' SIMILAR TO 'a#%' ESCAPE '#', 'a' SIMILAR TO NULL
SELECT 'abc' ~ '^a', 'abc' ~* 'B', 'abc' !~ 'x', 'abc' !~* 'A', 'abc' ^@ 'ab', 'a'::char(3) ~ 'a$', 'a'::varchar ~ 'a'
SELECT regexp_replace('a1b22', '\d+', '<\&>', 'g'), regexp_replace('aaa', 'a', 'b', 2), regexp_match('abcd', '(a|ab)(c|bcd)')
SELECT regexp_matches('a1b22', '([a-z])(\d+)(x)?', 'g')
SELECT regexp_split_to_table('a b  c', '\s+')
SELECT 'b' COLLATE "C" < 'B', 'a'::text COLLATE "POSIX", lower('É' COLLATE pg_catalog."default"), 'a'::varchar(3) COLLATE "C"
SELECT x COLLATE "C" FROM (VALUES ('b'), ('B'), ('a')) AS v (x) ORDER BY x COLLATE "C" DESC
SELECT 1 COLLATE "C"
SELECT concat_ws(', ', 'a', NULL, 1, true), format('%s is %L, %I', 'a', NULL, 'A b'), format('x'), num_nulls(1, NULL, 'a')
SELECT quote_literal('a'), quote_literal(1.5), quote_nullable(NULL), quote_ident('user'), md5('a'), octet_length('é'), bit_length('a')
SELECT encode(sha256('a'), 'hex'), encode('a', 'base64'), convert_from(decode('YQ==', 'base64'), 'UTF8'), to_hex(255)
SELECT ln(2), ln(2.0), log(100), log(2, 8), exp(1), exp(1.0), |/ 16, ||/ 8, @ -5, div(7, 2), gcd(4, 6), factorial(5), pi()
SELECT width_bucket(5, 0, 10, 4), width_bucket(5.35, 0.024, 10.06, 5), width_bucket(3, ARRAY[1, 3, 5]), scale(1.50)
SELECT to_char(1234.5, 'FM9,999.00'), to_char(12::smallint, '000'), to_char(date '2024-02-29', 'Dy DD Mon'), to_char(time '13:05', 'HH12:MI am')
SELECT to_date('05 Dec 2000', 'DD Mon YYYY'), to_timestamp('2024-03-10 02:30', 'YYYY-MM-DD HH24:MI'), to_number('12,454.8-', '99G999D9S')
SELECT age(date '2024-03-01', date '2023-01-31'), age('2024-03-01', '2023-01-31'), age(current_date), age(localtimestamp) <= '0'
SELECT age('2024-03-01')
SELECT make_interval(), make_interval(1, 2), make_interval(days => 3), make_interval(1, secs => 1.5, hours => 2), make_date(2024, 2, 29)
SELECT make_interval(moons => 1)
SELECT make_interval(days => 1, 2)
SELECT make_interval(1, years => 2)
SELECT date_bin('15 minutes', timestamp '2020-02-11 15:44:17', '2001-01-01'), date_trunc('day', timestamptz '2024-03-10 02:30Z', 'Asia/Tokyo')
SELECT (date '2001-02-16', date '2001-12-21') OVERLAPS (date '2001-10-30', date '2002-10-30')
SELECT (date '2001-02-16', interval '100 days') OVERLAPS (date '2001-10-30', date '2002-10-30'), (time '01:00', interval '2 hours') OVERLAPS (time '02:00', time '04:00')
SELECT true AND (timestamp '2001-02-16', NULL::timestamp) OVERLAPS (timestamp '2001-01-01', interval '1 year') AND true
SELECT date(timestamp '2024-02-29 13:00'), date('2024-02-29'), text(12), float8('1.5'), int4(1.5), "timestamp"(date '2024-02-29')
SELECT statement_timestamp() >= transaction_timestamp(), localtimestamp = now()::timestamp, localtime = now()::time
-- The same shape with a fixed time and a relative one, which must not share a binding.
SELECT now() = '2020-01-01', current_date - '2020-01-01'::date > 0
SELECT now() = 'now', current_date - 'today'::date > 0
SELECT now() = '2020-01-02', current_date - 'yesterday'::date > 0
SELECT date 'tomorrow' - current_date, timestamp 'yesterday' - current_date, timestamptz ' Tomorrow 08:30' - current_date, time 'now' = localtime
SELECT current_date IN ('yesterday', 'today'), now() BETWEEN 'today' AND 'tomorrow'
SELECT time 'today'
