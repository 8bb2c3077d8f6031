CREATE TABLE t (id int PRIMARY KEY, a int, b text, tags int[]); CREATE TABLE u (id int, n int, s text)
INSERT INTO t VALUES (1, 10, 'x'), (2, 20, 'y'), (3, 30, 'z'); INSERT INTO u VALUES (1, 5, 'p'), (1, 5, 'p'), (2, 6, 'q'), (9, 7, 'r')
UPDATE t SET a = a + u.n FROM u WHERE u.id = t.id RETURNING t.*, u.s, n + a
UPDATE t AS x SET b = v.b FROM (VALUES (3, 'new')) v (id, b) WHERE v.id = x.id RETURNING *
UPDATE t SET a = o.a FROM t o LEFT JOIN u USING (id) WHERE o.id = t.id + 1 AND u.n IS NULL
UPDATE t SET a = 1 FROM t
UPDATE t SET a = id FROM u
UPDATE t SET (a, b) = (a + 1, DEFAULT) WHERE id = 1
UPDATE t SET (a, b) = (SELECT sum(n), max(s) FROM u WHERE u.id = t.id) WHERE id > 1
UPDATE t SET (a, b) = (SELECT n, s FROM u)
UPDATE t SET (a, b) = (SELECT 1)
UPDATE t SET (a, b) = ROW (1)
UPDATE t SET a = (SELECT max(a) FROM t) + id WHERE EXISTS (SELECT FROM u WHERE u.id = t.id) OR id IN (SELECT 3)
UPDATE t SET tags[1] = 4, tags[2] = id WHERE id = 1
UPDATE t SET tags[1] = 4, tags = NULL
SELECT * FROM t
INSERT INTO t VALUES ((SELECT max(id) + 1 FROM t), 0), (10, (SELECT count(*) FROM u)) RETURNING id, a, (SELECT count(*) FROM t), (SELECT max(n) FROM u WHERE u.id < t.id)
INSERT INTO t VALUES (1, 1), (2, 2), (11, 3) ON CONFLICT (id) DO UPDATE SET a = (SELECT sum(n) FROM u WHERE u.id = excluded.id) + t.a WHERE t.id NOT IN (SELECT 2) RETURNING *
WITH big AS (SELECT id FROM u WHERE n > 5) UPDATE t SET b = 'big' FROM big WHERE big.id = t.id RETURNING t.id IN (SELECT id FROM big)
WITH RECURSIVE r (n) AS (SELECT 20 UNION ALL SELECT n + 1 FROM r WHERE n < 23) INSERT INTO t (id) SELECT n FROM r
WITH gone AS (SELECT 20 AS id), more AS (SELECT 21) DELETE FROM t WHERE id IN (TABLE gone UNION TABLE more)
DELETE FROM t USING u WHERE u.id = t.id AND u.n = 5 RETURNING *
DELETE FROM u USING t, generate_series(1, 2) g WHERE u.id = t.id RETURNING s
SELECT * FROM t
SELECT * FROM u

-- Savepoints.
SAVEPOINT a
RELEASE a
ROLLBACK TO a
BEGIN; SAVEPOINT first; DELETE FROM u; SAVEPOINT a; INSERT INTO u VALUES (1); SET LOCAL TIME ZONE 'Asia/Tokyo'; SAVEPOINT a; INSERT INTO u VALUES (2)
ROLLBACK TO a
SELECT id FROM u
RELEASE SAVEPOINT a
INSERT INTO t (id) VALUES (50), (2)
SELECT 1
SAVEPOINT b
RELEASE a
ROLLBACK TO nothing
ROLLBACK WORK TO SAVEPOINT a
SHOW timezone
SELECT id FROM u
CREATE TABLE brief (id serial); INSERT INTO brief DEFAULT VALUES; DECLARE c CURSOR FOR SELECT 1
ROLLBACK TO a
FETCH c
ROLLBACK TO a
SELECT * FROM brief
ROLLBACK TO first
UPDATE u SET n = n + 1
COMMIT
SELECT * FROM u
SELECT id FROM t
BEGIN; DELETE FROM u; SAVEPOINT a; SELECT 1 / 0
COMMIT
SELECT count(*) FROM u
SET CONSTRAINTS ALL IMMEDIATE
DISCARD SEQUENCES
