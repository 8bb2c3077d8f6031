// Streams' state, with rates worked out from their counts of rows.
import { useEffect, useState } from "react";
import { useTidewatch } from "tidewatch/react";

/** Lengths of time are in milliseconds. */
interface StreamRow {
  name: string;
  rows: string;
  bytes: string;
  late: string;
  watermark: string | null;
  latest: string | null;
  lag: number | null;
  lateness: number | null;
  retention: number | null;
}

export interface StreamState extends StreamRow {
  /** Rows a second in each of the last seconds, oldest first. */
  history: readonly number[];
  /** Over the last few of those. Undefined until there is one. */
  rate: number | undefined;
}

const milliseconds = (column: string): string => `extract(epoch FROM ${column})::float8 * 1000 AS ${column}`;
const STREAMS = `
  SELECT name, rows, bytes, late, watermark, latest, ${["lag", "lateness", "retention"].map(milliseconds).join(", ")}
  FROM tidewatch.streams`;

const PERIOD = 1000;
const KEPT = 60;
const AVERAGED = 5;

type States = ReadonlyMap<string, StreamState>;

function sample(row: StreamRow, before: StreamState | undefined, seconds: number): StreamState {
  if (!before) return { ...row, history: [], rate: undefined };
  // A stream that is dropped and made again counts from nothing.
  const history = [...before.history, Math.max(Number(row.rows) - Number(before.rows), 0) / seconds].slice(-KEPT);
  const recent = history.slice(-AVERAGED);
  return { ...row, history, rate: recent.reduce((sum, rate) => sum + rate) / recent.length };
}

/** By name. Undefined until they have come. */
export function useStreams(): States | undefined {
  const client = useTidewatch();
  const [states, setStates] = useState<States>();
  useEffect(() => {
    const query = client.live<StreamRow>(STREAMS);
    let arrived = 0;
    let last: { at: number; states: States } | undefined;
    const measure = (): void => {
      if (query.result.status !== "live") {
        last = undefined;
        return;
      }
      if (last && arrived <= last.at && performance.now() - last.at < PERIOD) return;
      // Counts come at a pace of their own, so a rate is over the time between their arrivals.
      const at = Math.max(arrived, performance.now() - PERIOD);
      const seconds = Math.max(at - (last?.at ?? 0), PERIOD / 2) / 1000;
      const sampled = query.result.rows.map((row) => sample(row, last?.states.get(row.name), seconds));
      last = { at, states: new Map(sampled.map((state) => [state.name, state])) };
      setStates(last.states);
    };
    query.onResult(() => {
      arrived = performance.now();
      if (!last) measure();
    });
    const timer = setInterval(measure, PERIOD);
    return () => {
      clearInterval(timer);
      query.close();
    };
  }, [client]);
  return states;
}
