// A result's values as text, exactly as the server gave them.

import type { KeyedRow, Value } from "tidewatch";

/** A row, by position: names may repeat. */
export type Values = readonly Value[];

/** What a grid or a chart needs of rows. A live result's have it. */
export interface RowSource {
  readonly length: number;
  keyed(start?: number, end?: number): KeyedRow<Values>[];
}

export function rowSource(rows: readonly Values[]): RowSource {
  return {
    length: rows.length,
    keyed: (start = 0, end) => rows.slice(start, end).map((row, at) => ({ key: start + at, row })),
  };
}

export type Kind = "number" | "time" | "boolean" | "text";

const KINDS: Record<string, Kind | undefined> = {
  int2: "number",
  int4: "number",
  int8: "number",
  float4: "number",
  float8: "number",
  numeric: "number",
  oid: "number",
  date: "time",
  timestamp: "time",
  timestamptz: "time",
  bool: "boolean",
};

export function kindOf(type: string): Kind {
  return KINDS[type] ?? "text";
}

/** The server names an array's type as `pg_type` does: `_int4`. */
export function typeLabel(type: string): string {
  return type.replace(/^_(.*)/, "$1[]");
}

/** The text of a value that is not NULL. */
export function valueText(value: Value, type: string): string {
  return typeof value === "string" && type !== "json" && type !== "jsonb" ? value : JSON.stringify(value);
}

/** More than fits on any screen; a cell need not lay out a megabyte. */
const LONGEST_SHOWN = 400;

/** A value on one line of a cell. */
export function cellText(value: Value, type: string): string {
  if (value === null) return "NULL";
  const text = valueText(value, type);
  if (type.startsWith("timestamp")) return text.replace("T", " ");
  return (text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}…` : text).replace(/\r\n|[\r\n]/g, "↵");
}
