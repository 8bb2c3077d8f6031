CREATE TABLE orders (
  id int PRIMARY KEY, trader bigint NOT NULL, symbol varchar(8), qty smallint DEFAULT 1 NOT NULL CHECK (qty > 0),
  px numeric(12,2), code char(3), at timestamptz DEFAULT now(), ratio real, live boolean, UNIQUE (trader, symbol)
);
CREATE TABLE quotes (symbol text PRIMARY KEY, bid double precision, day date);
CREATE TABLE log (line text, level int);
CREATE VIEW big AS SELECT id, px * qty AS worth FROM orders WHERE qty > 100;
CREATE VIEW recent AS SELECT * FROM orders WHERE at > now() - interval '1 hour';
CREATE MATERIALIZED VIEW totals (who, worth) AS SELECT count(*), sum(worth) FROM big;
CREATE STREAM PageRequests (uri text, ip text);
CREATE STREAM trades (at timestamptz, symbol text, price numeric CHECK (price > 0)) WITH (rowtime = 'at', lateness = '5 s');
CREATE VIEW dear AS SELECT STREAM symbol FROM trades WHERE price > 100;
CREATE VIEW edits AS SELECT * FROM CHANGES(quotes);
CREATE STREAM counts AS SELECT STREAM uri, count(*) FROM PageRequests GROUP BY FLOOR(ROWTIME TO MINUTE), uri;
