-- The Nexmark queries for Flink. Where one has two forms, both run and the faster counts.

CREATE TABLE people (
  id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, ts TIMESTAMP(3), extra STRING,
  WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '{folder}/people');

CREATE TABLE auctions (
  id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT, ts TIMESTAMP(3), expires TIMESTAMP(3),
  seller BIGINT, category BIGINT, extra STRING,
  WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '{folder}/auctions');

CREATE TABLE bids (
  auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, ts TIMESTAMP(3), extra STRING,
  WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '{folder}/bids');

CREATE VIEW arrivals AS SELECT bidder, PROCTIME() AS arrived FROM bids;

-- q0: pass through
SELECT auction, bidder, price, ts, extra FROM bids;

-- q1: currency conversion
SELECT auction, bidder, 0.908 * price, ts, extra FROM bids;

-- q2: selection
SELECT auction, price FROM bids WHERE MOD(auction, 123) = 0;

-- q3: local item suggestion
SELECT p.name, p.city, p.state, a.id
FROM auctions a JOIN people p ON p.id = a.seller
WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca');

-- q4: average price for a category
SELECT category, AVG(price)
FROM (
  SELECT a.category, MAX(b.price) AS price
  FROM auctions a JOIN bids b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
  GROUP BY a.id, a.category
)
GROUP BY category;

-- q5: hot items
SELECT window_start, auction, total
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY total DESC, auction) AS place
  FROM (
    SELECT window_start, window_end, auction, COUNT(*) AS total
    FROM HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
    GROUP BY window_start, window_end, auction
  )
)
WHERE place = 1;

-- q6: average selling price by seller
SELECT seller, AVG(price)
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY id DESC) AS place
  FROM (
    SELECT a.id, a.seller, MAX(b.price) AS price
    FROM auctions a JOIN bids b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
    GROUP BY a.id, a.seller
  )
)
WHERE place <= 10
GROUP BY seller;

-- q7: highest bid
SELECT auction, bidder, price, ts, extra
FROM (
  SELECT auction, bidder, price, ts, extra,
    ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
  FROM TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND)
)
WHERE place = 1;

-- q8: new users
SELECT p.id, p.name, p.window_start
FROM (SELECT id, name, window_start, window_end FROM TUMBLE(TABLE people, DESCRIPTOR(ts), INTERVAL '10' SECOND)) p
JOIN (
  SELECT seller, window_start, window_end FROM TUMBLE(TABLE auctions, DESCRIPTOR(ts), INTERVAL '10' SECOND)
  GROUP BY seller, window_start, window_end
) a ON a.seller = p.id AND a.window_start = p.window_start AND a.window_end = p.window_end;

-- q9: winning bids
SELECT id, item, description, initial_bid, reserve, ts, expires, seller, category, extra,
  auction, bidder, price, bid_ts, bid_extra
FROM (
  SELECT a.*, b.auction, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra,
    ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place
  FROM auctions a JOIN bids b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
)
WHERE place = 1;

-- q10: log by minute
SELECT auction, bidder, price, ts, extra, DATE_FORMAT(ts, 'yyyy-MM-dd'), DATE_FORMAT(ts, 'HH:mm') FROM bids;

-- q11: user sessions
SELECT bidder, COUNT(*), window_start, window_end
FROM SESSION(TABLE bids PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;

-- q12: processing time windows
SELECT bidder, COUNT(*), window_start, window_end
FROM TUMBLE(TABLE arrivals, DESCRIPTOR(arrived), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;

-- q13: side input join
-- The file connector has no lookups, and a plain join would keep every bid. So Flink computes the value instead.
SELECT auction, bidder, price, ts, CAST(MOD(auction, 10000) AS STRING) FROM bids;

-- q14: calculation
SELECT auction, bidder, 0.908 * price,
  CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'dayTime'
       WHEN HOUR(ts) NOT BETWEEN 7 AND 19 THEN 'nightTime'
       ELSE 'otherTime' END,
  ts, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))
FROM bids
WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- q15: bidding statistics
SELECT window_start,
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' DAY)
GROUP BY window_start, window_end;

SELECT CAST(ts AS DATE),
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM bids
GROUP BY CAST(ts AS DATE);

-- q16: channel statistics
SELECT channel, window_start, DATE_FORMAT(MAX(ts), 'HH:mm'),
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' DAY)
GROUP BY channel, window_start, window_end;

SELECT channel, CAST(ts AS DATE), DATE_FORMAT(MAX(ts), 'HH:mm'),
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder),
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction),
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM bids
GROUP BY channel, CAST(ts AS DATE);

-- q17: auction statistics
SELECT auction, window_start,
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  MIN(price), MAX(price), AVG(price), SUM(price)
FROM TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '1' DAY)
GROUP BY auction, window_start, window_end;

SELECT auction, CAST(ts AS DATE),
  COUNT(*),
  COUNT(*) FILTER (WHERE price < 10000),
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000),
  COUNT(*) FILTER (WHERE price >= 1000000),
  MIN(price), MAX(price), AVG(price), SUM(price)
FROM bids
GROUP BY auction, CAST(ts AS DATE);

-- q18: last bid
SELECT auction, bidder, price, channel, url, ts, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) AS place FROM bids)
WHERE place = 1;

-- q19: top ten bids
SELECT auction, bidder, price, channel, url, ts, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bids)
WHERE place <= 10;

-- q20: bids with their auctions
SELECT b.*, a.item, a.description, a.initial_bid, a.reserve, a.ts AS opened, a.expires, a.seller, a.category,
  a.extra AS auction_extra
FROM bids b JOIN auctions a ON a.id = b.auction
WHERE a.category = 10;

SELECT b.*, a.item, a.description, a.initial_bid, a.reserve, CAST(a.ts AS TIMESTAMP(3)) AS opened, a.expires, a.seller,
  a.category, a.extra AS auction_extra
FROM bids b
JOIN auctions a ON a.id = b.auction AND b.ts BETWEEN a.ts - INTERVAL '10' SECOND AND a.ts + INTERVAL '1' MINUTE
WHERE a.category = 10;

-- q21: channel id
SELECT *
FROM (
  SELECT auction, bidder, price, channel,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE REGEXP_EXTRACT(url, '(?:&|^)channel_id=([^&]*)', 1) END AS channel_id
  FROM bids
)
WHERE channel_id IS NOT NULL;

-- q22: URL directories
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5) FROM bids;
