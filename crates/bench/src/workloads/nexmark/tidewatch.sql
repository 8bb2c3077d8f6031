-- The Nexmark queries for Tidewatch. Each leaves its answer in `result`.
--
-- A query's streams are made first, with the columns in `events.rs`. They go by event time and keep 30 seconds of rows,
-- unless a line that starts with "streams" gives them other options. A result that only grows goes to a stream that
-- keeps nothing.

-- q0: pass through
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM auction, bidder, price, at, extra FROM bids;

-- q1: currency conversion
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM auction, bidder, 0.908 * price AS price, at, extra FROM bids;

-- q2: selection
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM auction, price FROM bids WHERE auction % 123 = 0;

-- q3: local item suggestion
-- streams WITH (rowtime = 'at', lateness = '4 seconds')
CREATE MATERIALIZED VIEW result AS
SELECT p.name, p.city, p.state, a.id
FROM auctions a JOIN people p ON p.id = a.seller
WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca');

-- q4: average price for a category
CREATE STREAM sales AS
SELECT STREAM category, (SELECT max(price) FROM bids b WHERE b.auction = a.id AND b.at BETWEEN a.at AND a.expires) AS price
FROM auctions a;
CREATE MATERIALIZED VIEW result AS
SELECT category, round(avg(price)) AS price FROM sales WHERE price IS NOT NULL GROUP BY category;

-- q5: hot items
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM window_start, auction, total
FROM (
  SELECT window_start, auction, count(*) AS total,
    row_number() OVER (PARTITION BY window_start, window_end ORDER BY count(*) DESC, auction) AS place
  FROM HOP(bids, at, INTERVAL '2' SECOND, INTERVAL '10' SECOND)
  GROUP BY window_start, window_end, auction
) counted
WHERE place = 1;

-- q6: average selling price by seller
CREATE STREAM sales WITH (retention = '0 s') AS
SELECT STREAM id, seller, (SELECT max(price) FROM bids b WHERE b.auction = a.id AND b.at BETWEEN a.at AND a.expires) AS price
FROM auctions a;
CREATE WINDOW last_sales AS SELECT * FROM sales WHERE price IS NOT NULL KEEP 10 LARGEST BY id PER seller;
CREATE MATERIALIZED VIEW result AS SELECT seller, round(avg(price)) AS price FROM last_sales GROUP BY seller;

-- q7: highest bid
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM auction, bidder, price, at, extra
FROM (
  SELECT auction, bidder, price, at, extra,
    row_number() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
  FROM TUMBLE(bids, at, INTERVAL '10' SECOND)
) ranked
WHERE place = 1;

-- q8: new users
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM p.id, p.name, p.window_start
FROM TUMBLE(people, at, INTERVAL '10' SECOND) p
JOIN (
  SELECT seller, window_start, window_end FROM TUMBLE(auctions, at, INTERVAL '10' SECOND)
  GROUP BY seller, window_start, window_end
) a ON a.seller = p.id AND a.window_start = p.window_start AND a.window_end = p.window_end;

-- q9: winning bids
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM a.*, w.*
FROM auctions a, LATERAL (
  SELECT b.auction, b.bidder, b.price, b.at AS bid_at, b.extra AS bid_extra
  FROM bids b WHERE b.auction = a.id AND b.at BETWEEN a.at AND a.expires
  ORDER BY b.price DESC, b.at LIMIT 1
) w;

-- q10: log by minute
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM auction, bidder, price, at, extra, to_char(at, 'YYYY-MM-DD') AS day, to_char(at, 'HH24:MI') AS minute FROM bids;

-- q11: user sessions
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM bidder, count(*) AS total, window_start, window_end
FROM SESSION(bids, at, INTERVAL '10' SECOND, bidder)
GROUP BY bidder, window_start, window_end;

-- q12: processing time windows
-- streams WITH (retention = '0 s')
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM bidder, count(*) AS total, window_start, window_end
FROM TUMBLE(bids, ROWTIME, INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;

-- q13: side input join
CREATE TABLE side_input (key bigint PRIMARY KEY, value text);
INSERT INTO side_input SELECT n, n::text FROM generate_series(0, 9999) n;
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM b.auction, b.bidder, b.price, b.at, s.value FROM bids b JOIN side_input s ON s.key = b.auction % 10000;

-- q14: calculation
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM auction, bidder, 0.908 * price AS price,
  CASE WHEN extract(hour FROM at) BETWEEN 8 AND 18 THEN 'dayTime'
       WHEN extract(hour FROM at) NOT BETWEEN 7 AND 19 THEN 'nightTime'
       ELSE 'otherTime' END AS time_of_day,
  at, extra, length(extra) - length(replace(extra, 'c', '')) AS letters
FROM bids
WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- q15: bidding statistics
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM FLOOR(at TO DAY) AS day,
  count(*) AS total,
  count(*) FILTER (WHERE price < 10000) AS low,
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle,
  count(*) FILTER (WHERE price >= 1000000) AS high,
  count(DISTINCT bidder) AS bidders,
  count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
  count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
  count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
  count(DISTINCT auction) AS items,
  count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_items,
  count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_items,
  count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_items
FROM bids
GROUP BY FLOOR(at TO DAY);

-- q16: channel statistics
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM channel, FLOOR(at TO DAY) AS day, to_char(max(at), 'HH24:MI') AS minute,
  count(*) AS total,
  count(*) FILTER (WHERE price < 10000) AS low,
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle,
  count(*) FILTER (WHERE price >= 1000000) AS high,
  count(DISTINCT bidder) AS bidders,
  count(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
  count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
  count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
  count(DISTINCT auction) AS items,
  count(DISTINCT auction) FILTER (WHERE price < 10000) AS low_items,
  count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_items,
  count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_items
FROM bids
GROUP BY channel, FLOOR(at TO DAY);

-- q17: auction statistics
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM auction, FLOOR(at TO DAY) AS day,
  count(*) AS total,
  count(*) FILTER (WHERE price < 10000) AS low,
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle,
  count(*) FILTER (WHERE price >= 1000000) AS high,
  min(price), max(price), round(avg(price)) AS avg, sum(price)
FROM bids
GROUP BY auction, FLOOR(at TO DAY);

-- q18: last bid
CREATE WINDOW result AS SELECT * FROM bids KEEP LAST PER bidder, auction;

-- q19: top ten bids
CREATE WINDOW result AS SELECT * FROM bids KEEP 10 LARGEST BY price PER auction;

-- q20: bids with their auctions
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM b.*, a.item, a.description, a.initial_bid, a.reserve, a.at AS opened, a.expires, a.seller, a.category,
  a.extra AS auction_extra
FROM bids b
JOIN auctions a ON a.id = b.auction AND b.at BETWEEN a.at - INTERVAL '10' SECOND AND a.at + INTERVAL '1' MINUTE
WHERE a.category = 10;

-- q21: channel id
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM *
FROM (
  SELECT auction, bidder, price, channel,
    CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE substring(url FROM '(?:&|^)channel_id=([^&]*)') END AS channel_id
  FROM bids
) named
WHERE channel_id IS NOT NULL;

-- q22: URL directories
CREATE STREAM result WITH (retention = '0 s') AS
SELECT STREAM auction, bidder, price, channel,
  split_part(url, '/', 4) AS dir1, split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3
FROM bids;
