CREATE TABLE t (id int PRIMARY KEY, g text, i2 smallint, i8 bigint, n numeric, r real, f float8, d date, at timestamptz, tm time, span interval, b bool, bytes bytea, j json, tags int[])
INSERT INTO t VALUES (1, 'a', 1, 9223372036854775807, 1.5, 0.5, 1, '2026-01-31', '2026-03-07 12:00Z', '00:30', '1 day', true, '\x01', '{"a": 1}', '{1,2}'), (2, 'a', -2, 9223372036854775807, 2.125, 1.5, 2, '2026-02-28', '2026-03-08 11:30Z', '23:30', '25 hours', false, '\x', '[1,  2]', '{}'), (3, 'b', NULL, -9223372036854775808, -3, NULL, 4, 'infinity', 'infinity', '12:00', '1 month', NULL, NULL, NULL, NULL), (4, NULL, 7, NULL, NULL, 4, NULL, NULL, NULL, NULL, NULL, true, '\xff00', 'null', '{3}')

-- Types, and no rows.
SELECT count(*), sum(i2), sum(i8), sum(n), sum(r), avg(i2), avg(i8), avg(r), avg(span), avg(tm), min(g), max(d), max(tags), min(tm) FROM t
SELECT bit_and(i2), bit_or(i8), bit_xor(id), bool_and(b), bool_or(b), every(b), string_agg(g, NULL), string_agg(bytes, '\x2c'), array_agg(g), array_agg(n ORDER BY n DESC) FROM t
SELECT variance(i2), var_pop(id), stddev(i2), stddev_pop(n), var_samp(n), var_pop(r), stddev(i8 / 2), stddev_pop(i8) FROM t
SELECT variance(id), var_pop(id), stddev_pop(n), var_pop(f), var_samp(f), corr(f, id), covar_pop(f, id), covar_samp(f, id), regr_slope(f, id), regr_r2(f, id) FROM t WHERE id = 1
SELECT count(*), bit_or(id), bool_or(b), string_agg(g, ''), array_agg(id), var_pop(n), var_pop(f), regr_count(f, f), regr_sxx(f, f), mode() WITHIN GROUP (ORDER BY g), percentile_cont(ARRAY[0.5]) WITHIN GROUP (ORDER BY f), json_agg(g), jsonb_object_agg(g, g) FROM t WHERE false
SELECT regr_r2(1, f), corr(1, f), regr_slope(1, f), regr_intercept(f, 1), regr_avgx(id, r), regr_count(n, i2) FROM t
SELECT var_pop(x), var_samp(x), regr_avgx(1, x), regr_sxx(1, x), regr_syy(1, x), covar_pop(1, x), sum(x) FROM (VALUES ('infinity'::float8), (1)) v (x)
SELECT var_pop(x), var_samp(x), stddev_pop(x) FROM (VALUES ('nan'::float8)) v (x)
SELECT var_pop(x) FROM (VALUES (1e300::float8), (-1e300)) v (x)
SELECT var_pop(x), stddev(x) FROM (VALUES (100000003::float8), (100000004), (100000006), (100000007)) v (x)
SELECT count(DISTINCT x), count(x) FROM (VALUES (1.0), (1.00), (2), (NULL)) v (x)
SELECT stddev('1'), bool_and('t'), string_agg('a', 'b'), min('x'), corr('1', '2') FROM t

