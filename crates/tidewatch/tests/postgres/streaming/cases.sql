-- A case is `query @ due`, `query ==> PostgreSQL's query`, or a query alone. `due` is the tick at which a row must be
-- emitted, and is the first column of a query of PostgreSQL's. A case with `$1` is run for several values at once.
-- `half(t)` is short for the half hour that `t` is in.

-- As soon as the row commits.
SELECT STREAM id, ROWTIME, ms * 2 FROM clicks WHERE uri LIKE 'a%' @ tick
SELECT STREAM 1 FROM clicks @ tick
SELECT STREAM id FROM clicks WHERE who = $1 @ tick
SELECT STREAM id FROM clicks WHERE who IN ($1, 2, NULL) AND uri = 'a' @ tick
SELECT STREAM id FROM clicks WHERE ms > $1 AND ms <= 5 @ tick
SELECT STREAM id FROM clicks WHERE who = 1 AND ms < $1 @ tick
SELECT STREAM id FROM clicks WHERE who = $1 OR ms = $1 @ tick
SELECT STREAM id, ms FROM clicks WHERE who = $1 UNION ALL SELECT id, ms FROM buys WHERE ms = $1 ==> SELECT tick, id, ms FROM clicks WHERE who = $1 UNION ALL SELECT tick, id, ms FROM buys WHERE ms = $1
SELECT STREAM id, n FROM clicks, generate_series(1, who) n @ tick
SELECT STREAM c.id, t.desk FROM clicks c JOIN traders t ON t.id = c.who @ tick
SELECT STREAM c.id, t.desk FROM traders t RIGHT JOIN clicks c ON t.id = c.who AND c.ms > 2 @ tick
SELECT STREAM c.id, t.id FROM traders t, clicks c WHERE t.id < c.who AND t.id = $1 @ tick
SELECT STREAM c.id, d.heads FROM clicks c LEFT JOIN traders t ON t.id = c.who LEFT JOIN desks d USING (desk) @ tick
SELECT STREAM c.id, s.seat FROM clicks c LEFT JOIN seats s USING (who) @ tick
SELECT STREAM id, (SELECT max(desk) FROM traders t WHERE t.id <= who) FROM clicks WHERE who IN (SELECT id FROM traders) @ tick
SELECT STREAM id FROM clicks WHERE ms NOT IN (SELECT id FROM traders) @ tick
SELECT STREAM id, at FROM slow @ tick
SELECT STREAM id, window_start, window_end FROM HOP(clicks, ROWTIME, '20 min', '50 min') @ tick

