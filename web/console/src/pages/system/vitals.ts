// How each object is doing.
import { useMemo } from "react";
import { formatBytes, formatCount, formatNumber } from "../../format";
import type { Tone } from "../../ui";
import type { Item } from "./objects";
import { firstError, useLiveRows } from "./queries";
import { type StreamState, useStreams } from "./streams";

export interface RuleState {
  id: string;
  trigger: string;
  status: "active" | "failed" | "disabled";
  waiting: string;
  error: string | null;
  next_due: string | null;
}

/** A source or a sink. */
export interface LinkState {
  id: string;
  type: string;
  position: string | null;
  /** How much waits, in `unit`s. */
  lag: string | null;
  unit: string;
  error: string | null;
  /** Those that it has read or written. */
  rows: string;
}

/** How many listed messages of a notification, by a channel, are in some state. */
export interface Tally {
  type_id: string;
  channel: string | null;
  status: string;
  count: string;
}

export interface Problem {
  tone: Tone;
  label: string;
}

export interface Vitals {
  rows: number | undefined;
  stream: StreamState | undefined;
  rule: RuleState | undefined;
  link: LinkState | undefined;
  rejected: number;
  /** For a notification or a channel: how many messages have each status. */
  messages: ReadonlyMap<string, number>;
  /** The worst first. */
  problems: Problem[];
}

export interface Monitor {
  of: (item: Item) => Vitals;
  tallies: readonly Tally[];
}

/** A delivery's status, but `retrying` for a message that is pending after an attempt that failed. */
export const STATUS = "CASE WHEN status = 'pending' AND failures > 0 THEN 'retrying' ELSE status END";

const LINKS = `
  SELECT id, type, position, lag, CASE type WHEN 'kafka' THEN 'offset' ELSE 'byte' END AS unit, error, rows_read AS rows
  FROM tidewatch.sources
  UNION ALL
  SELECT id, type, unit || ' ' || position, lag, unit, error, rows_written
  FROM (SELECT *, CASE WHEN relation IN (SELECT name FROM tidewatch.streams) THEN 'row' ELSE 'commit' END AS unit
        FROM tidewatch.sinks) sinks`;
const TALLIES = `SELECT type_id, channel, ${STATUS} AS status, count(*) FROM tidewatch.deliveries GROUP BY 1, 2, 3`;

/** The statuses of messages that should have been sent and have not been. */
export const UNSENT = new Map<string, Tone>([
  ["failed", "danger"],
  ["retrying", "warning"],
  ["undeliverable", "warning"],
  ["expired", "warning"],
]);

export function countByStatus(tallies: readonly Pick<Tally, "status" | "count">[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { status, count } of tallies) counts.set(status, (counts.get(status) ?? 0) + Number(count));
  return counts;
}

function problems({ stream, rule, link, rejected, messages }: Omit<Vitals, "problems">): Problem[] {
  const found: Problem[] = [];
  const count = (tone: Tone, amount: number, word: string): void => {
    if (amount > 0) found.push({ tone, label: `${formatNumber(amount)} ${word}` });
  };
  if (link?.error) found.push({ tone: "danger", label: "failing" });
  if (rule?.status === "failed") found.push({ tone: "danger", label: `failed, ${formatNumber(rule.waiting)} waiting` });
  if (rule?.status === "disabled") found.push({ tone: "warning", label: "disabled" });
  for (const [status, tone] of UNSENT) count(tone, messages.get(status) ?? 0, status);
  count("warning", rejected, "rejected");
  count("warning", Number(stream?.late ?? 0), "late");
  return found;
}

export function formatBacklog({ lag, unit }: LinkState): string {
  if (lag === null) return "–";
  if (Number(lag) === 0) return "none";
  return unit === "byte" ? formatBytes(lag) : formatCount(lag, unit);
}

function useKeyed<R extends { id: string }>(sql: string): { map: ReadonlyMap<string, R> | undefined; error: unknown } {
  const { rows, error } = useLiveRows<R>(sql);
  return { map: useMemo(() => rows && new Map(rows.map((row) => [row.id, row])), [rows]), error };
}

export function useMonitor(): { monitor: Monitor | undefined; error: unknown } {
  const streams = useStreams();
  const counts = useKeyed<{ id: string; rows: string }>("SELECT id, rows FROM tidewatch.objects WHERE rows >= 0");
  const rules = useKeyed<RuleState>("SELECT id, trigger, status, waiting, error, next_due FROM tidewatch.rules");
  const links = useKeyed<LinkState>(LINKS);
  const rejections = useKeyed<{ id: string; count: string }>(
    "SELECT source AS id, count(*) FROM tidewatch.rejected_rows GROUP BY source",
  );
  const deliveries = useLiveRows<Tally>(TALLIES);
  const error = firstError(counts, rules, links, rejections, deliveries);
  if (!streams || !counts.map || !rules.map || !links.map) return { monitor: undefined, error };

  const tallies = deliveries.rows ?? [];
  const of = ({ id, name, kind }: Item): Vitals => {
    // Rules and channels have names of their own, which a stream may have too.
    const isRelation = kind !== "rule" && kind !== "channel";
    const rows = counts.map?.get(id)?.rows;
    const vitals = {
      rows: rows === undefined ? undefined : Number(rows),
      stream: isRelation ? streams.get(name) : undefined,
      rule: rules.map?.get(id),
      link: links.map?.get(id),
      rejected: isRelation ? Number(rejections.map?.get(name)?.count ?? 0) : 0,
      messages: countByStatus(tallies.filter((it) => (kind === "channel" ? it.channel === name : it.type_id === id))),
    };
    return { ...vitals, problems: problems(vitals) };
  };
  return { monitor: { of, tallies }, error };
}
