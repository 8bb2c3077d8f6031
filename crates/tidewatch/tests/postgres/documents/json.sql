-- Input and output
SELECT ' {"b": 1,  "a":[1.50, 1e2], "b":2} '::json, ' {"b": 1,  "aa":[1.50, 1e2, -0, 1e-2, 0e9], "b":2} '::jsonb
SELECT json '"\u0000"', jsonb '"\ud83d\ude00\b\f\u001f"', '{"{}",1,NULL}'::json[], '{"[1, 2]",null,"null"}'::jsonb[]
SELECT '123456789012345678901234567890123456789012345678901234567890.000000000000000000000000001'::jsonb
SELECT length('1e131071'::jsonb::text), length('1e-16383'::jsonb::text), '1e400'::jsonb > '9e399', '1.0'::jsonb = '1.00'
SELECT '1e131072'::jsonb
SELECT '1e-16384'::jsonb
SELECT '0e1073741823'::jsonb
SELECT '"\u0000"'::jsonb
SELECT '"\ud800"'::jsonb
SELECT '"\udc00\ud800"'::jsonb
SELECT '{"a":"\u0000"}'::json -> 'b'
SELECT ''::json
SELECT '[1,]'::json
SELECT '{"a":1,}'::jsonb
SELECT '01'::json
SELECT 'NaN'::jsonb
SELECT (repeat('[', 255) || repeat(']', 255))::jsonb #> '{0,0}' < '[1]'
SELECT repeat('[', 1000000)::jsonb
SELECT repeat('{"a":', 1000000)::json
SELECT md5((('["' || repeat('x', 70000) || '", "' || repeat('y', 300) || '"]')::jsonb || '[1]')::text)

-- Casts
SELECT '1.5'::jsonb::int, '-2.5'::jsonb::int8, '1e-300'::jsonb::int2, '1.50'::jsonb::numeric, '0.1'::jsonb::real, 'true'::jsonb::bool
SELECT '[1,  2]'::json::text, '[1,  2]'::json::jsonb::json, '"a"'::jsonb::varchar(2), '[ 1]'::text::jsonb, '[ 1] '::json::varchar
SELECT '1e50'::jsonb::int
SELECT '1e400'::jsonb::float8
SELECT '"1"'::jsonb::int
SELECT 'null'::jsonb::bool
SELECT '1'::json::int
SELECT 1::jsonb

-- json has no equality
SELECT '1'::json = '1'::json
SELECT '1'::json < '1'
SELECT '1'::json IN ('1', '2')
SELECT '1'::json IS DISTINCT FROM '1'
SELECT nullif('1'::json, '1')
SELECT greatest('1'::json, '1')
SELECT '1'::json = '1'::jsonb
SELECT ARRAY['1'::json] @> ARRAY['1'::json]
SELECT coalesce(NULL, '1'::json), '1'::json IS NULL, greatest('1'::jsonb, '[]', '"a"')

-- Making documents
SELECT to_json(1.50), to_json('NaN'::float8), to_json(1e20::float8), to_json(true), to_json(E'a"\\\n\u0001é'::text), to_json('\x01'::bytea), to_json(NULL::int)
SELECT to_jsonb(1.50), to_jsonb('-Infinity'::real), to_jsonb(1e20::float8), to_jsonb(1::oid), to_jsonb('a'::char(3)), to_jsonb(ARRAY['a', NULL])
SELECT to_json(date '2026-01-02'), to_json(time '03:04'), to_json(timestamp '2026-01-02 03:04:05.6'), to_json(interval '1 day'), to_json(timestamptz 'infinity')
SET TIME ZONE 'Asia/Kathmandu'
SELECT to_json(timestamptz '2026-01-02 03:04Z'), to_jsonb(ARRAY[timestamptz '1800-01-02 03:04Z BC']), json_build_object(timestamptz '2026-01-02', 1)
SET TIME ZONE 'UTC'
SELECT to_json('a')
SELECT json_build_array(), json_build_object(), jsonb_build_array(), jsonb_build_object()
SELECT json_build_array(1, 'a', NULL, ARRAY[1, 2], ' [ 1] '::json), jsonb_build_array(1, 'a', NULL, ARRAY[1, 2], ' [ 1] '::json)
SELECT json_build_object('b', 1, 2.50, NULL, true, '{}'::jsonb, 'b', 2), jsonb_build_object('b', 1, 2.50, NULL, true, '{}'::jsonb, 'b', 2)
SELECT json_build_object('a')
SELECT jsonb_build_object(NULL, 1)
SELECT json_build_object(ARRAY[1], 1)
SELECT json_object('{a,1,b,NULL}'), jsonb_object('{b,a}', '{1,2}'), json_object('{}'), json_object('{}', '{}')
SELECT json_object('{a}')
SELECT jsonb_object('{NULL}', '{1}')
SELECT array_to_json(ARRAY[1, NULL]), array_to_json(ARRAY['a', 'b'], true), array_to_json('{}'::int[], true)

