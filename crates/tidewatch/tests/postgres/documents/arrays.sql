-- Literals, constructors and casts
SELECT '{ 1, NULL ,3}'::int[], '{"a b",null,"null",\,,""}'::text[], '{}'::date[], '{1}'::_int8, '{"\\x01"}'::bytea[]
SELECT ARRAY[1, 2.5], ARRAY['a', NULL], ARRAY[]::uuid[], ARRAY[1, '2']::text[], ARRAY['1']::int[], ARRAY[date '2026-01-01', timestamp '2026-01-02']
SELECT '{1.5,2.5}'::numeric[]::int[], '{abc}'::varchar(2)[], '{a}'::char(3)[], '{1.255}'::numeric(4, 2)[], ARRAY[true]::text, '{1}'::text::int[]
SELECT '{1,}'::int[]
SELECT '{a}'::int[]
SELECT ARRAY[1, true]
SELECT ARRAY[]
SELECT ARRAY[1]::date[]

-- Subscripts
CREATE TABLE lists (id int PRIMARY KEY, n int[], t varchar(3)[], c char(2)[])
INSERT INTO lists VALUES (1, '{1,2,3}', '{a,b}', '{a,bb}'), (2, '{}', '{}', '{}'), (3, NULL, NULL, NULL), (4, '{NULL,2,2}', '{NULL}', '{NULL,a}')
SELECT n[1], n[0], n[-1], n[4], n[id], n[NULL], n[1.5], n['2'], lists.t[2], public.lists.c[1], n[id + 1], n[2147483647] FROM lists
SELECT n[2:3], n[:2], n[2:], n[:], n[3:1], n[-5:50], n[NULL:1], n[id:id + 1], (n[2:])[1], (n || 9)[1], (ARRAY[1])[1], ('{1}'::int[])[1] FROM lists WHERE id < 4
SELECT (string_to_array('a,b', ','))[2], (ARRAY[1])[1]::text
SELECT id[1] FROM lists
SELECT n[t[1]] FROM lists

-- Comparison
SELECT a.id, b.id, a.n = b.n, a.n < b.n, a.n @> b.n, a.n <@ b.n, a.n && b.n, a.n || b.n FROM lists a, lists b
SELECT id, c = '{a,bb}', c @> '{a}', array_position(c, 'a'), array_remove(c, 'a'), 'a' = ANY (c), n IN ('{1,2,3}', '{}') FROM lists
SELECT n, count(*) FROM lists GROUP BY n ORDER BY n DESC
SELECT '{1.0}'::numeric[] = '{1.00}', '{1.0,NaN}'::float8[] @> '{NaN}', string_to_array('abcdefghijklmnopqrst', NULL) <@ string_to_array('tsrqponmlkjihgfedcba', NULL)
SELECT n @> ARRAY[1::int8] FROM lists
SELECT t @> ARRAY['a'] FROM lists
SELECT n = ARRAY[1.0] FROM lists
SELECT id, 2 = ANY (n), 2 <> ALL (n), 2 < ANY (n), 2 >= ALL (n), NULL = ANY (n) FROM lists
SELECT id, 'a' LIKE ANY (t), 'a' NOT LIKE ALL (t), 'B' ILIKE SOME (t), 'b' ~ ALL (t), NULL LIKE ANY (t), t[1] LIKE ANY ('{x%,a%}') FROM lists
SELECT '[1]'::jsonb @> ANY (ARRAY['2', '1']::jsonb[]), 'ab' NOT ILIKE ANY (ARRAY['A%', '%B']) AND true
SELECT 1 LIKE ANY ('{1}')
SELECT 1 # ANY ('{1}')

-- Functions
SELECT cardinality(n), array_length(n, 1), array_length(n, 2), array_lower(n, 1), array_upper(n, 1), array_dims(n), array_ndims(n) FROM lists
SELECT array_append(n, NULL), array_prepend(0.5, n), array_cat(n, NULL), array_remove(n, 2), array_remove(n, NULL), array_replace(n, NULL, 7), n || '{5}' FROM lists
SELECT array_position(n, 2), array_position(n, 2, 3), array_position(n, NULL), array_positions(n, 2), array_positions(n, NULL) FROM lists
SELECT array_position(n, 2, NULL) FROM lists
SELECT array_to_string(n, ','), array_to_string(n, '', '*'), array_to_string(c, '|', NULL), array_to_string(ARRAY[true], ',') FROM lists
SELECT string_to_array('a,,b,', ','), string_to_array('aé', NULL), string_to_array('ab', ''), string_to_array('', ','), string_to_array('a,b', ',', 'b'), string_to_array(NULL, ',')
SELECT array_fill(7, '{3}'), array_fill(NULL::text, '{2}', '{1}'), array_fill(1, '{0}'), array_fill(1, '{}'), trim_array(ARRAY[1, 2], 1)
SELECT array_fill(1, '{-1}')
SELECT array_fill(1, '{200000000}')
SELECT array_fill(1, NULL)
SELECT trim_array(ARRAY[1], 2)
SELECT array_length('{1}', 1)
SELECT id, generate_subscripts(n, 1), generate_subscripts(n, 1, true), generate_subscripts(n, 2) FROM lists
SELECT * FROM string_to_table('a,b,c', ',', 'b')
SELECT s, string_to_table('xy', NULL) FROM generate_subscripts(ARRAY[5, 6], 1) s

-- Assignment
UPDATE lists SET n[1] = 9, t[1] = 'new' RETURNING *
UPDATE lists SET n[5] = n[1], n[2] = 2.6, c[3] = 'x' WHERE id = 1 RETURNING *
UPDATE lists SET t[1] = 'long'
UPDATE lists SET n[NULL] = 1
UPDATE lists SET n[1] = 'a'::text
UPDATE lists SET id[1] = 1
CREATE TABLE keyed (k text[] PRIMARY KEY)
INSERT INTO keyed VALUES ('{}'), ('{NULL}'), ('{""}'), ('{a}'), ('{a,a}')
INSERT INTO keyed VALUES ('{NULL}')
SELECT * FROM keyed WHERE k >= '{a}' ORDER BY k
