// A result's rows as figures, by series and then by time or category.
import type { Column, Value } from "tidewatch";
import { cellText, type RowSource } from "../grid/values";
import { type ChartSpec, MAX_SERIES } from "./spec";

/** Seconds since 1970 for a line, and a category's text for a bar. */
export type X = number | string;

export interface Figures {
  /** In the order in which the rows have them. */
  xs: Set<X>;
  series: Map<string, Map<X, number>>;
  /** Whether any figure stands for several rows. */
  isCombined: boolean;
}

const COMBINE = {
  sum: (held: number, next: number) => held + next,
  avg: (held: number, next: number, count: number) => held + (next - held) / count,
  min: (held: number, next: number) => Math.min(held, next),
  max: (held: number, next: number) => Math.max(held, next),
};

/** A time with no zone is drawn as if in UTC, as the axis is, so that it reads as it does in the grid. */
function seconds(value: Value, type: string): number {
  return typeof value === "string" ? Date.parse(type === "timestamp" ? `${value}Z` : value) / 1000 : NaN;
}

function entry<K, V>(map: Map<K, Map<X, V>>, key: K): Map<X, V> {
  const found = map.get(key) ?? new Map<X, V>();
  map.set(key, found);
  return found;
}

/** Rows whose value or time is NULL or not finite are left out. */
export function tabulate(columns: readonly Column[], rows: RowSource, spec: ChartSpec): Figures {
  const type = (at: number): string => columns[at]?.type ?? "";
  const combine = COMBINE[spec.value === undefined ? "sum" : spec.combine];
  const readX = spec.kind === "line" ? seconds : cellText;
  const figures: Figures = { xs: new Set(), series: new Map(), isCombined: false };
  const counts = new Map<string, Map<X, number>>();

  for (const { row } of rows.keyed()) {
    const value = spec.value === undefined ? 1 : Number(row[spec.value] ?? NaN);
    const x = spec.x === undefined ? 0 : readX(row[spec.x] ?? null, type(spec.x));
    if (!Number.isFinite(value) || Number.isNaN(x)) continue;
    const name = spec.series === undefined ? "" : cellText(row[spec.series] ?? null, type(spec.series));
    const points = entry(figures.series, name);
    const held = points.get(x);
    if (held === undefined) {
      figures.xs.add(x);
      points.set(x, value);
      continue;
    }
    const tally = entry(counts, name);
    const count = (tally.get(x) ?? 1) + 1;
    tally.set(x, count);
    points.set(x, combine(held, value, count));
    figures.isCombined = true;
  }
  return figures;
}

/** The series that weigh most, in order of name, so that each keeps its colour. */
export function largestSeries({ series }: Figures, limit = MAX_SERIES): string[] {
  const weighed = Array.from(series, ([name, points]) => {
    let weight = 0;
    for (const value of points.values()) weight += Math.abs(value);
    return { name, weight };
  });
  const largest = weighed.sort((a, b) => b.weight - a.weight).slice(0, limit);
  return largest.map(({ name }) => name).sort();
}

const precise = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function formatFigure(value: number): string {
  return (Math.abs(value) < 1 ? small : precise).format(value);
}

export function seriesColour(at: number): string {
  return `var(--series-${at + 1})`;
}
