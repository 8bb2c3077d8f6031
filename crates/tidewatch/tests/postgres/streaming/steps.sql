-- Queries to compose at random. Each gives `id`, `at`, `who` and `ms`, and reads the same of `#a` and perhaps `#b`.
-- After `==>` is what PostgreSQL is asked, if that differs.
SELECT id, at, who, ms FROM #a a WHERE ms IS DISTINCT FROM 2
SELECT id, at + INTERVAL '50 min', who, ms FROM #a a
SELECT id, at - INTERVAL '1 day', who, ms FROM #a a
SELECT id, half(at), ms, who FROM #a a
SELECT a.id, at, t.id, ms FROM #a a LEFT JOIN traders t ON t.id = a.who + 1
SELECT id, at, who, ms FROM #a a UNION ALL SELECT -id, at, who, ms FROM #b b
SELECT min(id), half(at), who, sum(ms)::int % 7 FROM #a a GROUP BY 2, 3
SELECT max(id), date_trunc('hour', at), count(*)::int % 4, max(ms) FROM #a a GROUP BY 2
SELECT min(id), at, min(who), count(*)::int % 7 FROM #a a GROUP BY at
SELECT DISTINCT ON (half(at), who) id, at, who, ms FROM #a a ORDER BY half(at), who, ms, id, at
SELECT id, at, who, rank() OVER (PARTITION BY half(at) ORDER BY ms)::int % 7 FROM #a a
SELECT id, at, who, count(*) OVER (PARTITION BY who ORDER BY at RANGE '1 h' PRECEDING)::int % 7 FROM #a a
SELECT id, at, who, lag(ms) OVER (PARTITION BY who ORDER BY at, id, ms) FROM #a a
SELECT id, at, who, sum(ms) OVER (PARTITION BY date_bin('2 h', at, 'epoch') ORDER BY at)::int % 7 FROM #a a
SELECT a.id, a.at, a.who, b.ms FROM #a a JOIN #b b ON a.who = b.who AND b.at BETWEEN a.at AND a.at + INTERVAL '40 min'
SELECT a.id, b.at, a.who, b.ms FROM #a a JOIN #b b ON a.who = b.who AND b.at > a.at AND b.at < a.at + INTERVAL '1 h'
SELECT a.id, b.at, a.who, b.ms FROM #a a JOIN #b b ON a.who = b.who AND half(a.at) = half(b.at)
SELECT a.id, a.at, a.who, b.ms FROM #a a LEFT JOIN #b b ON a.who = b.who AND b.at - a.at BETWEEN '-30 min' AND '20 min'
SELECT id, at, who, ms FROM #a a WHERE EXISTS (SELECT FROM #b b WHERE b.ms > a.ms AND b.at BETWEEN a.at - INTERVAL '1 h' AND a.at)
SELECT id, at, who, ms FROM #a a WHERE NOT EXISTS (SELECT FROM #b b WHERE b.who = a.who AND b.at > a.at AND b.at <= a.at + INTERVAL '30 min')
SELECT id, at, who, (SELECT max(ms) FROM #b b WHERE b.at BETWEEN a.at - INTERVAL '20 min' AND a.at + INTERVAL '20 min') FROM #a a
SELECT id, at, who, ms FROM #a a WHERE who NOT IN (SELECT who FROM #b b WHERE half(b.at) = half(a.at) AND b.ms = a.ms)
SELECT a.id, a.at, b.who, b.ms FROM #a a, LATERAL (SELECT * FROM #b b WHERE b.at BETWEEN a.at - INTERVAL '1 h' AND a.at ORDER BY at DESC, who, ms LIMIT 2) b
SELECT b.id, b.at, a.who, a.ms FROM #a a RIGHT JOIN #b b ON a.who = b.who AND half(a.at) = half(b.at)
SELECT id, at::timestamp AT TIME ZONE 'UTC', who, ms FROM #a a
WITH w AS (SELECT * FROM #a a) SELECT min(id), window_end, who, count(*)::int % 7 FROM HOP(w, at, '30 min', '50 min') GROUP BY 2, 3 ==> SELECT min(id), s + '50 min', who, count(*)::int % 7 FROM #a a, starts(at, '30 min', '50 min') s GROUP BY 2, 3
WITH w AS (SELECT * FROM #a a) SELECT id, window_start, who, ms FROM HOP(w, at, '40 min', '1 h') ==> SELECT id, s, who, ms FROM #a a, starts(at, '40 min', '1 h') s
WITH w AS (SELECT * FROM #a a) SELECT id, window_start, who, ms FROM SESSION(w, at, '30 min', who) ==> SELECT id, max(at) FILTER (WHERE opens IS NOT FALSE) OVER (PARTITION BY who ORDER BY at), who, ms FROM (SELECT *, at >= lag(at) OVER (PARTITION BY who ORDER BY at) + '30 min' opens FROM #a a) o
