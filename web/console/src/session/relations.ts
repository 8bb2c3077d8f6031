import { useCallback, useEffect, useState } from "react";
import type { Column, Tidewatch } from "tidewatch";
import { useConnection, useTidewatch } from "tidewatch/react";
import { quoteRelation } from "../sql/quote";

export interface Relation {
  schema: string;
  name: string;
  /** Such as `table`, `view` or `stream`. */
  kind: string;
  columns: Column[];
}

const RELATIONS = `
  SELECT n.nspname AS schema, c.relname AS name,
         CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'table' END AS kind,
         json_agg(json_build_object('name', a.attname, 'type', t.typname) ORDER BY a.attnum) AS columns
  FROM pg_class c
  JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_attribute a ON a.attrelid = c.oid
  JOIN pg_type t ON t.oid = a.atttypid
  WHERE c.relkind IN ('r', 'v', 'm') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
  GROUP BY n.nspname, c.relname, c.relkind
  ORDER BY n.nspname = 'tidewatch', n.nspname <> 'public', 1, 2`;

/** `pg_catalog` calls a stream or a window a table. This knows better, but only an administrator may read it. */
const KINDS = `
  SELECT schema, local_name AS name, kind FROM tidewatch.objects WHERE kind IN ('stream', 'window', 'notification')`;

async function readRelations(client: Tidewatch, signal: AbortSignal): Promise<Relation[]> {
  const { rows } = await client.query<Relation>(RELATIONS, [], { signal });
  if (!rows.some(({ schema, name }) => schema === "tidewatch" && name === "objects")) return rows;
  const objects = await client.query<Omit<Relation, "columns">>(KINDS, [], { signal });
  const kinds = new Map(objects.rows.map((object) => [quoteRelation(object), object.kind]));
  return rows.map((relation) => ({ ...relation, kind: kinds.get(quoteRelation(relation)) ?? relation.kind }));
}

interface Relations {
  /** Undefined until they have been read. */
  relations?: readonly Relation[];
  error?: unknown;
}

/** The relations that the role may read. `pg_catalog` cannot be followed, so it is read again on `refresh`. */
export function useRelations(): Relations & { refresh: () => void } {
  const client = useTidewatch();
  const isConnected = useConnection().status === "connected";
  const [state, setState] = useState<Relations>({});
  const [edition, setEdition] = useState(0);
  const refresh = useCallback(() => setEdition((last) => last + 1), []);

  useEffect(() => {
    if (!isConnected) return;
    const abort = new AbortController();
    readRelations(client, abort.signal).then(
      (relations) => setState({ relations }),
      (error: unknown) => {
        if (!abort.signal.aborted) setState((last) => ({ ...last, error }));
      },
    );
    addEventListener("focus", refresh, { signal: abort.signal });
    return () => abort.abort();
  }, [client, isConnected, edition, refresh]);

  return { ...state, refresh };
}
