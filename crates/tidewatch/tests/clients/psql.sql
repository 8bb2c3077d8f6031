\d
\d orders
\d+ orders
\d traders
\d sales.*
\d+ large_orders
\d+ volumes
\d orders_by_symbol
\d traders_id_seq
\d orders_id_seq
\dt
\dt sales.*
\dv
\dm
\di
\ds
\dn s*
\dn+ sales
\df
\df+ notional
\sf notional
\sf desks
\sv large_orders
\dp
\dT
\l tidewatch
\copy traders (name, desk, tags) FROM stdin WITH (FORMAT csv, HEADER)
name,desk,tags
cy,"rates, short","{a,b}"
di,,
\.
\copy (SELECT * FROM traders ORDER BY id) TO stdout WITH (FORMAT csv, HEADER)
\copy orders TO stdout
SELECT id, price FROM orders \gdesc
SET search_path = sales;
\d
\d visits
