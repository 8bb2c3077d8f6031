-- uuid
SELECT 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid, uuid '{a0eebc999c0b4ef8bb6d6bb9bd380a11}', 'a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a11'::uuid::text
SELECT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11-'::uuid
SELECT ' a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid
SELECT '+0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1é'::uuid
SELECT length(gen_random_uuid()::text), substr(gen_random_uuid()::text, 15, 1), gen_random_uuid() = gen_random_uuid()
CREATE TABLE things (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), n int)
INSERT INTO things VALUES ('ffffffff-0000-0000-0000-000000000000', 1), ('00000000-0000-0000-0000-000000000001', 2)
SELECT id, to_json(id), 'x' || id, ARRAY[id] FROM things WHERE id > '00000000-0000-0000-0000-000000000000' ORDER BY id
SELECT n FROM things WHERE id = ANY ('{ffffffff000000000000000000000000}')
SELECT n FROM things WHERE id = 'x'::text
SELECT id::bytea FROM things
SELECT max(id) FROM things
INSERT INTO things (n) SELECT generate_series(1, 100)
SELECT count(DISTINCT id) FROM things

-- oid
SELECT '4294967295'::oid, '-1'::oid, (-1)::oid, 4294967295::oid::int, 4294967295::oid::int8, 1::int2::oid, 7::oid::text, ARRAY[1::oid, 2]
SELECT 1::oid = 1, 1::oid < 2::int8, 1::oid = '1', 1::oid IN (1, 2), 1::oid = ANY (ARRAY[1]), 4294967295::oid = -1, coalesce(1, 1::oid)
SELECT '4294967296'::oid
SELECT 4294967296::oid
SELECT 'x'::oid
SELECT 1::oid + 1
SELECT 1::oid = 1.0
SELECT 1::oid::int2

-- name
SELECT repeat('é', 40)::name, 'a '::char(3)::name, 'a '::name::varchar, 12::name, true::name, '12'::name::int, 'a'::name || 'b', upper('a'::name)
SELECT 'a'::name = 'a', 'a'::name < 'b'::text, 'a'::name = 'a'::varchar, 'a'::name IN ('a', 'b'), 'a'::name LIKE 'a%', coalesce('a'::name, 'b'::text), nullif('a'::name, 'b')
SELECT current_schema, ARRAY['a'::name] || 'b'::name, to_json('a'::name)

-- "char"
SELECT 'abc'::"char", ''::"char", 'é'::"char", '\101'::"char", 65::"char", (-61)::"char"::text, 'é'::"char"::int, 'r'::text::"char", 'r'::"char"::char(2)
SELECT 'r'::"char" = 'rx', 'r'::"char" = 'rx'::text, 'r'::"char" IN ('r', 'p'), 'r'::"char" = ANY (ARRAY['r']), 'é'::"char" > 'z', upper('r'::"char"), to_json('r'::"char")
SELECT 'r'::"char" = 'r'::varchar, CASE 'r'::"char" WHEN 'r' THEN 1 END, '{r,""}'::"char"[], 'r'::"char"::name
SELECT 200::"char"
SELECT 'r'::"char" || 'x'
