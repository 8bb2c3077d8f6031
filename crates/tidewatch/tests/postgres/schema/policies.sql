-- Row policies, as they bind reads and writes.
CREATE ROLE traders
CREATE ROLE ann IN ROLE traders
CREATE ROLE bob IN ROLE traders
CREATE ROLE auditor BYPASSRLS
CREATE ROLE guest
CREATE TABLE orders (id int PRIMARY KEY, trader text NOT NULL, desk int, qty int, note text, half int GENERATED ALWAYS AS (qty / 2) STORED)
CREATE TABLE desks (desk int, member text)
CREATE TABLE codes (code int, label text)
INSERT INTO orders VALUES (1, 'ann', 1, 10, '1'), (2, 'ann', 2, 20, '2'), (3, 'bob', 2, 0, 'secret'), (4, 'cy', 3, 0, 'secret')
INSERT INTO desks VALUES (1, 'ann'), (2, 'bob'), (1, 'guest')
INSERT INTO codes VALUES (1, 'one'), (2, 'two')
GRANT ALL ON orders, desks, codes TO PUBLIC
CREATE POLICY own ON orders TO traders USING (trader = current_user)
CREATE POLICY own ON orders USING (true)
CREATE POLICY bad ON orders USING (qty)
CREATE POLICY bad ON orders USING (missing = 1)
CREATE POLICY bad ON orders USING (count(*) > 1)
CREATE POLICY bad ON orders FOR INSERT USING (true)
CREATE POLICY bad ON orders FOR SELECT WITH CHECK (true)
CREATE POLICY bad ON orders TO nobody USING (true)
DROP POLICY bad ON orders
DROP POLICY IF EXISTS bad ON orders
COMMENT ON POLICY bad ON orders IS 'none'
COMMENT ON POLICY own ON orders IS 'each their own'
SELECT obj_description(oid, 'pg_policy') FROM pg_policy WHERE polname = 'own'
SET ROLE ann
SELECT id FROM orders
CREATE POLICY mine ON orders USING (true)
ALTER TABLE orders ENABLE ROW LEVEL SECURITY
RESET ROLE
ALTER TABLE orders ENABLE ROW LEVEL SECURITY
SELECT id, row_security_active('orders') FROM orders
SELECT tablename, policyname, permissive, roles::text, cmd FROM pg_policies
SET ROLE auditor
SELECT id FROM orders
SET ROLE guest
SELECT count(*) FROM orders
SELECT label FROM codes JOIN orders ON note::int = code
INSERT INTO orders VALUES (9, 'guest')
UPDATE orders SET qty = 1

SET ROLE ann
SELECT *, row_security_active('orders') FROM orders
SELECT sum(qty), count(*) FROM orders
SELECT id FROM orders WHERE id = 3
SELECT id FROM orders WHERE note::int > 0 AND 100 / qty > 1
SELECT label, id FROM codes JOIN orders ON note::int = code
SELECT d.desk, o.id FROM desks d LEFT JOIN orders o ON o.desk = d.desk
SELECT d.desk, o.id FROM desks d FULL JOIN orders o ON o.desk = d.desk
SELECT desk, (SELECT max(note) FROM orders o WHERE o.desk = d.desk) FROM desks d
COPY orders (id) TO STDOUT
INSERT INTO orders VALUES (5, 'ann', 1, 5, '1') RETURNING id
INSERT INTO orders VALUES (6, 'ann', 1, 5, '1'), (7, 'bob', 1, 5, '1')
INSERT INTO orders (id) VALUES (6)
INSERT INTO orders VALUES (3, 'bob')
INSERT INTO orders VALUES (3, 'ann')
INSERT INTO orders VALUES (3, 'ann') ON CONFLICT DO NOTHING
INSERT INTO orders VALUES (3, 'ann') ON CONFLICT (id) DO UPDATE SET trader = 'ann' RETURNING *
INSERT INTO orders VALUES (1, 'ann'), (2, 'ann') ON CONFLICT (id) DO UPDATE SET trader = 'bob'
INSERT INTO orders VALUES (1, 'ann'), (2, 'ann') ON CONFLICT (id) DO UPDATE SET qty = orders.qty + 1 RETURNING *
UPDATE orders SET trader = 'bob' WHERE id = 1
UPDATE orders SET qty = 100 / qty RETURNING id, qty
UPDATE orders SET qty = code FROM codes WHERE note::int = code RETURNING id, label
DELETE FROM orders WHERE id IN (3, 5) RETURNING id

-- Several policies, with subqueries, for single commands.
RESET ROLE
CREATE POLICY desk ON orders FOR SELECT USING (desk IN (SELECT desk FROM desks WHERE member = current_user))
CREATE POLICY small ON orders AS RESTRICTIVE FOR INSERT WITH CHECK (half < 50)
CREATE POLICY seated ON orders FOR INSERT TO guest WITH CHECK (EXISTS (SELECT FROM desks d WHERE d.desk = orders.desk AND member = current_user))
CREATE POLICY blind ON orders FOR UPDATE TO guest USING (trader = 'cy') WITH CHECK (true)
SET ROLE bob
SELECT id FROM orders
UPDATE orders SET note = note RETURNING id
INSERT INTO orders VALUES (8, 'bob', 1, 100, '1')
INSERT INTO orders VALUES (8, 'bob', 1, 98, '1')
SET ROLE guest
SELECT id FROM orders
SELECT id FROM orders WHERE note::int > 0 AND 100 / qty >= 1
SELECT label, id FROM codes JOIN orders ON note::int = code
SELECT label, id FROM codes LEFT JOIN orders ON note::int = code
SELECT label FROM codes WHERE code IN (SELECT note::int FROM orders)
SELECT id, rank() OVER (ORDER BY note::int, id) FROM orders ORDER BY id
SELECT id, n FROM orders, generate_series(1, note::int) n
INSERT INTO orders VALUES (10, 'x', 1, 2, '2'), (11, 'x', 1, 2, '2')
INSERT INTO orders VALUES (12, 'x', 1, 2, '2'), (13, 'x', 2, 2, '2')
UPDATE orders SET qty = 7
UPDATE orders SET qty = 8 WHERE id = 4
DELETE FROM orders
RESET ROLE
SELECT * FROM orders

-- What a policy depends on.
DROP TABLE desks
ALTER TABLE orders DROP COLUMN trader
ALTER TABLE orders ALTER trader TYPE varchar
DROP ROLE guest
ALTER TABLE orders RENAME trader TO owner
ALTER TABLE orders RENAME TO deals
ALTER TABLE deals ADD extra int DEFAULT 1, DROP note
ALTER POLICY own ON deals RENAME TO desk
ALTER POLICY own ON deals RENAME TO mine
SET ROLE bob
SELECT * FROM deals
RESET ROLE
ALTER POLICY mine ON deals TO ann USING (owner = current_user AND qty > 1)
DROP TABLE desks CASCADE
SELECT policyname FROM pg_policies
SET ROLE ann
SELECT id FROM deals
SET ROLE bob
SELECT id FROM deals
RESET ROLE
ALTER TABLE deals OWNER TO bob
SET ROLE bob
SELECT count(*) FROM deals
ALTER TABLE deals FORCE ROW LEVEL SECURITY
SELECT count(*) FROM deals
CREATE POLICY loop ON deals USING (id IN (SELECT id FROM deals))
SELECT count(*) FROM deals
ALTER TABLE deals DISABLE ROW LEVEL SECURITY, NO FORCE ROW LEVEL SECURITY
SELECT count(*) FROM deals
DROP TABLE deals
SELECT count(*) FROM pg_policy
