CREATE TABLE orders (
  id int PRIMARY KEY, trader bigint NOT NULL, symbol varchar(8), qty smallint DEFAULT 1 NOT NULL CHECK (qty > 0),
  px numeric(12,2), code char(3), at timestamptz DEFAULT now(), ratio real, live boolean, UNIQUE (trader, symbol)
);
CREATE TABLE quotes (symbol text PRIMARY KEY, bid double precision, day date);
CREATE TABLE log (line text, level int);
CREATE TABLE t (
  id serial PRIMARY KEY, a int REFERENCES orders ON DELETE CASCADE, b text, doc jsonb, tags text[], schedule text,
  twice int GENERATED ALWAYS AS (a * 2) STORED
);
CREATE INDEX by_level ON log (level);
CREATE SEQUENCE numbers;
CREATE VIEW big AS SELECT id, px * qty AS worth FROM orders WHERE qty > 100;
CREATE MATERIALIZED VIEW totals (who, worth) AS SELECT count(*), sum(worth) FROM big;
CREATE FUNCTION plus(a int, b int) RETURNS int LANGUAGE sql AS 'SELECT a + b';
CREATE AGGREGATE total(int) (sfunc = plus, stype = int, initcond = '0');

CREATE TABLE traders (id int PRIMARY KEY, desk text);
CREATE STREAM clicks (id int, at timestamptz, who int, uri text, ms int) WITH (rowtime = 'at', lateness = '1 h');
CREATE STREAM buys (id int, at timestamptz, who int, uri text, ms int) WITH (rowtime = 'at', lateness = '1 h');
CREATE STREAM readings (tag text, reader text);
CREATE STREAM trades (at timestamptz, symbol text, price numeric) WITH (rowtime = 'at', lateness = '5 s');
CREATE VIEW dear AS SELECT STREAM symbol FROM trades WHERE price > 100;
CREATE STREAM counts AS SELECT STREAM tag, count(*) FROM readings GROUP BY FLOOR(ROWTIME TO MINUTE), tag;
CREATE WINDOW tags AS SELECT tag, reader, ROWTIME AS seen FROM readings KEEP LAST PER tag;
CREATE SCHEMA dock;
CREATE WINDOW dock.tags AS SELECT * FROM public.tags WHERE reader = 'dock';

CREATE CHANNEL journal WITH (type = 'file', path = 'alerts.jsonl');
CREATE NOTIFICATION price_alert (symbol text, price numeric) WITH (subject = '{{ symbol }}', body = '{{ price }}');
CREATE RULE crossed ON trades DO (INSERT INTO price_alert (subscriber, symbol, price) SELECT 'ann', symbol, price FROM trades);
CREATE SOURCE web INTO readings WITH (type = 'file', path = 'readings.csv', format = 'csv');

CREATE ROLE ann;
GRANT ALL ON orders, quotes, log, t, big, trades TO ann;
ALTER TABLE quotes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON quotes USING (symbol = current_user);
