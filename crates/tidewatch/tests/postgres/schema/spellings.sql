-- Rarer ways to write things, and clauses that cannot go together.
CREATE TABLE spelled (a int PRIMARY KEY, b text)
INSERT INTO spelled VALUES (1, 'one')
SELECT 1 AS variadic, 2 AS similar, 3 AS isnull, make_interval(days := 1)
UPDATE spelled * SET (a, b) = (VALUES (2, 'two')) RETURNING *
UPDATE ONLY (spelled) SET b = 'three' RETURNING *
ALTER TABLE spelled * ADD c int
ALTER TABLE spelled RENAME COLUMN IF EXISTS c TO d
CREATE TABLE unlike (LIKE spelled_pkey)
CREATE FUNCTION torn(int) RETURNS int LANGUAGE sql STRICT CALLED ON NULL INPUT AS 'SELECT 1'
CREATE FUNCTION torn(int) RETURNS int LANGUAGE sql IMMUTABLE VOLATILE AS 'SELECT 1'
DROP TABLE spelled
