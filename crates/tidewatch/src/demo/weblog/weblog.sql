-- Requests for each page in each minute.
CREATE STREAM requests_per_minute AS
  SELECT STREAM ROWTIME AS minute, uri, count(*) AS requests
  FROM page_requests
  GROUP BY FLOOR(ROWTIME TO MINUTE), uri;

-- Each request, with its page's rate over the hour and over the day that led up to it.
CREATE VIEW requests_with_rates AS
  SELECT STREAM ROWTIME AS at, uri,
    count(*) OVER last_hour AS hourly_rate,
    count(*) OVER last_day / 24 AS hourly_rate_last_day
  FROM page_requests
  WINDOW last_hour AS (PARTITION BY uri RANGE INTERVAL '1' HOUR PRECEDING),
    last_day AS (PARTITION BY uri RANGE INTERVAL '1' DAY PRECEDING);

CREATE STREAM surges AS
  SELECT STREAM * FROM requests_with_rates WHERE hourly_rate > hourly_rate_last_day * 3;

-- The latest surge of each page. To one that has less than a request an hour, any request is a surge.
CREATE VIEW busy_pages AS
  SELECT DISTINCT ON (uri) * FROM surges WHERE hourly_rate_last_day > 0 ORDER BY uri, at DESC;
