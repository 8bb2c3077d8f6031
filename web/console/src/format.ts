// Numbers and times as people read them. A result's own values are not formatted: see grid/values.ts.
import { useEffect, useState } from "react";

/** `bigint` and `numeric` arrive as strings. */
type Figure = number | string | bigint;
type Moment = string | number | Date;

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** 12,345 */
export function formatNumber(value: Figure): string {
  return whole.format(Number(value));
}

/** 12.3K */
export function formatCompact(value: Figure): string {
  return compact.format(Number(value));
}

/** 1 row, 2 rows */
export function formatCount(value: Figure, noun: string, plural = `${noun}s`): string {
  return `${formatNumber(value)} ${Number(value) === 1 ? noun : plural}`;
}

/** 0.4/s, 12.3K/s */
export function formatRate(perSecond: number): string {
  return `${perSecond < 10 ? tenths.format(perSecond) : compact.format(Math.round(perSecond))}/s`;
}

/** 1.5 MB */
export function formatBytes(value: Figure): string {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const bytes = Number(value);
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${tenths.format(bytes / 1000 ** power)} ${units[power] ?? ""}`;
}

const SPANS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
] as const;

/** 40 ms, 2.5 s, 12 min */
export function formatDuration(milliseconds: number): string {
  const [unit, length] = SPANS.find(([, span]) => Math.abs(milliseconds) >= span) ?? ["ms", 1];
  const count = milliseconds / length;
  return `${tenths.format(Math.abs(count) < 10 ? count : Math.round(count))} ${unit}`;
}

/** just now, 5 min ago, in 2 h */
export function formatAgo(moment: Moment, now: number = Date.now()): string {
  const elapsed = now - new Date(moment).getTime();
  if (Number.isNaN(elapsed)) return String(moment);
  if (Math.abs(elapsed) < 2000) return "just now";
  const span = formatDuration(Math.round(Math.abs(elapsed) / 1000) * 1000);
  return elapsed > 0 ? `${span} ago` : `in ${span}`;
}

// Swedish writes times in the order of ISO 8601.
const local = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" });

/** 2026-03-07 08:00:20, in the browser's time zone. `infinity` stays as it is. */
export function formatTime(moment: Moment): string {
  const date = new Date(moment);
  return Number.isNaN(date.getTime()) ? String(moment) : local.format(date);
}

/** The time, renewed so often. */
export function useNow(everyMilliseconds = 1000): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => {
      setNow(Date.now());
    }, everyMilliseconds);
    return () => {
      clearInterval(timer);
    };
  }, [everyMilliseconds]);
  return now;
}
