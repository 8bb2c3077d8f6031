-- Something of every kind that is stored. It starts at 2026-03-07 09:00, and a statement ends with a line that ends in `;`.
CREATE SCHEMA desk;
CREATE TABLE desk.traders (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE CHECK (name <> ''),
  shout text GENERATED ALWAYS AS (upper(name)) STORED, active bool DEFAULT true);
CREATE TABLE orders (id serial PRIMARY KEY, trader text REFERENCES desk.traders (name) ON DELETE CASCADE, qty int, open bool);
CREATE INDEX orders_by_qty ON orders (qty);
CREATE UNIQUE INDEX one_open_order ON orders (trader) WHERE open;
COMMENT ON TABLE orders IS 'What was asked for';
INSERT INTO desk.traders (name) VALUES ('ann'), ('bob'), ('cat');
INSERT INTO orders (trader, qty, open) VALUES ('ann', 100, true), ('ann', 50, false), ('bob', 70, true), ('cat', 1, true);
CREATE SEQUENCE tickets START 500 INCREMENT 10;
SELECT nextval('tickets');
CREATE TABLE dropped AS SELECT generate_series(1, 100) AS n;

CREATE TABLE types (
  b bool, s smallint, i int, l bigint, r real, d double precision, n numeric(12,3), t text, v varchar(5), c char(3), y bytea,
  day date, hour time, stamp timestamp, at timestamptz, span interval, u uuid, j json, jb jsonb, list int[], words text[]);
INSERT INTO types VALUES (
  true, -3, 70000, 9007199254740993, 1.5, 'NaN', 12.340, 'żółw', 'abc', 'a', '\x00ff', '2026-03-07', '09:30:01.5',
  '2026-03-07 09:30', '2026-03-07 09:30+02', '1 month 2 days 3 s', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b": 1,  "a": 2}',
  '{"b": [1.50, null], "a": "x"}', '{1,NULL,3}', '{"x,y",z}');
INSERT INTO types DEFAULT VALUES;
CREATE STREAM typed AS SELECT STREAM * FROM CHANGES(types);
INSERT INTO types SELECT * FROM types;
CREATE TABLE keyed (n numeric, t text, at timestamptz, d double precision, u uuid, PRIMARY KEY (n, t, at, d, u));
INSERT INTO keyed SELECT n, t, at, -0.5, u FROM types WHERE b LIMIT 1;

CREATE FUNCTION add_square(total bigint, n int) RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT total + n * n';
CREATE AGGREGATE sum_squares(int) (SFUNC = add_square, STYPE = bigint, INITCOND = 0);
CREATE VIEW large AS SELECT id, trader FROM orders WHERE qty >= 70;
CREATE MATERIALIZED VIEW totals AS SELECT trader, sum(qty) AS qty, sum_squares(qty) FROM orders GROUP BY trader;

CREATE ROLE readers;
CREATE USER ann PASSWORD 'only for tests';
GRANT readers TO ann;
GRANT SELECT ON orders TO readers;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON orders USING (trader = current_user);

-- Its followers look back further than it retains, so only their stored states have what they need.
CREATE STREAM trades (at timestamptz, symbol text, price numeric(8,2)) WITH (rowtime = 'at', lateness = '1 minute', retention = '1 minute');
CREATE STREAM payments (at timestamptz, symbol text) WITH (rowtime = 'at', lateness = '1 minute');
CREATE STREAM periods AS SELECT STREAM symbol, count(*), avg(price), count(DISTINCT price) AS prices, max(price)
  FROM trades GROUP BY FLOOR(ROWTIME TO HOUR), symbol;
CREATE STREAM hops AS SELECT STREAM window_end, sum(price) FROM HOP(trades, ROWTIME, '30 min', '1 hour') GROUP BY window_end;
CREATE STREAM sessions AS SELECT STREAM symbol, window_start, window_end, count(*)
  FROM SESSION(trades, ROWTIME, '15 min', symbol) GROUP BY 1, 2, 3;
CREATE STREAM frames AS SELECT STREAM symbol, sum(price) OVER (PARTITION BY symbol RANGE INTERVAL '1' HOUR PRECEDING) FROM trades;
CREATE STREAM ranks AS SELECT STREAM price
  FROM (SELECT price, rank() OVER (PARTITION BY window_end ORDER BY price) FROM TUMBLE(trades, ROWTIME, '1 hour')) r WHERE rank <= 2;
CREATE STREAM paid AS SELECT STREAM t.price, p.at AS paid_at
  FROM trades t LEFT JOIN payments p ON p.symbol = t.symbol AND p.at BETWEEN t.at AND t.at + INTERVAL '40 min';
CREATE STREAM total_changes AS SELECT STREAM _op, trader, qty FROM CHANGES(totals);
CREATE WINDOW latest AS SELECT symbol, price FROM trades KEEP LAST PER symbol;
CREATE WINDOW dearest AS SELECT price FROM trades KEEP 1 LARGEST BY price KEEP INTERVAL '40' MINUTE;
CREATE WINDOW last_three AS SELECT price FROM trades KEEP 3 ROWS;
CREATE WINDOW desk.acme AS SELECT * FROM public.latest WHERE symbol = 'ACME';

