import { useState } from "react";
import type { LiveResult, Parameter } from "tidewatch";
import { useLiveQuery, useStream } from "tidewatch/react";
import { Activity } from "./activity";
import { usePaced } from "./usePaced";
import type { Values } from "./values";

/** How many of a stream's latest rows are kept. */
export const STREAM_ROWS = 10_000;

/** Nobody reads a figure that changes faster, and the frames between are left to scrolling and typing. */
const RENEW_EVERY_MS = 80;

export interface Followed {
  sql: string;
  params?: readonly Parameter[];
  /** Whether it is a `SELECT STREAM`. */
  isStream?: boolean;
}

/** Follows a query for a grid. */
export function useResult({ sql, params, isStream = false }: Followed): [LiveResult<Values>, Activity] {
  const [activity] = useState(() => new Activity());
  const options = { rowMode: "array", onChange: activity.record } as const;
  const table = useLiveQuery<Values>(isStream ? null : sql, params, options);
  const stream = useStream<Values>(isStream ? sql : null, params, { ...options, keep: STREAM_ROWS });
  return [usePaced(isStream ? stream : table, RENEW_EVERY_MS), activity];
}
