-- Each line must have PostgreSQL's outcome. No query shows an OID of a user's object, for those differ.
SELECT relname, relnamespace::regnamespace::text, relkind, relhasindex, relchecks, relhastriggers, relreplident, relpersistence FROM pg_class WHERE relnamespace::regnamespace::text IN ('public', 'sales')
SELECT attrelid::regclass::text, attname, attnum, atttypid, atttypmod, attlen, attbyval, attalign, attnotnull, atthasdef, attidentity, attgenerated, attcollation, attndims, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attnum > 0 AND attrelid IN ('orders'::regclass, 'traders'::regclass, 'sales.visits'::regclass, 'orders_by_symbol'::regclass)
SELECT adrelid::regclass::text, adnum, pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid::regclass::text NOT LIKE 'tidewatch.%'
SELECT oid, typname, typlen, typbyval, typtype, typcategory, typispreferred, typelem, typarray, typalign, typstorage, typcollation FROM pg_type WHERE oid IN (16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 30, 114, 199, 700, 701, 1003, 1005, 1009, 1016, 1042, 1043, 1082, 1083, 1114, 1184, 1186, 1187, 1700, 2205, 2206, 2249, 2950, 2951, 3802)
SELECT typname, typinput::text FROM pg_type WHERE typinput = 'pg_catalog.array_in'::regproc AND typelem = 23
SELECT indexrelid::regclass::text, indnatts, indisunique, indisprimary, indkey::text, indoption::text, indcollation::text, pg_get_indexdef(indexrelid), pg_get_indexdef(indexrelid, 2, true) FROM pg_index WHERE indrelid >= 16384 AND indrelid::regclass::text !~ '^pg_toast'
SELECT indkey[0], indkey[1], indkey[2], 3 = ANY (indkey), array_lower(indkey, 1), array_upper(indkey, 1), array_length(indkey, 1), array_position(indkey, 6::int2), array_to_string(indkey, '+'), indkey::int2[] @> '{3}' FROM pg_index WHERE indexrelid = 'orders_by_symbol'::regclass
SELECT unnest(indkey), generate_subscripts(indkey, 1) FROM pg_index WHERE indexrelid = 'orders_by_symbol'::regclass
SELECT (k).x, (k).n, k::text FROM (SELECT information_schema._pg_expandarray(indkey) AS k FROM pg_index WHERE indexrelid = 'orders_by_symbol'::regclass) s
SELECT * FROM information_schema._pg_expandarray(ARRAY['a', 'b'])
SELECT conname, contype, conrelid::regclass::text, confrelid::regclass::text, conindid::regclass::text, conkey, confkey, confupdtype, confdeltype, confmatchtype, convalidated, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint') FROM pg_constraint WHERE conrelid >= 16384
SELECT proname, prokind, provolatile, proretset, pronargs, pronargdefaults, prorettype, proargtypes::text, proargtypes::regtype[]::text[] = '{}', proallargtypes, proargmodes, proargnames, prosrc FROM pg_proc WHERE oid >= 16384
SELECT classoid, objsubid, description FROM pg_description WHERE objoid >= 16384
SELECT * FROM pg_tables WHERE schemaname IN ('public', 'sales')
SELECT * FROM pg_indexes WHERE schemaname IN ('public', 'sales')
SELECT schemaname, viewname, viewowner FROM pg_views WHERE schemaname = 'public'
SELECT * FROM pg_matviews
SELECT schemaname, sequencename, data_type::text, start_value, min_value, max_value, increment_by, cycle, cache_size FROM pg_sequences
SELECT name, setting FROM pg_settings WHERE name IN ('TimeZone', 'max_index_keys', 'search_path')
SELECT rolname, rolsuper, rolcanlogin, usesysid FROM pg_roles JOIN pg_user ON usename = rolname

SELECT schema_name, schema_owner FROM information_schema.schemata WHERE schema_name IN ('sales', 'pg_catalog')
SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_schema IN ('public', 'sales')
SELECT table_name, column_name, ordinal_position, column_default, is_nullable, data_type, character_maximum_length, character_octet_length, numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision, udt_schema, udt_name, dtd_identifier, is_identity, identity_generation, identity_start, identity_increment, identity_maximum, identity_minimum, identity_cycle, is_generated, generation_expression FROM information_schema.columns WHERE table_schema IN ('public', 'sales')
SELECT table_name, check_option FROM information_schema.views WHERE table_schema = 'public'
SELECT regexp_replace(constraint_name, '^\d+_\d+', ''), table_name, constraint_type, is_deferrable, enforced, nulls_distinct FROM information_schema.table_constraints WHERE table_schema IN ('public', 'sales')
SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema IN ('public', 'sales')
SELECT constraint_name, table_schema, table_name, column_name, ordinal_position, position_in_unique_constraint FROM information_schema.key_column_usage WHERE table_schema IN ('public', 'sales')
SELECT table_schema, table_name, column_name, constraint_schema, constraint_name FROM information_schema.constraint_column_usage WHERE table_schema IN ('public', 'sales')
SELECT constraint_name, unique_constraint_schema, unique_constraint_name, match_option, update_rule, delete_rule FROM information_schema.referential_constraints WHERE constraint_schema <> 'tidewatch'
SELECT sequence_schema, sequence_name, data_type, numeric_precision, start_value, minimum_value, maximum_value, increment, cycle_option FROM information_schema.sequences
SELECT routine_name, routine_type, data_type, type_udt_name, routine_body, routine_definition, external_language, is_deterministic FROM information_schema.routines WHERE routine_schema = 'public'
SELECT trigger_name FROM information_schema.triggers

