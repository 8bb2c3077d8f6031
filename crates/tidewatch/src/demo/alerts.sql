-- Stock alerts. The channel `outfile` is made apart from this, since its path differs from one run to the next.

CREATE STREAM ticks (symbol text NOT NULL, price numeric(12,2) NOT NULL) WITH (retention = '1 day');

CREATE TABLE watches (subscriber text NOT NULL, symbol text NOT NULL, target numeric(12,2) NOT NULL);
CREATE TABLE mornings (subscriber text PRIMARY KEY, schedule text);

-- The chronicle: each symbol's high on the last day, in UTC, that it had a price.
CREATE TABLE highs (symbol text PRIMARY KEY, day date, high numeric(12,2));

CREATE NOTIFICATION price_alert (symbol text, price numeric(12,2))
  WITH (subject = '{{ symbol }} reached your target', body = '{{ symbol }} reached {{ price }}', expires = '2 hours',
        retention = '1 day');

CREATE NOTIFICATION summary (symbol text, high numeric(12,2))
  WITH (subject = 'Your stocks', digest = 'batch', retention = '1 day',
        body = '{% for n in notifications | sort(attribute="symbol") -%}
                  {{ n.symbol }} peaked at {{ n.high }}{% if not loop.last %}, {% endif %}
                {%- endfor %}');

-- A watch is told when the day's high first reaches its target.
CREATE RULE crossed ON ticks DO (
  DELETE FROM highs h USING ticks t WHERE h.symbol = t.symbol AND h.day < (now() AT TIME ZONE 'UTC')::date;

  INSERT INTO price_alert (subscriber, symbol, price)
    SELECT w.subscriber, t.symbol, t.price
    FROM (SELECT symbol, max(price) AS price FROM ticks GROUP BY symbol) t
    LEFT JOIN highs h USING (symbol)
    JOIN watches w ON w.symbol = t.symbol AND w.target <= t.price AND w.target > coalesce(h.high, 0);

  INSERT INTO highs SELECT symbol, (now() AT TIME ZONE 'UTC')::date, max(price) FROM ticks GROUP BY symbol
    ON CONFLICT (symbol) DO UPDATE SET high = excluded.high WHERE excluded.high > highs.high
);

CREATE RULE morning ON SCHEDULE mornings (schedule) DO (
  INSERT INTO summary (subscriber, symbol, high)
    SELECT DISTINCT subscriber, symbol, high FROM mornings JOIN watches USING (subscriber) JOIN highs USING (symbol)
);