-- Enough for blocks in a file, and for a state in one.
CREATE STREAM bulk (n int, filler text);
CREATE STREAM bulk_days AS SELECT STREAM n % 150 AS lot, count(*), max(filler) FROM bulk GROUP BY FLOOR(ROWTIME TO DAY), n % 150;
INSERT INTO bulk SELECT n, repeat('x', 1000) || n FROM generate_series(1, 600) n;
INSERT INTO bulk SELECT n, repeat('x', 1000) || n FROM generate_series(601, 1200) n;
INSERT INTO bulk VALUES (1201, 'in the tail');

CREATE CHANNEL log WITH (type = 'file', path = 'sent.jsonl');
INSERT INTO tidewatch.subscribers (id, locale, time_zone) VALUES ('ann', 'fr', 'Europe/Paris');
INSERT INTO tidewatch.devices (subscriber, name, channel, address) VALUES ('ann', 'desk', 'log', '-');
CREATE NOTIFICATION moved (symbol text) WITH (subject = '{{ symbol }} moved', throttle = '2 hours', throttle_by = 'symbol');
CREATE TEMPLATE FOR moved WITH (locale = 'fr', subject = '{{ symbol }} a bougé');
CREATE NOTIFICATION summary (price numeric) WITH (subject = '{{ notifications | length }} trades', digest = '50 minutes');
CREATE NOTIFICATION later () WITH (subject = 'Good morning');
CREATE RULE tell ON trades DO (
  INSERT INTO moved (subscriber, symbol) SELECT 'ann', symbol FROM trades; INSERT INTO summary (subscriber, price) SELECT 'ann', price FROM trades);
CREATE TABLE heard (what text, at timestamptz);
CREATE RULE on_change ON CHANGES(large) AS c DO (INSERT INTO heard SELECT _op || ' ' || id, now() FROM c);
CREATE RULE hourly ON SCHEDULE 'DTSTART:20260307T002000Z RRULE:FREQ=HOURLY' AS s DO (INSERT INTO heard SELECT 'hour', _previous FROM s);
CREATE TABLE reminders (who text PRIMARY KEY, schedule text);
INSERT INTO reminders VALUES ('ann', 'DTSTART:20260307T002500Z RRULE:FREQ=HOURLY');
CREATE RULE remind ON SCHEDULE reminders (schedule) DO (INSERT INTO heard SELECT who, _previous FROM reminders);
CREATE TABLE divisors AS SELECT 0 AS n;
CREATE RULE stuck ON payments DO (INSERT INTO heard SELECT symbol || ' ' || 6 / n, at FROM payments, divisors);

CREATE STREAM lines (n int);
CREATE SOURCE lines_in INTO lines WITH (type = 'file', path = 'lines.jsonl', format = 'json');
SELECT 'awaited' FROM tidewatch.sources WHERE rows_read = 2 AND rows_rejected = 1;

-- These never run. {peer} is the test's own, and hangs up on whoever calls.
BEGIN;
CREATE CHANNEL mail WITH (type = 'smtp', url = 'smtp://{peer}', sender = 'alerts@example.com');
CREATE CHANNEL hooks WITH (type = 'webhook', secret = 'whsec_b25seSBmb3IgdGVzdHM=', rate = '5/minute');
CREATE SOURCE bus INTO lines WITH (type = 'kafka', brokers = '{peer}', topic = 'lines', format = 'json');
CREATE SOURCE poll INTO lines WITH (type = 'http', url = 'http://{peer}/', every = '1 hour', format = 'xml');
CREATE SOURCE drops INTO lines WITH (type = 'folder', path = 'incoming', format = 'csv');
CREATE SOURCE app INTO SCHEMA app WITH (type = 'postgres', url = 'postgresql://app@{peer}/app', publication = 'p');
CREATE SINK topic FROM latest WITH (type = 'kafka', brokers = '{peer}', topic = 'latest');
CREATE SINK archive FROM payments WITH (type = 'postgres', url = 'postgresql://app@{peer}/app', table = 'payments');
ALTER CHANNEL mail PAUSE; ALTER CHANNEL hooks PAUSE; ALTER SINK topic PAUSE; ALTER SINK archive PAUSE;
ALTER SOURCE bus PAUSE; ALTER SOURCE poll PAUSE; ALTER SOURCE drops PAUSE; ALTER SOURCE app PAUSE;
COMMIT;

INSERT INTO trades VALUES ('2026-03-07 09:00Z', 'ACME', 90.00), ('2026-03-07 09:00Z', 'BOLT', 5.25);
SELECT 'awaited' FROM tidewatch.notifications WHERE name = 'moved' AND sent = 2;

-- restart
ADVANCE CLOCK TO '2026-03-07 09:30Z';
INSERT INTO trades VALUES ('2026-03-07 09:10Z', 'ACME', 71.50), ('2026-03-07 09:20Z', 'ACME', 72.00);
INSERT INTO trades VALUES ('2026-03-07 09:29Z', 'BOLT', 5.50), ('2026-03-07 09:05Z', 'BOLT', 5.00);
INSERT INTO payments VALUES ('2026-03-07 09:15Z', 'BOLT');
INSERT INTO later (subscriber, not_before) VALUES ('ann', '2026-03-07 10:00Z');
INSERT INTO reminders VALUES ('bob', 'DTSTART:20260307T002500Z RRULE:FREQ=HOURLY');
UPDATE orders SET qty = 80 WHERE id = 2;
DELETE FROM desk.traders WHERE name = 'cat';
ALTER TABLE desk.traders ADD COLUMN since date DEFAULT '2020-01-01';
DROP TABLE dropped;
FLUSH;
