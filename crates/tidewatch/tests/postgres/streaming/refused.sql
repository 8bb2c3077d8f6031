SELECT STREAM * FROM traders
SELECT STREAM count(*) FROM orders
SELECT STREAM DISTINCT symbol FROM orders
SELECT STREAM extract(hour FROM placed), count(*) FROM orders GROUP BY 1
SELECT STREAM placed::time, count(*) FROM orders GROUP BY 1
SELECT STREAM placed + trader * INTERVAL '1 h', count(*) FROM orders GROUP BY 1
SELECT STREAM placed, count(*) FROM orders GROUP BY ROLLUP (placed)
SELECT STREAM id FROM orders ORDER BY id
SELECT STREAM id FROM orders ORDER BY ROWTIME DESC
SELECT STREAM id FROM orders ORDER BY ROWTIME LIMIT 1
SELECT STREAM id FROM orders WHERE placed < now()
SELECT STREAM lead(id) OVER (ORDER BY ROWTIME) FROM orders
SELECT STREAM rank() OVER (ORDER BY px) FROM orders
SELECT STREAM count(*) OVER (ORDER BY ROWTIME RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM orders
SELECT STREAM id FROM orders UNION ALL SELECT id FROM traders
SELECT STREAM id FROM orders JOIN quotes USING (symbol)
SELECT STREAM id FROM orders JOIN quotes ON seen >= placed
SELECT STREAM id FROM orders JOIN quotes ON seen = placed OR size = id
SELECT STREAM t.id FROM traders t LEFT JOIN orders o ON o.trader = t.id
SELECT STREAM t.id FROM traders t FULL JOIN orders o ON o.trader = t.id
SELECT STREAM id FROM traders WHERE id NOT IN (SELECT trader FROM orders)
SELECT STREAM id FROM orders WHERE px > (SELECT avg(px) FROM orders)
SELECT STREAM seen, count(*) FROM orders LEFT JOIN quotes ON seen = placed GROUP BY seen
