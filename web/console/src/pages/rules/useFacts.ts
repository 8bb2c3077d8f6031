// Gathers what the chain is judged by.
import type { Parameter } from "tidewatch";
import { quoteName } from "../../sql/quote";
import { useDevices, useSubscriber, useSubscriptionTables } from "../subscribers/people";
import { type Inventory, type Item, neighbours, sqlName } from "../system/objects";
import { firstError, useLiveRows, usePolledRows, useServerNow } from "../system/queries";
import { countByStatus, type Monitor, STATUS, type Tally } from "../system/vitals";
import type { Facts, RuleFacts } from "./chain";
import { type Delivery, DELIVERY_COLUMNS, worstOfLatest } from "./deliveries";

export interface Run {
  run: string;
  at: string;
  rows_in: string;
  rows_out: string;
  error: string | null;
  milliseconds: number;
}

export const RUNS = `
  SELECT run, at, rows_in, rows_out, error, extract(epoch FROM duration)::float8 * 1000 AS milliseconds
  FROM tidewatch.rule_runs WHERE rule_id = $1`;

/** The deliveries of some notifications, to anyone or to one subscriber. */
export interface Scope {
  condition: string;
  params: Parameter[];
}

export function scopeOf(notifications: readonly Item[], subscriber: string | undefined): Scope {
  const [condition, ids] = ["type_id = ANY ($1::bigint[])", notifications.map(({ id }) => id)];
  return subscriber === undefined
    ? { condition, params: [ids] }
    : { condition: `${condition} AND subscriber = $2`, params: [ids, subscriber] };
}

function ruleFacts(inventory: Inventory, monitor: Monitor, item: Item, last: Run | undefined): RuleFacts {
  const watched = (item: Item): RuleFacts["sources"][number] => ({ item, vitals: monitor.of(item) });
  const [trigger] = neighbours(inventory, item, "upstream", "trigger");
  const above = new Set(trigger && [trigger]);
  for (const each of above) {
    if (each.kind !== "rule") neighbours(inventory, each, "upstream").forEach((input) => above.add(input));
  }
  return {
    ...watched(item),
    trigger: trigger && watched(trigger),
    sources: [...above].filter(({ kind }) => kind === "source").map(watched),
    runs: Number(last?.run ?? 0),
    lastRun: last?.at,
    targets: neighbours(inventory, item, "downstream"),
  };
}

/** `item` is a rule or a notification. */
export function useFacts(
  inventory: Inventory,
  monitor: Monitor,
  item: Item,
  id: string | undefined,
): { facts: Facts | undefined; error: unknown } {
  const isRule = item.kind === "rule";
  const notifications = isRule
    ? neighbours(inventory, item, "downstream").filter(({ kind }) => kind === "notification")
    : [item];
  const forPerson = id === undefined ? [] : [id];
  const { condition, params } = scopeOf(notifications, id);

  const now = useServerNow();
  const runs = usePolledRows<Run>(isRule ? `${RUNS} ORDER BY run DESC LIMIT 1` : null, [item.id]);
  const rows = notifications.map(
    (each) => `SELECT ROWTIME AS at FROM ${sqlName(each)}${id === undefined ? "" : " WHERE subscriber = $1"}`,
  );
  const made = usePolledRows<{ count: string; max: string | null }>(
    rows.length === 0 ? null : `SELECT count(*), max(at) FROM (${rows.join(" UNION ALL ")}) made`,
    forPerson,
  );
  const tallies = useLiveRows<Tally>(
    `SELECT ${STATUS} AS status, count(*) FROM tidewatch.deliveries WHERE ${condition} GROUP BY 1`,
    params,
  );
  const latest = usePolledRows<Delivery>(
    `SELECT ${DELIVERY_COLUMNS} FROM tidewatch.deliveries WHERE ${condition} ORDER BY id DESC LIMIT 20`,
    params,
  );

  const [subscriber, devices, all] = [useSubscriber(id), useDevices(id), useSubscriptionTables(inventory)];
  const read = neighbours(inventory, item, "upstream");
  const tables = all.tables?.filter(({ table }) => read.includes(table)) ?? [];
  const counts = tables.map(
    ({ table, owner }) => `(SELECT count(*) FROM ${sqlName(table)} WHERE ${quoteName(owner.name)} = $1)`,
  );
  const countsAsked = id !== undefined && counts.length > 0;
  const subscriptions = useLiveRows<{ count: string }>(
    countsAsked ? `SELECT ${counts.join(" + ")} AS count` : null,
    forPerson,
  );

  const error = firstError(runs, made, tallies, latest, subscriber, devices, all, subscriptions);
  const awaited = [
    tallies,
    latest,
    isRule && runs,
    rows.length > 0 && made,
    countsAsked && subscriptions,
    ...(id === undefined ? [] : [subscriber, devices]),
  ];
  if (now === undefined || !all.tables || awaited.some((answer) => answer && !answer.rows))
    return { facts: undefined, error };
  const facts = {
    now,
    rule: isRule ? ruleFacts(inventory, monitor, item, runs.rows?.[0]) : undefined,
    person:
      id === undefined
        ? undefined
        : {
            id,
            subscriber: subscriber.rows?.[0],
            devices: devices.rows ?? [],
            tables: tables.map(({ table }) => table),
            subscriptions: Number(subscriptions.rows?.[0]?.count ?? 0),
          },
    notifications,
    made: Number(made.rows?.[0]?.count ?? 0),
    lastMade: made.rows?.[0]?.max ?? null,
    messages: countByStatus(tallies.rows ?? []),
    latest: worstOfLatest(latest.rows ?? []),
  };
  return { facts, error };
}