-- Clauses.
SELECT sum(10 / (id - 2)) FILTER (WHERE id <> 2), count(*) FILTER (WHERE b), count(*) FILTER (WHERE NOT b), array_agg(id ORDER BY 6 / (id - 1)) FILTER (WHERE id > 1) FROM t
SELECT array_agg(DISTINCT g), array_agg(DISTINCT g ORDER BY g DESC NULLS LAST), string_agg(DISTINCT g, ','), sum(id ORDER BY g), array_agg(id ORDER BY 1) FROM t
SELECT array_agg(id), string_agg(g, '') FROM (SELECT * FROM t ORDER BY id DESC) s
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY d), percentile_cont(0.25) WITHIN GROUP (ORDER BY span), percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY n), percentile_disc('{}'::float8[]) WITHIN GROUP (ORDER BY g), mode() WITHIN GROUP (ORDER BY b) FILTER (WHERE id > 1) FROM t
SELECT percentile_disc(ARRAY[0, 0.5]) WITHIN GROUP (ORDER BY 6 / (id - 1)) FILTER (WHERE id > 1) FROM t
SELECT p, percentile_cont(p) WITHIN GROUP (ORDER BY f) FROM t, (VALUES (0::float8), (0.25), (1)) v (p) GROUP BY p
SELECT json_agg(j), jsonb_agg(j), json_agg(tags), json_agg(at), json_agg(DISTINCT g), json_object_agg(id, n), jsonb_object_agg(id % 2, g), json_object_agg(b, g) FILTER (WHERE b) FROM t
SELECT json_agg(s), jsonb_agg(s.* ORDER BY id DESC) FROM (SELECT id, g FROM t) s
SELECT g, count(*) FROM t GROUP BY g HAVING count(*) FILTER (WHERE b) > 0 ORDER BY string_agg(g, '' ORDER BY id)
SELECT (SELECT max(t.id) FILTER (WHERE t.b)) FROM t
SELECT sum((SELECT max(id) FROM t u WHERE u.id < t.id)) FILTER (WHERE id IN (SELECT i2 + 1 FROM t)) FROM t
SELECT x % 300, count(*), sum(x), min(x) FROM generate_series(-3000, 3000) x GROUP BY 1

-- Windows.
SELECT id, row_number() OVER (), count(*) OVER (), sum(id) OVER (ORDER BY g), rank() OVER (ORDER BY g DESC), percent_rank() OVER (PARTITION BY id), cume_dist() OVER () FROM t ORDER BY id
SELECT id, sum(id) OVER w, sum(id) OVER (w ROWS 1 PRECEDING), lag(g) OVER w, count(*) OVER (p ORDER BY id DESC), max(id) OVER (w ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) FROM t WINDOW p AS (PARTITION BY g), w AS (p ORDER BY id) ORDER BY id
SELECT id, lag(id, 1, 0.5) OVER w, lead(g, NULL) OVER w, lag(g, 0) OVER w, lead(g, 1, 'none') OVER w, nth_value(g, NULL) OVER w, ntile(NULL) OVER w, ntile(9) OVER w, ntile(i2) OVER (ORDER BY id = 3 DESC, id) FROM t WINDOW w AS (ORDER BY id) ORDER BY id
SELECT id, count(*) OVER (ORDER BY i8 RANGE BETWEEN 9223372036854775807 PRECEDING AND 9223372036854775807 FOLLOWING), count(*) OVER (ORDER BY id ROWS BETWEEN 1000000000000 PRECEDING AND 1000000000000 FOLLOWING), count(*) OVER (ORDER BY r RANGE 1 PRECEDING) FROM t ORDER BY id
SELECT id, count(*) OVER (ORDER BY d RANGE BETWEEN CURRENT ROW AND '1 month' FOLLOWING), count(*) OVER (ORDER BY tm RANGE BETWEEN '13 hours' PRECEDING AND '1 hour' FOLLOWING), count(*) OVER (ORDER BY span DESC RANGE '1 hour' PRECEDING) FROM t ORDER BY id
SELECT x, count(*) OVER (ORDER BY x RANGE BETWEEN 'inf' PRECEDING AND 'inf' PRECEDING), count(*) OVER (ORDER BY x DESC RANGE BETWEEN 1 PRECEDING AND 'inf' FOLLOWING) FROM (VALUES ('-inf'::float8), (0), (1), ('inf'), ('nan'), (NULL)) v (x) ORDER BY x
SET TIME ZONE 'America/New_York'
SELECT id, count(*) OVER (ORDER BY at RANGE '1 day' PRECEDING), count(*) OVER (ORDER BY at RANGE '24 hours' PRECEDING) FROM t ORDER BY id
SET TIME ZONE 'UTC'
SELECT g, sum(id), sum(sum(id)) OVER (ORDER BY g), rank() OVER (ORDER BY count(*)), count(*) FILTER (WHERE g > 'a') OVER () FROM t GROUP BY g ORDER BY g
SELECT sum(count(*)) OVER () FROM t
SELECT DISTINCT count(*) OVER (PARTITION BY g) FROM t
SELECT DISTINCT rank() OVER (ORDER BY g) FROM t ORDER BY rank() OVER (ORDER BY g) DESC
SELECT id FROM t ORDER BY row_number() OVER (ORDER BY id DESC) LIMIT 2
SELECT id, row_number() OVER () FROM (SELECT id FROM t ORDER BY id DESC) s ORDER BY id
SELECT id, sum(id) OVER (ORDER BY id ROWS (SELECT min(id) FROM t) PRECEDING), max((SELECT t.id + 1)) OVER (PARTITION BY (SELECT t.g)) FROM t ORDER BY id
SELECT id, (SELECT max(c) FROM (SELECT count(*) OVER (ORDER BY u.id ROWS t.id - 1 PRECEDING) c FROM t u) s) FROM t ORDER BY id
SELECT id, generate_series(1, 2), count(*) OVER () FROM t
SELECT g, grouping(g), sum(sum(id)) OVER (PARTITION BY grouping(g)) FROM t GROUP BY ROLLUP (g)
SELECT * FROM (SELECT g, id, count(*) OVER (PARTITION BY g) c, row_number() OVER (PARTITION BY g ORDER BY id DESC) r FROM t) s WHERE r = 1 AND g = 'a'
SELECT id FROM (SELECT id, sum(1 / (id - 1)) OVER (), rank() OVER (ORDER BY g) FROM t) s
SELECT 1 AS exclude, 2 AS preceding, 'a' BETWEEN 'a' AND 'b' AS "row"

