CREATE TABLE ticks (symbol text, price numeric(12,2));
CREATE TABLE price_alert (subscriber text, symbol text, price numeric(12,2));
CREATE INDEX ON watches (symbol, target) INCLUDE (subscriber);

-- One statement, which writes only the highs that rise and looks for thresholds only under those. A trigger keeps the
-- plan of its first commit, so `OFFSET 0` holds it to the indexes, which suit commits of every size.
CREATE FUNCTION crossed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  WITH risen AS (
    SELECT t.symbol, t.price, h.high
    FROM (SELECT symbol, max(price) AS price FROM batch GROUP BY symbol) t
    LEFT JOIN LATERAL (SELECT high FROM highs WHERE symbol = t.symbol OFFSET 0) h ON true
    WHERE t.price > coalesce(h.high, 0)
  ), raised AS (
    INSERT INTO highs SELECT symbol, price FROM risen ON CONFLICT (symbol) DO UPDATE SET high = excluded.high
  )
  INSERT INTO price_alert
    SELECT w.subscriber, r.symbol, r.price FROM risen r, LATERAL (
      SELECT subscriber FROM watches
      WHERE symbol = r.symbol AND target <= r.price AND target > coalesce(r.high, 0) OFFSET 0
    ) w;
  RETURN NULL;
END $$;

CREATE TRIGGER crossed AFTER INSERT ON ticks REFERENCING NEW TABLE AS batch
  FOR EACH STATEMENT EXECUTE FUNCTION crossed();
