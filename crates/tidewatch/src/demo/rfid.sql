CREATE STREAM readings (at timestamptz DEFAULT now(), tag text NOT NULL, reader text NOT NULL)
  WITH (rowtime = 'at', lateness = '5 seconds', retention = '1 minute');

-- The master: where each tag was last seen. It outlasts the readings.
CREATE WINDOW tags AS SELECT tag, reader, ROWTIME AS seen FROM readings KEEP LAST PER tag;

-- The loading dock has a schema of its own, with a mirror of its part of the master.
CREATE SCHEMA dock;
CREATE WINDOW dock.tags AS SELECT * FROM public.tags WHERE reader = 'dock';
CREATE VIEW dock.silent AS SELECT tag, seen FROM dock.tags WHERE seen < now() - interval '10 seconds';