-- Periods.
SELECT STREAM ROWTIME, uri, count(*) FROM clicks GROUP BY FLOOR(ROWTIME TO HOUR), uri ==> SELECT reach('clicks', period_end('hour', min(at))), date_trunc('hour', at), uri, count(*) FROM clicks GROUP BY 2, 3
SELECT STREAM date_trunc('day', at), count(*), avg(ms), count(DISTINCT who) FROM clicks GROUP BY 1 ==> SELECT reach('clicks', period_end('day', min(at))), date_trunc('day', at), count(*), avg(ms), count(DISTINCT who) FROM clicks GROUP BY 2
SELECT STREAM date_trunc('month', at), sum(ms) FROM clicks GROUP BY date_trunc('month', at) @ reach('clicks', date_trunc('month', at) + '1 month')
SELECT STREAM at::date, min(uri) FROM clicks GROUP BY at::date @ reach('clicks', local_end('day', min(at)))
SELECT STREAM FLOOR(ROWTIME AT TIME ZONE '%zone' TO DAY), count(*) FROM clicks GROUP BY 1 ==> SELECT reach('clicks', local_end('day', min(at))), date_trunc('day', at AT TIME ZONE '%zone'), count(*) FROM clicks GROUP BY 2
SELECT STREAM FLOOR(ROWTIME AT TIME ZONE '%zone' TO HOUR), count(*) FROM clicks GROUP BY 1 ==> SELECT reach('clicks', local_end('hour', min(at))), date_trunc('hour', at AT TIME ZONE '%zone'), count(*) FROM clicks GROUP BY 2
SELECT STREAM date_trunc('day', at, 'Asia/Kolkata'), count(*) FROM clicks GROUP BY date_trunc('day', at, 'Asia/Kolkata') @ reach('clicks', date_trunc('day', at, 'Asia/Kolkata') + '24 h')
SELECT STREAM at::timestamp, count(*) FROM clicks GROUP BY 1
SELECT STREAM date_bin('20 min', at::timestamp, '2000-01-01'), count(*) FROM clicks GROUP BY 1
SELECT STREAM date_bin('30 min', at + INTERVAL '1 day', 'epoch'), count(*) FROM clicks GROUP BY 1
SELECT STREAM date_bin('30 min', at - INTERVAL '1 month', 'epoch'), count(*) FROM clicks GROUP BY 1
SELECT STREAM date_bin('30 min', at::timestamp AT TIME ZONE '%zone', 'epoch'), count(*) FROM clicks GROUP BY 1
SELECT STREAM who, array_agg(id ORDER BY id), string_agg(uri, '' ORDER BY id DESC) FROM clicks GROUP BY who, date_bin('50 min', at, 'epoch') @ reach('clicks', date_bin('50 min', at, 'epoch') + '50 min')
SELECT STREAM ROWTIME, count(*) FROM clicks GROUP BY ROWTIME @ pass('clicks', at)
SELECT STREAM at, count(*) FROM clicks GROUP BY date_trunc('day', at), at @ pass('clicks', at)
SELECT STREAM uri, sum(ms) FILTER (WHERE who > 1) FROM clicks GROUP BY uri, half(at) HAVING count(*) > 1 @ reach('clicks', half(at) + '30 min')
SELECT STREAM half(at), count(*) FROM clicks WHERE who = $1 GROUP BY half(at) @ reach('clicks', half(at) + '30 min')
SELECT STREAM half(at), who FROM clicks GROUP BY half(at), who HAVING max(ms) > $1 @ reach('clicks', half(at) + '30 min')
SELECT STREAM DISTINCT half(at), uri FROM clicks ==> SELECT DISTINCT reach('clicks', half(at) + '30 min'), half(at), uri FROM clicks
SELECT STREAM half(at), uri, who, count(*) FROM clicks GROUP BY half(at), ROLLUP (uri, who) @ reach('clicks', half(at) + '30 min')
SELECT STREAM half(at), uri, grouping(uri, who), sum(ms) FROM clicks GROUP BY GROUPING SETS ((half(at), uri), (half(at), who)) @ reach('clicks', half(at) + '30 min')
SELECT STREAM t.desk, count(*) FROM clicks c JOIN traders t ON t.id = c.who GROUP BY t.desk, half(at) @ reach('clicks', half(at) + '30 min')
SELECT STREAM half(at), count(*) FROM (SELECT at FROM clicks UNION ALL SELECT at FROM buys) u GROUP BY half(at) @ both_reach(half(at) + '30 min')
SELECT STREAM half(at), who FROM clicks UNION SELECT half(at), who FROM buys
SELECT STREAM half(at), who FROM clicks EXCEPT SELECT half(at), who FROM buys
SELECT STREAM half(at), who FROM clicks INTERSECT ALL SELECT half(at), who FROM buys
SELECT STREAM max(n), count(*) FROM halves GROUP BY date_bin('2 h', start, 'epoch') @ reach('clicks', date_bin('2 h', start, 'epoch') + '2 h')
SELECT STREAM start, n FROM halves WHERE who = $1 @ reach('clicks', start + '30 min')

