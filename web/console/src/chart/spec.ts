import type { Column } from "tidewatch";
import { kindOf, type RowSource } from "../grid/values";

export const COMBINATIONS = { sum: "sum", avg: "average", min: "least", max: "greatest" } as const;

/** What to draw. The numbers are columns' positions. */
export interface ChartSpec {
  kind: "line" | "bar";
  /** A bar's category, or a line's time. With none, a line records the values as they change. */
  x: number | undefined;
  /** With none, rows are counted. */
  value: number | undefined;
  series: number | undefined;
  /** What to make of several rows at one point. */
  combine: keyof typeof COMBINATIONS;
}

export const MAX_SERIES = 8;
const SAMPLE_ROWS = 500;

export function columnsOfKind(columns: readonly Column[], ...kinds: string[]): number[] {
  return columns.flatMap(({ type }, at) => (kinds.includes(kindOf(type)) ? at : []));
}

/** The chart that a result most likely wants, judged by its types and its first rows. */
export function suggest(columns: readonly Column[], rows: RowSource, wanted?: ChartSpec["kind"]): ChartSpec {
  const sample = rows.keyed(0, SAMPLE_ROWS);
  const distinct = (at: number): number => new Set(sample.map(({ row }) => row[at])).size;
  const numbers = columnsOfKind(columns, "number");
  // Aggregates tend to come last, and an id or a status is a name, though it is a number.
  const value = numbers.findLast((at) => !/(^|_)(id|status|code)$/.test(columns[at]?.name ?? ""));
  const labels = [...columnsOfKind(columns, "text", "boolean"), ...numbers].filter((at) => at !== value);
  const [label] = labels;
  const [time] = columnsOfKind(columns, "time");

  // With a row for each label, as in a table of latest prices, the times are no history.
  const isHistory = time !== undefined && (label === undefined || sample.length < 2 || distinct(label) < sample.length);
  const isSeriesOfNumbers = time !== undefined && label !== undefined && numbers.includes(label);
  const kind = wanted ?? (isHistory || isSeriesOfNumbers || label === undefined ? "line" : "bar");
  if (kind === "bar") return { kind, x: label ?? time ?? 0, value, series: undefined, combine: "sum" };

  const texts = labels.filter((at) => !numbers.includes(at));
  const series = texts.find((at) => distinct(at) <= MAX_SERIES) ?? texts[0];
  return { kind, x: isHistory || isSeriesOfNumbers ? time : undefined, value, series, combine: "avg" };
}
