CREATE STREAM ticks (symbol text, price numeric(12,2));
CREATE NOTIFICATION price_alert (symbol text, price numeric(12,2))
  WITH (subject = '{{ symbol }} reached {{ price }}');

CREATE RULE crossed ON ticks DO (
  INSERT INTO price_alert (subscriber, symbol, price)
    SELECT w.subscriber, t.symbol, t.price
    FROM (SELECT symbol, max(price) AS price FROM ticks GROUP BY symbol) t
    LEFT JOIN highs h USING (symbol)
    JOIN watches w ON w.symbol = t.symbol AND w.target <= t.price AND w.target > coalesce(h.high, 0);
  INSERT INTO highs SELECT symbol, max(price) FROM ticks GROUP BY symbol
    ON CONFLICT (symbol) DO UPDATE SET high = greatest(highs.high, excluded.high)
);