-- Operators, where the types of their operands are in doubt
SELECT '{"a":1}'::jsonb || '{"b":2}', '{"a":1}'::jsonb - 'a', '[1]'::jsonb - 0, '{"a":1}'::jsonb || 'x'::text, '{"a":1}'::jsonb - ARRAY['a']
SELECT '{"a":{"b":[1,2]}}'::jsonb -> 'a' -> 'b' ->> -1 = '2', '{"a":1}' @> '{"a":1}'::jsonb, '[1,2]'::jsonb @> '1', '1'::jsonb @> '[1]'
SELECT '{"a":1}' -> 'a'
SELECT '{"a":1}'::json @> '{"a":1}'
SELECT '[1]'::jsonb -> 0::int8
SELECT '{"a":{"b":1},"a":{"c":2}}'::json #> '{a,b}', json_extract_path('{"a":[1]}', 'a', '0'), jsonb_extract_path_text('{"a":[1]}', 'a', NULL)
SELECT to_jsonb(string_to_array('abcdefghijklmnopqrstuvwxyz', NULL)) @> to_jsonb(string_to_array(x, NULL)) FROM (VALUES ('zyxwvutsrqponmlkjihg'), ('zyxwvutsrqponmlkjih!')) v (x)
SELECT jsonb_set_lax('{"a":1}', '{a}', NULL), jsonb_set_lax('{"a":1}', '{a}', NULL, true, 'delete_key'), jsonb_set_lax('{"a":1}', '{a}', NULL, true, 'return_target')
SELECT jsonb_set_lax('{"a":1}', '{a}', NULL, true, 'raise_exception')
SELECT ('{"a":[1]}'::jsonb)['a'][0], ('[1]'::jsonb)[NULL], (to_jsonb(1))['a']
SELECT ('[1]'::jsonb)[1:2]
SELECT ('[1]'::jsonb)[1.0]
SELECT ('[1]'::json)[0]

-- As columns and keys
CREATE TABLE docs (key jsonb PRIMARY KEY, body json, extra jsonb DEFAULT '{}' CHECK (jsonb_typeof(extra) <> 'string'))
INSERT INTO docs (key, body) VALUES ('1.0', '{"a": 1}'), ('[]', 'null'), ('null', NULL), ('{"a": [1, 2.50]}', '[1]'::jsonb)
INSERT INTO docs (key) VALUES ('1.00')
INSERT INTO docs (key) VALUES ('2'::text)
INSERT INTO docs VALUES ('1.00', '2') ON CONFLICT (key) DO UPDATE SET extra['seen'] = excluded.body
SELECT * FROM docs ORDER BY key
SELECT key FROM docs WHERE key = '{"a":[1.0,2.5]}'
SELECT key FROM docs WHERE key IN ('1', '[]') AND key > '[]'
SELECT d.key['a'][1], docs.extra['seen'] FROM docs d JOIN docs USING (key)
UPDATE docs SET extra['a']['b'] = '1', extra['c'][2] = NULL RETURNING extra
UPDATE docs SET extra = NULL
UPDATE docs SET extra[1] = '1' RETURNING extra
UPDATE docs SET extra[1] = 1
UPDATE docs SET extra[1] = '1', extra = '2'
SELECT DISTINCT body FROM docs
SELECT body FROM docs GROUP BY body
SELECT key FROM docs ORDER BY body
SELECT body FROM docs UNION SELECT body FROM docs
SELECT body FROM docs UNION ALL SELECT body FROM docs
SELECT count(DISTINCT body) FROM docs
SELECT max(key) FROM docs
CREATE INDEX ON docs (body)
CREATE TABLE unkeyed (body json PRIMARY KEY)
COPY (SELECT * FROM docs ORDER BY key) TO STDOUT (FORMAT csv)

-- Rows
CREATE TABLE people (id int PRIMARY KEY, name text, tags text[])
CREATE TABLE pets (owner int, name text)
INSERT INTO people VALUES (1, 'Ann', '{a,b}'), (2, NULL, NULL), (3, 'Cy', '{}')
INSERT INTO pets VALUES (1, 'Rex'), (1, 'Tom'), (NULL, NULL)
SELECT row_to_json(people), row_to_json(people.*, true), to_json(people), to_jsonb(people) - 'id' FROM people
SELECT row_to_json(t) FROM (SELECT id + 1, name AS "N""", to_json(p) AS nested FROM people p) t
SELECT row_to_json(ROW(1, 'a', NULL, ROW(2))), to_jsonb((1, 2)), row_to_json(ROW()), to_json(ROW(p.*, 1)) FROM people p
SELECT json_build_object('person', p, 'pair', (id, name)), jsonb_build_array(p.*) FROM people p
SELECT to_json(name) FROM people name
SELECT id, to_json(pets) FROM people LEFT JOIN pets ON owner = id
SELECT to_json(people), to_json(pets) FROM people FULL JOIN pets ON owner = id
SELECT id, jsonb_agg(pets ORDER BY pets.name), json_agg(pets.* ORDER BY pets.name) FROM people LEFT JOIN pets ON owner = id GROUP BY id
SELECT id, (SELECT to_json(p)) FROM people p
SELECT to_json(p) FROM people p GROUP BY id
SELECT to_json(p) FROM people p GROUP BY name
SELECT array_to_json(array_agg(p ORDER BY id)), to_jsonb(array_agg(p ORDER BY id)) FROM people p
SELECT row_to_json(1)
SELECT row_to_json(nobody.*) FROM people
UPDATE people SET name = 'Bo' WHERE id = 2 RETURNING to_jsonb(people)

-- Sets
SELECT * FROM json_each('{"b": [ 1 ], "a": null, "b": "x"}')
SELECT * FROM jsonb_each_text('{"b": [ 1 ], "a": null, "b": "x"}') WITH ORDINALITY
SELECT * FROM jsonb_array_elements('[1, null]')
SELECT e, e.value FROM json_array_elements_text('[1, null, "a"]') e
SELECT e ->> 'a', to_json(e), (SELECT e['a']) FROM jsonb_array_elements('[{"a": 1}]') e
SELECT to_json(e) FROM json_each('{"a": 1}') e
SELECT * FROM jsonb_object_keys('{"b": 1, "a": 2}')
SELECT json_object_keys('{"b": 1, "b": 2}'), jsonb_array_elements('[1]')
SELECT * FROM json_each('[]')
SELECT * FROM jsonb_each(1)
