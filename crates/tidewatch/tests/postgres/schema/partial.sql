CREATE TABLE teams (id int PRIMARY KEY)
CREATE TABLE users (spare int, id int PRIMARY KEY, email text, gone bool, team int REFERENCES teams ON DELETE SET NULL)
INSERT INTO teams VALUES (1), (2)
INSERT INTO users VALUES (0, 1, 'a', false, 1), (0, 2, 'a', true, 2), (0, 3, 'a', true, NULL), (0, 4, NULL, false, 1)
CREATE UNIQUE INDEX bad ON users (email) WHERE gone
CREATE INDEX bad ON users (email) WHERE random() > 0.5
CREATE INDEX bad ON users (email) WHERE id
CREATE UNIQUE INDEX present ON users (email) WHERE NOT gone
CREATE UNIQUE INDEX alone ON users (email) WHERE team IS NULL
CREATE INDEX recent ON users (team) WHERE id > 2
SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'users'
SELECT indexrelid::regclass::text, indisunique, pg_get_expr(indpred, indrelid) FROM pg_index WHERE indrelid = 'users'::regclass
CREATE TABLE bad (email text REFERENCES users (email))

-- Every kind of write
INSERT INTO users VALUES (0, 5, 'a', false, 1)
INSERT INTO users VALUES (0, 5, 'b', false, 1), (0, 6, 'b', false, 1)
INSERT INTO users VALUES (0, 5, 'a', NULL, 1), (0, 6, NULL, false, 1), (0, 7, 'b', false, 1)
INSERT INTO users VALUES (0, 2) ON CONFLICT (id) DO UPDATE SET gone = false
INSERT INTO users VALUES (0, 8, 'a') ON CONFLICT (email) DO NOTHING
UPDATE users SET gone = false WHERE id = 2
UPDATE users SET gone = true WHERE id = 1; UPDATE users SET gone = false WHERE id = 2
DELETE FROM teams WHERE id = 2
COPY users FROM STDIN
0	9	b	f	1
\.
SELECT * FROM users WHERE team = 1

-- Changes to the table
ALTER TABLE users DROP spare
ALTER TABLE users RENAME gone TO "Left"
SELECT pg_get_indexdef('present'::regclass)
INSERT INTO users VALUES (9, 'b', false, 1)
ALTER TABLE users ALTER email TYPE varchar USING 'same'
CREATE TABLE copies (first int, LIKE users INCLUDING INDEXES)
INSERT INTO copies VALUES (0, 1, 'a', false, 1), (0, 2, 'a', false, 1)
ALTER TABLE copies DROP "Left"
ALTER TABLE users DROP "Left"
INSERT INTO users VALUES (9, 'b', 1)
SELECT tablename, indexname FROM pg_indexes WHERE tablename IN ('users', 'copies')