-- Windows of time.
SELECT STREAM window_start, window_end, count(*) FROM TUMBLE(clicks, ROWTIME, '40 min') GROUP BY window_start, window_end @ reach('clicks', window_end)
SELECT STREAM window_end, who, max(ms) FROM HOP(clicks, ROWTIME, '20 min', '1 h') GROUP BY window_end, who @ reach('clicks', window_end)
SELECT STREAM window_start, count(DISTINCT who), sum(ms) FROM HOP(clicks, ROWTIME, '20 min', '50 min') GROUP BY window_start @ reach('clicks', window_start + '50 min')
SELECT STREAM window_start, count(*) FROM HOP(clicks, ROWTIME, '50 min', '20 min') GROUP BY window_start, window_end @ reach('clicks', window_end)
SELECT STREAM window_end, min(window_end - at) FROM HOP(clicks, ROWTIME, '30 min', '70 min') GROUP BY window_end @ reach('clicks', window_end)
SELECT STREAM window_end, count(*) FROM HOP(clicks, ROWTIME, '10 min', '2 h') WHERE who = $1 GROUP BY window_end @ reach('clicks', window_end)
SELECT STREAM window_start, window_end, count(*) FROM SESSION(clicks, ROWTIME, '20 min') GROUP BY window_start, window_end @ reach('clicks', window_end)
SELECT STREAM id, window_start, window_end FROM SESSION(clicks, ROWTIME, '30 min') WHERE who = 1 @ reach('clicks', window_end)
SELECT STREAM who, window_start, window_end, sum(ms) FROM SESSION(clicks, ROWTIME, '1 h', who) GROUP BY 1, 2, 3 ==> SELECT reach('clicks', window_end), who, window_start, window_end, sum(ms) FROM session_clicks('1 h', true) GROUP BY 2, 3, 4
SELECT STREAM who, window_start, count(*) FROM SESSION(clicks, ROWTIME, '1 h', who) GROUP BY 1, 2 ==> SELECT reach('clicks', max(window_end)), who, window_start, count(*) FROM session_clicks('1 h', true) GROUP BY 2, 3
SELECT STREAM window_start, count(*) FROM SESSION(clicks, ROWTIME, '1 h', who) GROUP BY 1 ==> SELECT NULL, window_start, count(*) FROM session_clicks('1 h', true) GROUP BY 2
SELECT STREAM window_end, count(*) FROM SESSION(clicks, ROWTIME, '1 h', who) WHERE who = $1 GROUP BY 1 ==> SELECT reach('clicks', window_end), window_end, count(*) FROM session_clicks('1 h', true) WHERE who = $1 GROUP BY 2
SELECT STREAM id, rank() OVER (PARTITION BY window_end ORDER BY ms DESC) FROM TUMBLE(clicks, ROWTIME, '1 h') @ reach('clicks', window_end)
SELECT STREAM id, n FROM (SELECT id, window_end, row_number() OVER (PARTITION BY window_end ORDER BY ms, id) n FROM HOP(clicks, ROWTIME, '30 min', '1 h')) r WHERE n <= $1 @ reach('clicks', window_end)
SELECT STREAM window_end, who, rank() OVER (PARTITION BY window_end ORDER BY count(*) DESC) FROM HOP(clicks, ROWTIME, '30 min', '90 min') GROUP BY window_end, who @ reach('clicks', window_end)
SELECT STREAM DISTINCT ON (window_end, who) window_end, who, id FROM TUMBLE(clicks, ROWTIME, '1 h') ORDER BY window_end, who, ms DESC, id ==> SELECT DISTINCT ON (window_end, who) reach('clicks', window_end), window_end, who, id FROM tumble_clicks('1 h') ORDER BY window_end, who, ms DESC, id
SELECT STREAM id, lead(id) OVER w, sum(ms) OVER (PARTITION BY half(at)) FROM clicks WINDOW w AS (PARTITION BY half(at) ORDER BY at, id) @ reach('clicks', half(at) + '30 min')
SELECT STREAM c.id, b.id FROM TUMBLE(clicks, ROWTIME, '1 h') c JOIN TUMBLE(buys, ROWTIME, '1 h') b USING (window_start, window_end, who) @ both_reach(window_end)
SELECT STREAM c.id, b.id FROM TUMBLE(clicks, ROWTIME, '1 h') c LEFT JOIN TUMBLE(buys, ROWTIME, '1 h') b USING (window_end, who) @ both_reach(window_end)
SELECT STREAM c.id, b.id FROM HOP(clicks, ROWTIME, '30 min', '1 h') c FULL JOIN HOP(buys, ROWTIME, '30 min', '1 h') b USING (window_end, who)
SELECT STREAM c.id FROM clicks c JOIN (SELECT half(at) h, max(ms) top FROM clicks GROUP BY 1) m ON half(c.at) = m.h AND c.ms = m.top @ reach('clicks', m.h + '30 min')
SELECT STREAM h.start, h.who FROM halves h WHERE n >= (SELECT max(n) FROM halves o WHERE o.start = h.start) @ reach('clicks', start + '30 min')
SELECT STREAM a.start, a.n - b.n FROM halves a JOIN halves b ON a.who = b.who AND a.start = b.start + INTERVAL '30 min' @ reach('clicks', a.start + '30 min')

