-- Roles, owners and privileges. Each server's own superuser has another name, so nothing here shows that.
CREATE ROLE staff
CREATE USER ann PASSWORD 'x' IN ROLE staff
CREATE ROLE bob LOGIN NOINHERIT
CREATE ROLE eve
CREATE ROLE ann
CREATE ROLE pg_mine
CREATE ROLE twice LOGIN NOLOGIN
GRANT staff TO bob
GRANT ann TO staff
GRANT nobody TO ann
SELECT rolname, rolsuper, rolinherit, rolcanlogin, rolbypassrls FROM pg_roles WHERE rolname IN ('ann', 'bob', 'staff')
SELECT pg_has_role('ann', 'staff', 'USAGE'), pg_has_role('bob', 'staff', 'USAGE'), pg_has_role('bob', 'staff', 'MEMBER'), pg_has_role('eve', 'staff', 'MEMBER')
CREATE TABLE items (id serial PRIMARY KEY, name text UNIQUE, qty int CHECK (qty >= 0))
CREATE TABLE counted (id int GENERATED ALWAYS AS IDENTITY, note text)
CREATE TABLE secrets (id int PRIMARY KEY, word text)
INSERT INTO items (name, qty) VALUES ('bolt', 5), ('nut', 7)
INSERT INTO secrets VALUES (1, 'swordfish')
CREATE VIEW lengths AS SELECT id, length(word) FROM secrets
CREATE FUNCTION word_of(n int) RETURNS text LANGUAGE sql AS 'SELECT word FROM secrets WHERE id = n'
CREATE VIEW words AS SELECT word_of(1)
CREATE SCHEMA back
CREATE TABLE back.ledger (n int)
CREATE FUNCTION back.one() RETURNS int LANGUAGE sql RETURN 1
GRANT SELECT ON items, lengths, words, back.ledger TO staff
GRANT USAGE ON items TO staff
GRANT SELECT ON SCHEMA back TO staff
GRANT FLYING ON items TO staff
GRANT SELECT ON nothing TO staff
GRANT SELECT ON items TO nobody
GRANT INSERT, UPDATE, DELETE ON items, counted TO eve
SELECT has_table_privilege('ann', 'items', 'SELECT'), has_table_privilege('bob', 'items', 'SELECT'), has_table_privilege('eve', 'items', 'SELECT, DELETE'), has_schema_privilege('ann', 'back', 'USAGE'), has_schema_privilege('ann', 'public', 'CREATE')
SET ROLE nobody

-- Through a group, and through a view.
SET ROLE ann
SELECT current_user, current_role, session_user = current_user
SHOW role
SHOW is_superuser
SELECT * FROM items
SELECT * FROM secrets
SELECT count(*) FROM secrets
SELECT * FROM items WHERE EXISTS (SELECT FROM secrets)
EXPLAIN SELECT * FROM secrets
COPY secrets TO STDOUT
SELECT * FROM lengths
SELECT word_of(1)
SELECT * FROM words
SELECT * FROM back.ledger
SELECT back.one()
SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'
INSERT INTO items (name) VALUES ('cog')
UPDATE items SET qty = 0
DELETE FROM items
TRUNCATE items
SELECT nextval('items_id_seq')
SELECT setval('items_id_seq', 1)
SELECT setval(pg_get_serial_sequence('items', 'id'), 1)
CREATE TABLE mine (n int)
CREATE SCHEMA mine
CREATE INDEX ON items (qty)
ALTER TABLE items ADD note text
COMMENT ON TABLE items IS 'mine'
DROP TABLE items
DROP VIEW lengths
DROP FUNCTION word_of
CREATE ROLE friend
ALTER ROLE ann SUPERUSER
ALTER ROLE ann PASSWORD 'y'
ALTER ROLE bob PASSWORD 'y'
DROP ROLE eve
GRANT eve TO ann
GRANT SELECT ON secrets TO ann
GRANT INSERT ON items TO ann
INSERT INTO items (name) VALUES ('cog')
RESET ALL
SELECT current_user
SET ROLE bob
SELECT * FROM items
SET ROLE staff
SELECT * FROM items

