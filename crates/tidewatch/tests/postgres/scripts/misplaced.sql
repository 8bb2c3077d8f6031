-- Errors that have PostgreSQL's SQLSTATE, but another position or none.
SELECT id FROM orders ORDER id
SELECT id FROM orders GROUP id
SELECT id FROM orders JOIN quotes
SELECT $1
SELECT true::date
SELECT count(*) FROM orders GROUP BY 1
INSERT INTO orders (id) VALUES (9, 'ann')
INSERT INTO orders SELECT trader, trader FROM orders
INSERT INTO orders VALUES (1, 'ann') ON CONFLICT (nothing) DO NOTHING
INSERT INTO orders VALUES (1, 'ann') ON CONFLICT DO UPDATE SET qty = 1
COPY orders TO STDOUT (FORMAT yaml)
CREATE TABLE t (a varchar(0))
CREATE TABLE t (a int, PRIMARY KEY (b))