-- Window functions.
SELECT STREAM id, count(*) OVER w, max(ms) OVER w FROM clicks WINDOW w AS (PARTITION BY uri RANGE INTERVAL '1' HOUR PRECEDING) ==> SELECT pass('clicks', at), id, count(*) OVER w, max(ms) OVER w FROM clicks WINDOW w AS (PARTITION BY uri ORDER BY at RANGE INTERVAL '1' HOUR PRECEDING)
SELECT STREAM id, sum(ms) OVER (ORDER BY ROWTIME RANGE BETWEEN '2 h' PRECEDING AND '30 min' PRECEDING) FROM clicks @ pass('clicks', at)
SELECT STREAM id, count(*) OVER (PARTITION BY who ORDER BY ROWTIME RANGE '24 h' PRECEDING) FROM clicks @ pass('clicks', at)
SELECT STREAM id, count(*) OVER (ORDER BY ROWTIME RANGE CURRENT ROW) FROM clicks @ pass('clicks', at)
SELECT STREAM id, sum(ms) OVER (PARTITION BY who ORDER BY ROWTIME, id ROWS 2 PRECEDING) FROM clicks @ pass('clicks', at)
SELECT STREAM id, lag(id) OVER w, lag(ms, 2, -1) OVER w, row_number() OVER w FROM clicks WINDOW w AS (PARTITION BY uri ORDER BY ROWTIME, id DESC) @ pass('clicks', at)
SELECT STREAM id, rank() OVER w, dense_rank() OVER w, avg(ms) OVER w, first_value(at) OVER w FROM clicks WINDOW w AS (ORDER BY ROWTIME) @ pass('clicks', at)
SELECT STREAM id, count(*) OVER (PARTITION BY who ORDER BY at RANGE '1 h' PRECEDING), min(ms) OVER (PARTITION BY uri ORDER BY at RANGE '3 h' PRECEDING), count(*) OVER (ORDER BY at RANGE '20 min' PRECEDING) FROM clicks @ pass('clicks', at)
SELECT STREAM id, sum(ms) OVER (PARTITION BY date_trunc('day', at), who ORDER BY at) FROM clicks @ pass('clicks', at)
SELECT STREAM id, count(*) OVER (PARTITION BY date_trunc('hour', at::timestamp) ORDER BY at) FROM clicks @ pass('clicks', at)
SELECT STREAM id, count(*) OVER (ORDER BY at::timestamp RANGE '30 min' PRECEDING) FROM clicks
SELECT STREAM id, count(*) OVER (ORDER BY at RANGE '1 h' PRECEDING) FROM clicks WHERE who = $1 @ pass('clicks', at)
SELECT STREAM id FROM (SELECT id, at, who, count(*) OVER (PARTITION BY who ORDER BY at RANGE '1 h' PRECEDING) n FROM clicks) c WHERE n > 1 AND who = $1 @ pass('clicks', at)
SELECT STREAM id FROM (SELECT id, at, row_number() OVER (PARTITION BY who, uri ORDER BY at, id) n FROM clicks) c WHERE n = 1 @ pass('clicks', at)
SELECT STREAM start, sum(n) OVER (PARTITION BY who ORDER BY start RANGE '1 h' PRECEDING) FROM halves @ reach('clicks', start + '30 min')
SELECT STREAM at, id FROM clicks ORDER BY ROWTIME, id DESC @ pass('clicks', at)
SELECT STREAM at, id FROM clicks UNION ALL SELECT at, -id FROM buys ORDER BY at, id