-- Writing takes SELECT only if it reads.
SET ROLE eve
INSERT INTO items (name) VALUES ('cog')
INSERT INTO items (id, name, qty) VALUES (10, 'cog', 1)
INSERT INTO counted (note) VALUES ('an identity needs no right')
INSERT INTO items (id, name) VALUES (11, 'pin') RETURNING id
INSERT INTO items (id, name) VALUES (11, 'pin') RETURNING 1
INSERT INTO items (id, name) VALUES (11, 'pin') ON CONFLICT DO NOTHING
INSERT INTO items (id, name) VALUES (11, 'pin') ON CONFLICT (id) DO NOTHING
INSERT INTO items (id, name) VALUES (11, 'pin') ON CONFLICT (id) DO UPDATE SET qty = 1
UPDATE items SET qty = 3
UPDATE items SET qty = -1
UPDATE items SET qty = qty + 1
UPDATE items SET qty = 3 WHERE id = 1
UPDATE items SET qty = 3 RETURNING *
DELETE FROM items WHERE name = 'bolt'
DELETE FROM counted
COPY items (id, name) FROM STDIN
12	washer
\.
RESET ROLE
GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO eve
BEGIN
SET LOCAL ROLE eve
INSERT INTO items (name) VALUES ('spring')
SELECT currval('items_id_seq')
COMMIT
SELECT current_user = session_user
SELECT * FROM items

-- Owners.
GRANT USAGE, CREATE ON SCHEMA back TO ann
CREATE SCHEMA AUTHORIZATION eve
SET ROLE ann
SELECT * FROM back.ledger
CREATE TABLE back.mine (id serial PRIMARY KEY, item int)
INSERT INTO back.mine (item) VALUES (1)
ALTER TABLE back.mine ADD FOREIGN KEY (item) REFERENCES items
CREATE TABLE back.copy AS SELECT * FROM secrets
CREATE TABLE back.shaped (LIKE secrets)
CREATE TABLE back.copy AS SELECT * FROM items
CREATE MATERIALIZED VIEW back.kept AS SELECT * FROM secrets
CREATE VIEW back.peek AS SELECT * FROM secrets
SELECT * FROM back.peek
CREATE OR REPLACE FUNCTION back.one() RETURNS int LANGUAGE sql RETURN 2
ALTER TABLE back.mine SET SCHEMA public
ALTER TABLE back.mine OWNER TO eve
GRANT SELECT ON back.mine TO PUBLIC
ALTER TABLE back.mine ADD note text
SELECT relname, pg_get_userbyid(relowner), array_to_string(relacl, ' ') FROM pg_class WHERE relname IN ('mine', 'mine_pkey', 'copy')
SET ROLE eve
CREATE TABLE own (n int)
SELECT current_schema
SELECT * FROM back.mine
RESET ROLE
SELECT * FROM back.peek
GRANT USAGE ON SCHEMA back TO PUBLIC
SET ROLE eve
SELECT * FROM back.mine
RESET ROLE
REVOKE ALL ON ALL TABLES IN SCHEMA public FROM staff
REVOKE USAGE ON SCHEMA public FROM PUBLIC
SET ROLE eve
DELETE FROM counted
DELETE FROM public.counted
RESET ROLE
DROP ROLE ann
DROP ROLE IF EXISTS nobody
REASSIGN OWNED BY ann TO bob
DROP ROLE ann
DROP OWNED BY ann, eve, staff
DROP ROLE ann, eve, staff
SELECT relname, pg_get_userbyid(relowner) FROM pg_class WHERE relname IN ('mine', 'own', 'peek')
SELECT count(*) FROM pg_auth_members WHERE member = 'bob'::regrole
