CREATE TABLE quotes (symbol text PRIMARY KEY, bid numeric(10,2));
CREATE TABLE orders (id bigint PRIMARY KEY, trader int, symbol text REFERENCES quotes, qty int, placed timestamptz, note text);
INSERT INTO quotes SELECT 'S' || n, 10 FROM generate_series(0, 999) n;
INSERT INTO orders SELECT -n, n % 2000, 'S' || n * 7 % 1000, n * 31 % 500, now(), md5(n::text) FROM generate_series(1, 20000) n;
CREATE MATERIALIZED VIEW exposure AS SELECT symbol, count(*) AS orders, sum(qty) AS qty FROM orders GROUP BY symbol;

CREATE STREAM trades (at timestamptz, seq bigint, symbol text, qty int, note text)
  WITH (rowtime = 'at', lateness = '1 second', retention = '1 minute');
CREATE WINDOW latest AS SELECT symbol, seq, qty FROM trades KEEP LAST PER symbol;
CREATE WINDOW recent AS SELECT symbol, seq, qty FROM trades KEEP INTERVAL '20' SECOND;
CREATE STREAM volumes WITH (retention = '1 minute') AS
  SELECT STREAM symbol, count(*) AS trades FROM trades GROUP BY FLOOR(ROWTIME TO SECOND), symbol;

CREATE TABLE totals (name text PRIMARY KEY, n bigint);
INSERT INTO totals VALUES ('volumes', 0);
CREATE RULE add_up ON volumes DO (UPDATE totals SET n = n + (SELECT sum(trades) FROM volumes));

CREATE CHANNEL hooks WITH (type = 'webhook', secret = 'whsec_b25seSBmb3IgdGhlIGJlbmNobWFyaw==', allow_private = true);
CREATE NOTIFICATION traded (seq bigint) WITH (subject = 'Trade {{ seq }}', retention = '1 minute');
CREATE TABLE watches (symbol text PRIMARY KEY, subscriber text);
INSERT INTO watches SELECT 'S' || n, 'user' || n FROM generate_series(0, 999, 200) n;
INSERT INTO tidewatch.subscribers (id) SELECT subscriber FROM watches;
CREATE RULE tell ON trades DO (INSERT INTO traded (subscriber, seq) SELECT subscriber, seq FROM trades JOIN watches USING (symbol));