-- Joins of streams.
SELECT STREAM c.id, b.id FROM clicks c JOIN buys b ON b.who = c.who AND b.ROWTIME BETWEEN c.ROWTIME AND c.ROWTIME + INTERVAL '1 h' @ greatest(c.tick, b.tick)
SELECT STREAM c.id, b.id FROM clicks c, buys b WHERE b.at > c.at - INTERVAL '20 min' AND b.at < c.at + INTERVAL '20 min' AND b.ms > c.ms @ greatest(c.tick, b.tick)
SELECT STREAM c.id, b.id FROM clicks c JOIN buys b ON b.at - c.at BETWEEN '10 min' AND '40 min' @ greatest(c.tick, b.tick)
SELECT STREAM c.id, b.id FROM clicks c JOIN buys b ON b.who = c.who AND b.at >= c.at AND b.at - c.at < '1 day' @ greatest(c.tick, b.tick)
SELECT STREAM c.id, b.id FROM clicks c JOIN buys b ON b.who = c.who AND b.at >= c.at AND b.at - INTERVAL '1 h' <= c.at @ greatest(c.tick, b.tick)
SELECT STREAM c.id, b.id FROM clicks c JOIN buys b ON b.at BETWEEN c.at AND c.at + c.ms * INTERVAL '10 min' @ greatest(c.tick, b.tick)
SELECT STREAM c.id, b.id FROM clicks c JOIN buys b USING (at) @ greatest(c.tick, b.tick)
SELECT STREAM c.id, b.id FROM clicks c JOIN buys b ON b.who = c.who AND c.who = $1 AND b.at BETWEEN c.at AND c.at + INTERVAL '2 h' @ greatest(c.tick, b.tick)
SELECT STREAM a.id, b.id FROM clicks a JOIN clicks b ON a.uri = b.uri AND b.at > a.at AND b.at <= a.at + INTERVAL '30 min' @ greatest(a.tick, b.tick)
SELECT STREAM c.id, b.id, s.id FROM clicks c JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' JOIN ships s ON s.at BETWEEN b.at AND b.at + INTERVAL '30 min' @ greatest(c.tick, b.tick, s.tick)
SELECT STREAM c.id, b.id, s.id FROM clicks c, ships s, buys b WHERE s.who = c.who AND b.at - c.at BETWEEN '0' AND '30 min' AND s.at = b.at @ greatest(c.tick, b.tick, s.tick)
SELECT STREAM c.id, b.id, t.desk FROM clicks c JOIN traders t ON t.id = c.who JOIN buys b ON b.who = t.id AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' @ greatest(c.tick, b.tick)
SELECT STREAM c.id, b.id FROM clicks c LEFT JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' @ greatest(c.tick, coalesce(b.tick, pass('buys', c.at + '1 h')))
SELECT STREAM c.id, b.id FROM clicks c LEFT JOIN buys b ON b.ms > c.ms AND b.at > c.at AND b.at < c.at + INTERVAL '30 min' @ greatest(c.tick, coalesce(b.tick, reach('buys', c.at + '30 min')))
SELECT STREAM c.id FROM clicks c LEFT JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' WHERE b.id IS NULL AND c.who = $1 @ greatest(c.tick, pass('buys', c.at + '1 h'))
SELECT STREAM c.id, b.id FROM clicks c LEFT JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + c.ms * INTERVAL '20 min'
SELECT STREAM c.id, b.id FROM clicks c RIGHT JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' @ greatest(b.tick, coalesce(c.tick, pass('clicks', b.at)))
SELECT STREAM c.id, b.id FROM clicks c FULL JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' @ greatest(coalesce(c.tick, pass('clicks', b.at)), coalesce(b.tick, pass('buys', c.at + '1 h')))
SELECT STREAM c.id, b.id, s.id FROM clicks c LEFT JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' LEFT JOIN ships s ON s.who = b.who AND s.at BETWEEN c.at AND c.at + INTERVAL '2 h'
SELECT STREAM half(c.at), count(*), sum(b.ms) FROM clicks c JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' GROUP BY 1
SELECT STREAM half(b.at), count(*) FROM clicks c JOIN buys b ON b.at BETWEEN c.at AND c.at + INTERVAL '1 h' GROUP BY 1
SELECT STREAM c.id, c.at, count(b.id) FROM clicks c LEFT JOIN buys b ON b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h' GROUP BY 1, 2

