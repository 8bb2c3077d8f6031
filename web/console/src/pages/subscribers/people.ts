// Subscribers, their devices, and the application's tables that hold their subscriptions.
import { useMemo } from "react";
import { type Inventory, type Item, type ItemColumn, SYSTEM_SCHEMA } from "../system/objects";
import { type Answer, type Polled, useLiveRows, usePolledRows } from "../system/queries";

export interface Subscriber {
  id: string;
  locale: string;
  time_zone: string;
  enabled: boolean;
}

export interface Device {
  name: string;
  channel: string;
  address: string;
  enabled: boolean;
  has_channel: boolean;
}

export function useSubscriber(id: string | undefined): Answer<Subscriber> {
  return useLiveRows(id === undefined ? null : "SELECT * FROM tidewatch.subscribers WHERE id = $1", [id ?? null]);
}

/** A channel's bare name is looked for in the notification's schema too, so it may be in any. */
const DEVICES = `
  SELECT name, channel, address, enabled,
         EXISTS (SELECT FROM tidewatch.objects o
                 WHERE o.kind = 'channel' AND d.channel IN (o.local_name, o.schema || '.' || o.local_name)) AS has_channel
  FROM tidewatch.devices d WHERE subscriber = $1 ORDER BY name`;

export function useDevices(subscriber: string | undefined): Answer<Device> {
  return useLiveRows(subscriber === undefined ? null : DEVICES, [subscriber ?? null]);
}

/** Those whose id, or an address of whose devices, has this text in it. One that is exactly it comes first. */
export function useSubscriberSearch(text: string | undefined, limit: number): Polled<Subscriber> {
  const matching = `
    WHERE strpos(lower(id), lower($1)) > 0
       OR id IN (SELECT subscriber FROM tidewatch.devices WHERE strpos(lower(address), lower($1)) > 0)
    ORDER BY id <> $1, id`;
  const sql = `SELECT * FROM tidewatch.subscribers ${text ? matching : "ORDER BY id"} LIMIT ${limit}`;
  return usePolledRows(text === undefined ? null : sql, text ? [text] : []);
}

export interface SubscriptionTable {
  table: Item;
  /** The column that names the subscriber. */
  owner: ItemColumn;
  /** All the others. */
  columns: ItemColumn[];
}

const OWNERS = `referred_table = 'tidewatch.subscribers'
  OR lower(name) IN ('subscriber', 'subscriber_id', 'subscriberid') AND (type = 'text' OR type LIKE 'character varying%')`;
const COLUMNS = `
  SELECT *, coalesce(${OWNERS}, false) AS is_owner FROM tidewatch.columns
  WHERE object_id IN (SELECT object_id FROM tidewatch.columns WHERE ${OWNERS})
  ORDER BY object_id, position`;

/** The tables that refer to `tidewatch.subscribers`, or have a column that is named for one. */
export function useSubscriptionTables(inventory: Inventory): {
  tables: SubscriptionTable[] | undefined;
  error: unknown;
} {
  const { rows, error } = useLiveRows<ItemColumn & { is_owner: boolean }>(COLUMNS);
  const tables = useMemo(() => {
    if (!rows) return undefined;
    return [...new Set(rows.map(({ object_id }) => object_id))].flatMap((id) => {
      const [table, all] = [inventory.byId.get(id), rows.filter(({ object_id }) => object_id === id)];
      const owner = all.find(({ is_owner }) => is_owner);
      if (!owner || table?.kind !== "table" || table.schema === SYSTEM_SCHEMA) return [];
      return { table, owner, columns: all.filter((column) => column !== owner) };
    });
  }, [inventory, rows]);
  return { tables, error };
}
