// What has been defined, and what feeds what.
import {
  AppWindow,
  Bell,
  Box,
  Eye,
  FlipHorizontal2,
  Layers,
  LogIn,
  LogOut,
  type LucideIcon,
  Send,
  Table2,
  Waves,
  Zap,
} from "lucide-react";
import { useMemo } from "react";
import { queryHref } from "../../route";
import { quoteRelation } from "../../sql/quote";
import { firstError, useLiveRows } from "./queries";

export interface Item {
  id: string;
  /** With its schema, unless that is `public`. */
  name: string;
  schema: string;
  local_name: string;
  kind: string;
  /** Whether it is read with `SELECT STREAM`. */
  is_streaming: boolean;
}

export interface Dependency {
  upstream_id: string;
  downstream_id: string;
  kind: string;
}

export interface Inventory {
  items: readonly Item[];
  byId: ReadonlyMap<string, Item>;
  dependencies: readonly Dependency[];
}

export const SYSTEM_SCHEMA = "tidewatch";

/** In the order in which rows pass through them. */
const KINDS = new Map<string, { icon: LucideIcon; hasRows: boolean }>([
  ["source", { icon: LogIn, hasRows: false }],
  ["stream", { icon: Waves, hasRows: true }],
  ["table", { icon: Table2, hasRows: true }],
  ["window", { icon: AppWindow, hasRows: true }],
  ["mirror", { icon: FlipHorizontal2, hasRows: true }],
  ["view", { icon: Eye, hasRows: true }],
  ["materialized view", { icon: Layers, hasRows: true }],
  ["rule", { icon: Zap, hasRows: false }],
  ["notification", { icon: Bell, hasRows: true }],
  ["channel", { icon: Send, hasRows: false }],
  ["sink", { icon: LogOut, hasRows: false }],
]);

export function kindOf(kind: string): { icon: LucideIcon; hasRows: boolean } {
  return KINDS.get(kind) ?? { icon: Box, hasRows: false };
}

const ITEMS = String.raw`
  SELECT id, name, schema, local_name, kind,
         kind IN ('stream', 'notification') OR kind = 'view' AND definition ~* 'AS\s+SELECT\s+STREAM\s' AS is_streaming
  FROM tidewatch.objects
  ORDER BY schema = 'tidewatch', schema <> 'public', schema, array_position($1::text[], kind), local_name`;

export function useInventory(): { inventory: Inventory | undefined; error: unknown } {
  const items = useLiveRows<Item>(ITEMS, [[...KINDS.keys()]]);
  const dependencies = useLiveRows<Dependency>(
    "SELECT upstream_id, downstream_id, kind FROM tidewatch.dependencies ORDER BY 1, 2, 3",
  );
  const inventory = useMemo(() => {
    if (!items.rows || !dependencies.rows) return undefined;
    const byId = new Map(items.rows.map((item) => [item.id, item]));
    // The two lists are renewed one after the other.
    const known = dependencies.rows.filter((each) => byId.has(each.upstream_id) && byId.has(each.downstream_id));
    return { items: items.rows, byId, dependencies: known };
  }, [items.rows, dependencies.rows]);
  return { inventory, error: firstError(items, dependencies) };
}

/** Those that feed an item, or that it feeds, in any way or in one. */
export function neighbours(inventory: Inventory, item: Item, side: "upstream" | "downstream", kind?: string): Item[] {
  const [near, far] =
    side === "upstream" ? (["downstream_id", "upstream_id"] as const) : (["upstream_id", "downstream_id"] as const);
  const ways = inventory.dependencies.filter((each) => each[near] === item.id && (kind ?? each.kind) === each.kind);
  return [...new Set(ways.flatMap((each) => inventory.byId.get(each[far]) ?? []))];
}

/** An item in a route is its kind and its name, which outlast its id when it is replaced. */
export function itemPath({ kind, name }: Item): string[] {
  return [kind, name];
}

export function findItem({ items }: Inventory, [kind, name]: readonly string[]): Item | undefined {
  return items.find((item) => item.kind === kind && item.name === name);
}

export function sqlName({ schema, local_name }: Item): string {
  return quoteRelation({ schema, name: local_name });
}

export function liveHref(item: Item): string {
  return queryHref(`SELECT ${item.is_streaming ? "STREAM " : ""}* FROM ${sqlName(item)}`);
}

export interface ItemColumn {
  object_id: string;
  name: string;
  type: string;
  not_null: boolean;
  default_value: string | null;
  generated: boolean;
  in_key: boolean;
  is_schedule: boolean;
  referred_table: string | null;
  referred_column: string | null;
  comment: string | null;
}