-- Subqueries.
SELECT STREAM id FROM clicks c WHERE EXISTS (SELECT FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h') @ greatest(tick, (SELECT min(tick) FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at AND c.at + '1 h'))
SELECT STREAM id FROM clicks c WHERE NOT EXISTS (SELECT FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h') @ greatest(tick, pass('buys', at + '1 h'))
SELECT STREAM id FROM clicks c WHERE NOT EXISTS (SELECT FROM clicks p WHERE p.who = c.who AND p.at < c.at AND p.at >= c.at - INTERVAL '1 h') @ greatest(tick, reach('clicks', at))
SELECT STREAM id, EXISTS (SELECT FROM buys b WHERE b.ms > c.ms AND b.at BETWEEN c.at AND c.at + INTERVAL '20 min') FROM clicks c
SELECT STREAM id FROM clicks c WHERE who IN (SELECT who FROM buys b WHERE b.at BETWEEN c.at - INTERVAL '30 min' AND c.at)
SELECT STREAM id FROM clicks c WHERE who NOT IN (SELECT who FROM buys b WHERE b.at BETWEEN c.at - INTERVAL '30 min' AND c.at) @ greatest(tick, pass('buys', at))
SELECT STREAM id, ms > ALL (SELECT ms FROM buys b WHERE b.at BETWEEN c.at AND c.at + INTERVAL '30 min') FROM clicks c
SELECT STREAM id, (SELECT count(*) FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h') FROM clicks c @ greatest(tick, pass('buys', at + '1 h'))
SELECT STREAM id, (SELECT sum(b.ms * c.ms) FROM buys b WHERE b.who = $1 AND b.at BETWEEN c.at - INTERVAL '1 h' AND c.at) FROM clicks c @ greatest(tick, pass('buys', at))
SELECT STREAM id, ARRAY(SELECT b.id FROM buys b WHERE b.at BETWEEN c.at AND c.at + INTERVAL '30 min' ORDER BY b.id DESC) FROM clicks c @ greatest(tick, pass('buys', at + '30 min'))
SELECT STREAM c.id, b.id FROM clicks c LEFT JOIN LATERAL (SELECT id FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at - INTERVAL '2 h' AND c.at ORDER BY at DESC, id LIMIT 1) b ON true @ greatest(tick, pass('buys', at))
SELECT STREAM c.id, b.who, b.n FROM clicks c, LATERAL (SELECT who, count(*) n FROM buys b WHERE b.at BETWEEN c.at AND c.at + INTERVAL '30 min' GROUP BY who) b @ greatest(tick, pass('buys', at + '30 min'))
SELECT STREAM half(at), count(*) FROM clicks c WHERE NOT EXISTS (SELECT FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '1 h') GROUP BY 1
SELECT STREAM id FROM clicks WHERE half(at) IN (SELECT half(at) FROM ships)
SELECT STREAM id FROM clicks WHERE (at, who) IN (SELECT at, who FROM buys)
SELECT STREAM id FROM clicks c WHERE who = 1 OR NOT EXISTS (SELECT FROM buys b JOIN traders t ON t.id = b.who WHERE t.id = c.ms AND b.at - c.at BETWEEN '0' AND '2 h')
SELECT STREAM id, (SELECT count(*) FROM buys b JOIN ships s ON s.at BETWEEN b.at AND b.at + INTERVAL '1 h' WHERE s.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '30 min') FROM clicks c
SELECT STREAM id, (SELECT max(n) FROM (SELECT count(*) n FROM buys b WHERE b.at BETWEEN c.at - INTERVAL '1 h' AND c.at GROUP BY b.who) g) FROM clicks c @ greatest(tick, pass('buys', at))
SELECT STREAM c.id, b.* FROM clicks c, LATERAL (SELECT b.id, rank() OVER (ORDER BY b.ms), b.ms + c.ms FROM buys b WHERE b.at BETWEEN c.at AND c.at + INTERVAL '20 min') b @ greatest(tick, pass('buys', at + '20 min'))
SELECT STREAM c.id, b.one, b.total FROM clicks c LEFT JOIN LATERAL (SELECT 1 one, b.ms + c.ms total FROM buys b WHERE b.who = c.who AND b.at BETWEEN c.at AND c.at + INTERVAL '20 min') b ON true
SELECT STREAM id, (SELECT count(*) FROM buys b WHERE b.at BETWEEN c.at AND c.at + c.ms * INTERVAL '10 min'), (SELECT min(id) FROM ships s WHERE s.at BETWEEN c.at - INTERVAL '1 h' AND c.at) FROM clicks c
SELECT STREAM id, (SELECT sum(n) FROM halves h WHERE h.start BETWEEN b.at - INTERVAL '90 min' AND b.at - INTERVAL '30 min') FROM buys b
