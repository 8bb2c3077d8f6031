WITH RECURSIVE publication AS (
  SELECT xmin::text AS version, * FROM pg_publication WHERE pubname = $1
), published AS (
  SELECT c.oid, c.relnamespace, c.relkind, c.relreplident, c.relfilenode, t.*
  FROM pg_publication_tables t
  JOIN pg_namespace n ON n.nspname = t.schemaname
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
  WHERE t.pubname = $1
), family (root, member) AS (
  SELECT oid, oid FROM published
  UNION ALL
  SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = member JOIN pg_class ON oid = inhrelid AND relispartition
), storage AS (
  SELECT root, array_agg(oid::int8 ORDER BY oid) AS members,
    string_agg(oid || ':' || relfilenode, ' ' ORDER BY oid) FILTER (WHERE oid <> root) AS partitions,
    sum(greatest(reltuples, 0)) FILTER (WHERE relkind = 'r')::int8 AS rows, sum(greatest(relpages, 1)) * 8192 AS bytes
  FROM family JOIN pg_class ON oid = member GROUP BY root
), memberships AS (
  -- What puts a table in the publication, by name or by schema.
  SELECT t.oid, string_agg(entry::text, ' ' ORDER BY entry) AS entries
  FROM published t
  CROSS JOIN unnest(ARRAY[t.oid, t.relnamespace] || array(SELECT relid::oid FROM pg_partition_ancestors(t.oid))) AS holder
  JOIN (
    SELECT oid, prpubid, prrelid FROM pg_publication_rel UNION ALL SELECT oid, pnpubid, pnnspid FROM pg_publication_namespace
  ) e (entry, publication, named) ON named = holder AND publication = (SELECT oid FROM publication)
  GROUP BY t.oid
), attributes AS (
  -- Before version 18, a generated column is listed but never sent.
  SELECT a.xmin::text AS version, attrelid, attnum, attname, atttypid, atttypmod
  FROM published t JOIN pg_attribute a ON attrelid = t.oid AND attname = ANY (attnames) AND NOT attisdropped
  WHERE attgenerated = '' OR current_setting('server_version_num')::int >= 180000
), unwrapped (type, depth, base, modifier, is_array) AS (
  -- Through domains, and through an array to its elements.
  SELECT DISTINCT atttypid, 0, atttypid, -1, false FROM attributes
  UNION ALL
  SELECT type, depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod),
    is_array OR typtype <> 'd'
  FROM unwrapped JOIN pg_type ON oid = base
  WHERE typtype = 'd' OR NOT is_array AND typoutput = 'array_out'::regproc AND typdelim = ','
), bases AS (
  SELECT DISTINCT ON (type) *,
    (SELECT string_agg(enumlabel, ' ' ORDER BY oid) FROM pg_enum WHERE enumtypid = base) AS labels
  FROM unwrapped ORDER BY type, depth DESC
), columns AS (
  SELECT attrelid, string_agg(version, ' ' ORDER BY attnum) AS versions,
    json_agg(json_build_object(
      'name', attname, 'number', attnum, 'ty', atttypid::int8, 'modifier', atttypmod,
      'base', base::int8, 'base_modifier', greatest(modifier, atttypmod), 'is_array', is_array, 'labels', labels
    ) ORDER BY attnum) AS list
  FROM attributes JOIN bases ON type = atttypid GROUP BY attrelid
), keys AS (
  SELECT t.oid, indisprimary, indisreplident OR indisprimary AND relreplident = 'd' AS is_identity,
    array_agg(attname ORDER BY place) AS names, bool_and(attname IS NOT NULL) AS is_published
  FROM published t
  JOIN pg_index ON indrelid = t.oid AND indimmediate AND (indisprimary OR indisreplident)
  CROSS JOIN unnest(indkey) WITH ORDINALITY AS key (number, place)
  LEFT JOIN attributes ON attrelid = t.oid AND attnum = number
  WHERE place <= indnkeyatts
  GROUP BY t.oid, indexrelid, 2, 3
), best_keys AS (
  SELECT DISTINCT ON (oid) oid, names FROM keys WHERE is_published ORDER BY oid, indisprimary DESC
)
SELECT json_build_object(
  'publication', oid::int8,
  'has_all_changes', pubinsert AND pubupdate AND pubdelete AND pubtruncate,
  'end', (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0')::int8,
  'tables', array(
    SELECT json_build_object(
      'oid', t.oid::int8,
      'origin', json_build_object('schema', schemaname, 'name', tablename),
      'is_partitioned', relkind = 'p',
      'filter', rowfilter,
      'columns', coalesce(list, '[]'),
      'key', coalesce(names, '{}'),
      'hides_identity', t.oid IN (SELECT oid FROM keys WHERE is_identity AND NOT is_published),
      'lineage', concat_ws(';', p.version, partitions, entries),
      'file', relfilenode::int8,
      'versions', coalesce(versions, ''),
      'members', members,
      'rows', coalesce(rows, 0),
      'bytes', bytes
    )
    FROM published t JOIN storage ON root = t.oid LEFT JOIN columns ON attrelid = t.oid
    LEFT JOIN best_keys k ON k.oid = t.oid LEFT JOIN memberships m ON m.oid = t.oid
    ORDER BY schemaname, tablename
  )
)
FROM publication p