-- Errors.
SELECT sum(g) FROM t
SELECT sum(*) FROM t
SELECT count() FROM t
SELECT bit_and('1')
SELECT array_agg('1')
SELECT json_agg('1')
SELECT max(j) FROM t
SELECT string_agg(id, ',') FROM t
SELECT array_agg(id ORDER BY j) FROM t
SELECT sum(sum(id)) FROM t
SELECT sum(id) FILTER (WHERE sum(id) > 0) FROM t
SELECT sum(id) FILTER (WHERE id) FROM t
SELECT sum(rank() OVER ()) FROM t
SELECT abs(DISTINCT id) FROM t
SELECT abs(id) FILTER (WHERE b) FROM t
SELECT abs(id) OVER () FROM t
SELECT missing(id) OVER () FROM t
SELECT sum() WITHIN GROUP (ORDER BY id) FROM t
SELECT percentile_cont(0.5, f) FROM t
SELECT percentile_cont(0.5) FROM t
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY g) FROM t
SELECT percentile_cont('0.5') WITHIN GROUP (ORDER BY f) FROM t
SELECT percentile_cont(1.5) WITHIN GROUP (ORDER BY f) FROM t
SELECT percentile_cont() WITHIN GROUP (ORDER BY f, f) FROM t
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY f) OVER () FROM t
SELECT json_object_agg(g, id) FROM t
SELECT jsonb_object_agg(g, id) FROM t
SELECT json_object_agg(tags, id) FROM t
SELECT rank() FROM t
SELECT row_number(1) OVER () FROM t
SELECT count(*) FILTER (WHERE count(*) > 1) OVER () FROM t
SELECT lag('a') OVER () FROM t
SELECT lag(id, i8) OVER () FROM t
SELECT lag(id, 1, g) OVER () FROM t
SELECT ntile(0) OVER () FROM t
SELECT nth_value(id, 0) OVER () FROM t
SELECT count(DISTINCT id) OVER () FROM t
SELECT array_agg(id ORDER BY id) OVER () FROM t
SELECT rank() FILTER (WHERE b) OVER () FROM t
SELECT sum(rank() OVER ()) OVER () FROM t
SELECT rank() OVER (ORDER BY rank() OVER ()) FROM t
SELECT id FROM t WHERE rank() OVER () > 1
SELECT g FROM t GROUP BY g HAVING rank() OVER () > 1
SELECT rank() OVER (ORDER BY id) FROM t GROUP BY g
SELECT rank() OVER (PARTITION BY j) FROM t
SELECT rank() OVER w FROM t
SELECT sum(id) OVER (ORDER BY g RANGE 1 PRECEDING) FROM t
SELECT sum(id) OVER (ORDER BY id RANGE 1.5 PRECEDING) FROM t
SELECT sum(id) OVER (ORDER BY id RANGE -1 PRECEDING) FROM t
SELECT sum(id) OVER (ROWS -1 PRECEDING) FROM t
SELECT rank() OVER (ROWS -1 PRECEDING) FROM t
SELECT sum(id) OVER (ROWS NULL PRECEDING) FROM t
SELECT sum(id) OVER (ROWS id PRECEDING) FROM t
SELECT sum(id) OVER (ROWS sum(1) PRECEDING) FROM t
SELECT sum(id) OVER (ORDER BY id EXCLUDE TIES) FROM t
UPDATE t SET id = rank() OVER ()
