-- Reads all that `past.sql` left, and takes it further. It starts at 2026-03-07 09:30.
SELECT schema, name, kind FROM tidewatch.objects WHERE schema IN ('public', 'desk') ORDER BY 1, 2;
SELECT * FROM desk.traders ORDER BY id;
SELECT * FROM orders ORDER BY id;
SELECT obj_description('orders'::regclass, 'pg_class');
SELECT * FROM types ORDER BY b;
SELECT * FROM typed ORDER BY b;
SELECT n, t FROM keyed WHERE (n, t, at, d, u) = (12.34, 'żółw', '2026-03-07 07:30Z', -0.5, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
SELECT * FROM totals ORDER BY trader;
SELECT * FROM trades;
SELECT count(*), sum(n), md5(string_agg(filler, '' ORDER BY n)) FROM bulk;
SELECT name, watermark, rows FROM tidewatch.streams WHERE name IN ('trades', 'payments', 'periods') ORDER BY name;
SELECT stream, event_time, data FROM tidewatch.late_rows;
SELECT source, record FROM tidewatch.rejected_rows;
SELECT * FROM dearest;
SELECT name, status, waiting, next_due FROM tidewatch.rules ORDER BY name;
SELECT type, status, due FROM tidewatch.deliveries ORDER BY 1, 2;
SELECT name, type FROM tidewatch.channels UNION ALL SELECT name, type FROM tidewatch.sources
  UNION ALL SELECT name, type FROM tidewatch.sinks ORDER BY 1;
SET ROLE ann;
SELECT id FROM orders ORDER BY id;
SELECT * FROM types;
RESET ROLE;

-- Constraints hold, and no number is given twice.
INSERT INTO desk.traders (name) VALUES ('ann');
INSERT INTO desk.traders (name) VALUES ('');
INSERT INTO orders (id, trader) VALUES (0, 'nobody');
INSERT INTO orders (id, trader, open) VALUES (0, 'bob', true);
INSERT INTO desk.traders (name) VALUES ('dan') RETURNING id > 3, shout, since;
SELECT nextval('tickets') > 500;
INSERT INTO types (i) VALUES (7);
SELECT count(*) FROM types;

-- Everything goes on.
ALTER CHANNEL log RESUME;
ALTER SOURCE lines_in RESUME;
SELECT 'awaited' FROM tidewatch.sources WHERE rows_read >= 3;
SELECT * FROM lines;
UPDATE divisors SET n = 2;
ALTER RULE stuck RETRY;
UPDATE orders SET qty = 5 WHERE id = 3;
ADVANCE CLOCK TO '2026-03-07 09:45Z';
INSERT INTO payments VALUES ('2026-03-07 09:41Z', 'ACME');
INSERT INTO trades VALUES ('2026-03-07 09:42Z', 'BOLT', 5.50), ('2026-03-07 09:42Z', 'CORK', 1.00);
SELECT * FROM latest ORDER BY symbol;
SELECT * FROM desk.acme;
SELECT * FROM dearest;
SELECT * FROM last_three ORDER BY price;
ADVANCE CLOCK TO '2026-03-07 10:30Z';
SELECT 'awaited' WHERE NOT EXISTS (SELECT FROM tidewatch.deliveries WHERE status = 'pending');
SELECT type, status, count(*), max(cardinality(notifications)) FROM tidewatch.deliveries GROUP BY 1, 2 ORDER BY 1, 2;
SELECT * FROM heard ORDER BY what, at;
ADVANCE CLOCK TO '2026-03-08 00:01Z';
ADVANCE STREAM trades TO now();
ADVANCE STREAM payments TO now();
FLUSH;
SELECT * FROM periods ORDER BY symbol;
SELECT * FROM hops ORDER BY window_end;
SELECT * FROM sessions ORDER BY symbol, window_start;
SELECT * FROM frames ORDER BY symbol, ROWTIME;
SELECT * FROM ranks ORDER BY price;
SELECT * FROM paid ORDER BY price, paid_at;
SELECT * FROM total_changes ORDER BY trader, qty, _op;
SELECT count(*), sum(count), md5(string_agg(max, '' ORDER BY lot)) FROM bulk_days;
SELECT * FROM dearest;
