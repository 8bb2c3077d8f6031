-- Every stream that is written to keeps its rows for less time than the queries on it look back.
CREATE STREAM clicks (id int, at timestamptz, who int, ms int)
  WITH (rowtime = 'at', lateness = '3 min', retention = '1 min');
CREATE STREAM buys (id int, at timestamptz, who int, ms int)
  WITH (rowtime = 'at', lateness = '3 min', retention = '1 min');
CREATE TABLE landed (n int PRIMARY KEY);
CREATE TABLE traders (id int PRIMARY KEY, desk int, at timestamptz);
CREATE VIEW desks AS SELECT desk, count(*) AS heads, max(id) AS newest FROM traders GROUP BY desk;

CREATE STREAM periods AS SELECT STREAM ROWTIME AS at, who, count(*) AS n, avg(ms), count(DISTINCT ms) AS kinds
  FROM clicks GROUP BY date_bin('10 min', ROWTIME, 'epoch'), who;
CREATE STREAM hops AS SELECT STREAM window_end, ms, max(who), sum(id)
  FROM HOP(clicks, ROWTIME, '4 min', '14 min') GROUP BY window_end, ms;
CREATE STREAM sessions AS SELECT STREAM who, window_start, window_end, count(*)
  FROM SESSION(clicks, ROWTIME, '5 min', who) GROUP BY 1, 2, 3;
CREATE STREAM ranks AS SELECT STREAM id, at
  FROM (SELECT id, at, rank() OVER (PARTITION BY window_end ORDER BY ms, id) FROM TUMBLE(clicks, ROWTIME, '10 min')) r
  WHERE rank <= 3;
CREATE STREAM frames AS SELECT STREAM id, sum(ms) OVER w, min(ms) OVER w FROM clicks
  WINDOW w AS (PARTITION BY who RANGE INTERVAL '15' MINUTE PRECEDING);
CREATE STREAM lags AS SELECT STREAM id, lag(id, 2) OVER w, count(*) OVER w FROM clicks
  WINDOW w AS (PARTITION BY who ORDER BY ROWTIME, id);
CREATE STREAM pairs AS SELECT STREAM c.id, c.at, b.id AS buy
  FROM clicks c JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '8 min';
CREATE STREAM outer_pairs AS SELECT STREAM c.id, b.id AS buy
  FROM clicks c LEFT JOIN buys b ON b.who = c.who AND b.ms > c.ms AND b.at - c.at BETWEEN '-2 min' AND '4 min';
CREATE STREAM bought AS SELECT STREAM id FROM clicks c
  WHERE EXISTS (SELECT FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '8 min');
CREATE STREAM unbought AS SELECT STREAM id FROM clicks c
  WHERE NOT EXISTS (SELECT FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '8 min');
CREATE STREAM spending AS SELECT STREAM id,
    (SELECT sum(ms) FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at - INTERVAL '8 min' AND c.at)
  FROM clicks c;

-- A table that the load changes, joined to rows as they come and to groups as they close.
CREATE STREAM by_desk AS SELECT STREAM ROWTIME AS at, desk, count(*)
  FROM clicks c JOIN traders t ON t.id = c.who GROUP BY date_bin('10 min', ROWTIME, 'epoch'), desk;
CREATE STREAM seated AS SELECT STREAM p.at, p.n, d.heads
  FROM periods p JOIN traders t ON t.id = p.who JOIN desks d USING (desk);
CREATE STREAM moves WITH (rowtime = 'at', lateness = '5 min') AS SELECT STREAM * FROM CHANGES(traders);
CREATE STREAM desk_changes AS SELECT STREAM * FROM CHANGES(desks);
CREATE STREAM move_counts AS SELECT STREAM id, row_number() OVER (PARTITION BY id ORDER BY ROWTIME)
  FROM CHANGES(traders) WHERE _op <> 'old';

-- Chains.
CREATE STREAM move_rates AS SELECT STREAM ROWTIME AS at, count(*) FROM moves GROUP BY date_bin('10 min', ROWTIME, 'epoch');
CREATE STREAM pair_rates WITH (retention = '1 min') AS SELECT STREAM ROWTIME AS at, count(*) AS n
  FROM pairs GROUP BY date_bin('5 min', ROWTIME, 'epoch');
CREATE STREAM pair_trend AS SELECT STREAM at, sum(n) OVER (RANGE INTERVAL '20' MINUTE PRECEDING) FROM pair_rates;
CREATE WINDOW latest AS SELECT who, id FROM buys KEEP LAST PER who;
CREATE WINDOW recent AS SELECT who, id FROM buys KEEP INTERVAL '12' MINUTE;
CREATE WINDOW dearest AS SELECT who, id, ms FROM buys KEEP 2 LARGEST BY ms PER who KEEP INTERVAL '20' MINUTE;
CREATE WINDOW last_rates AS SELECT * FROM pair_rates KEEP 3 ROWS;
CREATE STREAM recent_changes AS SELECT STREAM * FROM CHANGES(recent);
CREATE STREAM dearest_changes AS SELECT STREAM * FROM CHANGES(dearest);
CREATE STREAM last_bought AS SELECT STREAM c.id, l.id AS buy FROM clicks c JOIN latest l USING (who);
