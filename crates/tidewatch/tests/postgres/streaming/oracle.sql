-- What PostgreSQL needs in order to say when a row is due. `marks` has each stream's watermark after each tick.
CREATE TABLE marks (tick int, stream text, watermark timestamptz);
CREATE FUNCTION reach(text, timestamptz) RETURNS int
  RETURN (SELECT min(tick) FROM marks WHERE stream = $1 AND watermark >= $2);
CREATE FUNCTION pass(text, timestamptz) RETURNS int RETURN reach($1, $2 + '1 microsecond');
CREATE FUNCTION both_reach(timestamptz) RETURNS int RETURN greatest(reach('clicks', $1), reach('buys', $1));

-- The end of the last ten minutes that are in the same period as a time, or in the same period of local time.
CREATE FUNCTION ahead(timestamptz) RETURNS SETOF timestamptz LANGUAGE sql
  AS $$ SELECT date_bin('10 min', $1, 'epoch') + n * INTERVAL '10 min' FROM generate_series(0, 160) n $$;
CREATE FUNCTION period_end(text, timestamptz) RETURNS timestamptz
  RETURN (SELECT max(t) + '10 min' FROM ahead($2) t WHERE date_trunc($1, t) = date_trunc($1, $2));
CREATE FUNCTION local_end(text, timestamptz) RETURNS timestamptz
  RETURN (SELECT max(t) + '10 min' FROM ahead($2) t WHERE date_trunc($1, t::timestamp) = date_trunc($1, $2::timestamp));

CREATE TABLE clicks (id int, at timestamptz, who int, uri text, ms int, tick int);
CREATE TABLE buys (LIKE clicks);
CREATE TABLE ships (LIKE clicks);
CREATE TABLE seats (who, seat) AS VALUES (1, 'aisle'), (2, 'back');

-- `HOP(clicks, ROWTIME, …)` is written `hop_clicks(…)`, and likewise the rest.
CREATE TABLE windowed (LIKE clicks, window_start timestamptz, window_end timestamptz);
CREATE FUNCTION starts(at timestamptz, slide interval, size interval) RETURNS SETOF timestamptz LANGUAGE sql
  AS $$ SELECT s FROM generate_series(date_bin(slide, at, 'epoch'), at - size + '1 microsecond', -slide) s $$;
CREATE FUNCTION hop_clicks(interval, interval) RETURNS SETOF windowed LANGUAGE sql
  AS $$ SELECT clicks.*, s, s + $2 FROM clicks, starts(at, $1, $2) s $$;
CREATE FUNCTION hop_buys(interval, interval) RETURNS SETOF windowed LANGUAGE sql
  AS $$ SELECT buys.*, s, s + $2 FROM buys, starts(at, $1, $2) s $$;
CREATE FUNCTION tumble_clicks(interval) RETURNS SETOF windowed LANGUAGE sql AS $$ SELECT * FROM hop_clicks($1, $1) $$;
CREATE FUNCTION tumble_buys(interval) RETURNS SETOF windowed LANGUAGE sql AS $$ SELECT * FROM hop_buys($1, $1) $$;
CREATE FUNCTION session_clicks(gap interval, by_who boolean = false) RETURNS SETOF windowed LANGUAGE sql AS $$
  WITH keyed AS (SELECT *, CASE WHEN by_who THEN who END AS key FROM clicks),
    opening AS (SELECT *, at >= lag(at) OVER (PARTITION BY key ORDER BY at) + gap AS opens FROM keyed),
    numbered AS (SELECT *, count(*) FILTER (WHERE opens) OVER (PARTITION BY key ORDER BY at) AS number FROM opening)
  SELECT id, at, who, uri, ms, tick, min(at) OVER session, max(at) OVER session + gap FROM numbered
  WINDOW session AS (PARTITION BY key, number) $$;