SELECT r::text FROM (SELECT 'pg_class'::regclass UNION SELECT 1259) s (r)
SELECT nextval(oid), nextval(oid::regclass) > 0, nextval(pg_get_serial_sequence('orders', 'id')) FROM pg_class WHERE relname = 'tickets'
SELECT word FROM pg_get_keywords() WHERE word LIKE 'sel%'
SELECT 'orders'::regclass::text, 'PUBLIC . "orders"'::regclass::text, 'sales."Regions"'::regclass::text, 'pg_class'::regclass::oid, 1259::regclass::text, 0::regclass::text, 99::regclass::text, '1259'::regclass::text, NULL::regclass::text
SELECT 'int'::regtype::text, 'double precision[]'::regtype::oid, 'varchar(3)'::regtype::text, 1184::regtype::text, to_regtype('nothing')::text, '{int,text}'::regtype[]::text, to_json('pg_class'::regclass), 'a ' || 'orders'::regclass
SELECT 'public'::regnamespace::oid, 11::regnamespace::text, 'admin'::regrole::oid, to_regnamespace('nothing')::oid, 'notional'::regproc::text
SELECT to_regclass('orders')::text, to_regclass('visits')::text, to_regclass('nothing.orders')::text
SELECT pg_typeof(1)::text, pg_typeof(qty * price)::text, pg_typeof('a')::text, pg_typeof(symbol) = 'bpchar'::regtype FROM orders
SELECT format_type(1042, -1), format_type(1042, NULL), format_type(1015, 9), format_type(1700, 655366), format_type(1083, 2), format_type(1186, 2147418115), format_type(0, 0), format_type(9, 0), format_type(NULL, 1)
SELECT pg_get_serial_sequence('traders', 'id'), pg_get_serial_sequence('public.orders', 'id'), pg_get_serial_sequence('orders', 'qty')
SELECT obj_description('orders'::regclass), obj_description('orders'::regclass, 'pg_proc'), col_description('orders'::regclass, 4), col_description('orders'::regclass, -1), pg_get_viewdef('large_orders', true), pg_get_viewdef('orders'::regclass), pg_get_userbyid(7)
SELECT has_table_privilege('orders', 'select, INSERT'), has_table_privilege('admin', 'orders'::regclass, 'DELETE'), has_schema_privilege('sales', 'USAGE'), has_column_privilege('orders', 'qty', 'UPDATE'), has_database_privilege(current_database(), 'CONNECT'), pg_has_role('admin', 'USAGE')
SELECT pg_size_pretty(n) FROM unnest('{0,10239,10240,10485247,10485248,-1000000000,9223372036854775807,-9223372036854775808}'::int8[]) n
SELECT 1 OPERATOR(pg_catalog.+) 2 * 3, 2 OPERATOR(*) 3 + 4, 'a' OPERATOR(pg_catalog.~) 'a', 1 OPERATOR(pg_catalog.=) ANY ('{1}'), 1 OPERATOR(pg_catalog.<>) 1
SELECT 'nothing'::regclass
SELECT 'nothing.orders'::regclass
SELECT 'two words'::regclass
SELECT '"'::regclass
SELECT 'nothing'::regtype
SELECT pg_get_serial_sequence('orders', 'nothing')
SELECT has_table_privilege('orders', 'ADMIRE')
SELECT has_table_privilege('nobody', 'orders', 'SELECT')
SELECT format_type(1)

SELECT current_setting('timezone'), current_setting('app.user', true), current_schemas(true), current_schemas(false)
SELECT current_setting('app.user')
SELECT set_config('app.user', 'ann', false), current_setting('App.User')
SELECT set_config('server_version', '1', false)
SELECT set_config('search_path', 'sales, nothing, public', true)
SELECT current_setting('app.user'), current_setting('search_path')
CREATE TABLE notes (author text DEFAULT current_setting('app.user'), about text)
INSERT INTO notes (about) SELECT relname FROM pg_class WHERE relname = 'notes' RETURNING *
CREATE VIEW own_tables AS SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'
CREATE TABLE copied AS SELECT tablename, current_setting('app.user') FROM pg_tables WHERE schemaname = 'sales'
SELECT * FROM copied

BEGIN
SELECT set_config('search_path', 'sales, nothing, public', true)
CREATE TABLE orders (a int)
SELECT current_schemas(true), oid::regclass::text, pg_table_is_visible(oid) FROM pg_class WHERE relname = 'orders'
ALTER TABLE public.traders RENAME TO dealers
SELECT * FROM own_tables
ROLLBACK
SELECT * FROM own_tables
