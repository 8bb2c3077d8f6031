-- What each Nexmark query gives, in plain SQL over tables of all the events.

ALTER TABLE bids ADD arrival serial;
CREATE INDEX ON bids (auction);
CREATE INDEX ON bids (bidder);
ANALYZE;

CREATE FUNCTION bin(seconds int, at timestamp) RETURNS timestamp
RETURN to_timestamp(floor(extract(epoch FROM at) / seconds) * seconds) AT TIME ZONE 'UTC';

CREATE VIEW winners AS
SELECT DISTINCT ON (a.id) a.*, b.auction, b.bidder, b.price, b.at AS bid_at, b.extra AS bid_extra
FROM auctions a JOIN bids b ON b.auction = a.id AND b.at >= a.at AND b.at <= a.expires
ORDER BY a.id, b.price DESC, b.at;

-- A column is NULL unless the price is in its band.
CREATE VIEW banded AS
SELECT *, date_trunc('day', at) AS day,
  CASE WHEN price < 1e4 THEN 1 END AS low,
  CASE WHEN price BETWEEN 1e4 AND 1e6 - 1 THEN 1 END AS middle,
  CASE WHEN price >= 1e6 THEN 1 END AS high
FROM bids;

-- q0: pass through
SELECT auction, bidder, price, at, extra FROM bids;

-- q1: currency conversion
SELECT auction, bidder, price * 0.908, at, extra FROM bids;

-- q2: selection
SELECT auction, price FROM bids WHERE auction / 123 * 123 = auction;

-- q3: local item suggestion
SELECT name, city, state, auctions.id FROM people, auctions
WHERE seller = people.id AND category = 10 AND (state = 'or' OR state = 'id' OR state = 'ca');

-- q4: average price for a category
SELECT category, round(avg(price)) FROM winners GROUP BY category;

-- q5: hot items
SELECT DISTINCT ON (start) start, auction, count(*)
FROM bids, generate_series(bin(2, at) - interval '8 seconds', bin(2, at), '2 seconds') start
GROUP BY start, auction
ORDER BY start, count(*) DESC, auction;

-- q6: average selling price by seller
SELECT seller, round(avg(price))
FROM (SELECT seller, price, rank() OVER (PARTITION BY seller ORDER BY id DESC) FROM winners) ranked
WHERE rank <= 10
GROUP BY seller;

-- q7: highest bid
SELECT auction, bidder, price, at, extra FROM bids
WHERE (bin(10, at), price) IN (SELECT bin(10, at), max(price) FROM bids GROUP BY 1);

-- q8: new users
SELECT id, name, bin(10, at) FROM people p
WHERE EXISTS (SELECT FROM auctions a WHERE seller = p.id AND bin(10, a.at) = bin(10, p.at));

-- q9: winning bids
TABLE winners;

-- q10: log by minute
SELECT auction, bidder, price, at, extra, at::date, left(at::time::text, 5) FROM bids;

-- q11: user sessions
SELECT bidder, count(*), min(at), max(at) + interval '10 seconds'
FROM (
  SELECT bidder, at, count(*) FILTER (WHERE pause >= '10 seconds') OVER (PARTITION BY bidder ORDER BY at) AS session
  FROM (SELECT bidder, at, at - lag(at) OVER (PARTITION BY bidder ORDER BY at) AS pause FROM bids) paused
) numbered
GROUP BY bidder, session;

-- q12: processing time windows
-- The test commits every seven seconds, with the clock at the start of those seconds.
SELECT bidder, count(*), start, start + interval '10 seconds'
FROM bids, timezone('UTC', bin(10, date_bin('7 seconds', at, '2024-12-31 23:59:10'))) start
GROUP BY bidder, start;

-- q13: side input join
SELECT auction, bidder, price, at, auction % 10000 FROM bids;

-- q14: calculation
SELECT auction, bidder, euros,
  CASE WHEN at::time >= '08:00' AND at::time < '19:00' THEN 'dayTime'
       WHEN at::time < '07:00' OR at::time >= '20:00' THEN 'nightTime'
       ELSE 'otherTime' END,
  at, extra, regexp_count(extra, 'c')
FROM (SELECT *, price * 0.908 AS euros FROM bids) converted
WHERE euros > 1e6 AND euros < 5e7;

-- q15: bidding statistics
SELECT day, count(*), count(low), count(middle), count(high),
  count(DISTINCT bidder), count(DISTINCT bidder * low), count(DISTINCT bidder * middle), count(DISTINCT bidder * high),
  count(DISTINCT auction), count(DISTINCT auction * low), count(DISTINCT auction * middle), count(DISTINCT auction * high)
FROM banded GROUP BY day;

-- q16: channel statistics
SELECT channel, day, max(to_char(at, 'HH24:MI')), count(*), count(low), count(middle), count(high),
  count(DISTINCT bidder), count(DISTINCT bidder * low), count(DISTINCT bidder * middle), count(DISTINCT bidder * high),
  count(DISTINCT auction), count(DISTINCT auction * low), count(DISTINCT auction * middle), count(DISTINCT auction * high)
FROM banded GROUP BY channel, day;

-- q17: auction statistics
SELECT auction, day, count(*), count(low), count(middle), count(high), min(price), max(price), round(avg(price)), sum(price)
FROM banded GROUP BY auction, day;

-- q18: last bid
SELECT DISTINCT ON (bidder, auction) auction, bidder, price, channel, url, at, extra
FROM bids ORDER BY bidder, auction, at DESC, arrival DESC;

-- q19: top ten bids
SELECT auction, bidder, price, channel, url, at, extra
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, arrival) FROM bids) ranked
WHERE row_number <= 10;

-- q20: bids with their auctions
SELECT auction, bidder, price, channel, url, bids.at, bids.extra,
  item, description, initial_bid, reserve, auctions.at, expires, seller, category, auctions.extra
FROM auctions, bids WHERE category = 10 AND auction = id;

-- q21: channel id
SELECT auction, bidder, price, channel, coalesce((known - 1)::text, split_part(url, '&channel_id=', 2))
FROM bids, array_position('{Apple,Google,Facebook,Baidu}', channel) known
WHERE known IS NOT NULL OR url LIKE '%&channel\_id=%';

-- q22: URL directories
SELECT auction, bidder, price, channel, path[4], path[5], path[6] FROM bids, string_to_array(url, '/') path;
