CREATE TABLE quotes (
  symbol text PRIMARY KEY,
  bid numeric(10,2) NOT NULL,
  ask numeric(10,2) NOT NULL,
  at timestamptz NOT NULL
);

CREATE TABLE orders (
  id bigint PRIMARY KEY,
  trader text NOT NULL,
  symbol text NOT NULL,
  side text NOT NULL,
  qty int NOT NULL,
  filled int NOT NULL DEFAULT 0,
  status text NOT NULL DEFAULT 'new'
);

CREATE TABLE fills (
  id bigint PRIMARY KEY,
  order_id bigint NOT NULL,
  qty int NOT NULL,
  price numeric(10,2) NOT NULL,
  at timestamptz NOT NULL
);

CREATE INDEX fills_by_order ON fills (order_id);

CREATE VIEW blotter AS
  SELECT o.id, o.trader, o.symbol, o.side, o.qty, o.filled, o.status, q.bid, q.ask
  FROM orders o JOIN quotes q ON q.symbol = o.symbol;

CREATE MATERIALIZED VIEW turnover AS
  SELECT o.trader, count(*) AS fills, sum(f.qty) AS shares, sum(f.qty * f.price) AS value
  FROM fills f JOIN orders o ON o.id = f.order_id
  GROUP BY o.trader;
