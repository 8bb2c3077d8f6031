// Two ways to keep an answer current. A live query suits a small result or a count. The latest few of many rows are
// asked for again and again instead, since to follow them the server would have to hold all the others too.
import { useCallback, useEffect, useMemo, useState } from "react";
import type { Parameter } from "tidewatch";
import { useLiveQuery, useTidewatch } from "tidewatch/react";

export interface Answer<R> {
  /** Undefined until the first have come. */
  rows: readonly R[] | undefined;
  error: unknown;
}

export function useLiveRows<R>(sql: string | null, params: readonly Parameter[] = []): Answer<R> {
  const { status, rows, error } = useLiveQuery<R>(sql, params);
  const isLoaded = status !== "loading" && status !== "failed";
  return useMemo(() => ({ rows: isLoaded ? rows.slice() : undefined, error }), [isLoaded, rows, error]);
}

const PAUSE = 1000;
/** A slow query is asked less often, so that it takes at most one part in this many of the time. */
const REST = 10;

export interface Polled<R> extends Answer<R> {
  /** The answer that it last had, which may be to an earlier question. */
  lastRows: readonly R[] | undefined;
  refresh: () => void;
}

export function usePolledRows<R>(sql: string | null, params: readonly Parameter[] = []): Polled<R> {
  const client = useTidewatch();
  const question = JSON.stringify([sql, params]);
  const [last, setLast] = useState<Answer<R> & { question: string }>();
  const [edition, setEdition] = useState(0);
  const refresh = useCallback(() => setEdition((earlier) => earlier + 1), []);

  useEffect(() => {
    const [sql, params] = JSON.parse(question) as [string | null, Parameter[]];
    if (sql === null) return;
    const abort = new AbortController();
    let timer: number | undefined;
    const ask = async (): Promise<void> => {
      const began = performance.now();
      const answer = await client.query<R>(sql, params, { signal: abort.signal }).then(
        ({ rows }) => ({ rows, error: undefined }),
        (error: unknown) => ({ rows: undefined, error }),
      );
      if (abort.signal.aborted) return;
      setLast({ question, ...answer });
      askAfter(Math.max(PAUSE, (performance.now() - began) * (REST - 1)));
    };
    const askAfter = (pause: number): void => {
      timer = window.setTimeout(() => (document.hidden ? askAfter(PAUSE) : void ask()), pause);
    };
    void ask();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [client, question, edition]);

  const current = last?.question === question ? last : undefined;
  return { rows: current?.rows, error: current?.error, lastRows: last?.rows, refresh };
}

/** The server's time, which is not the browser's when its clock has been stopped. */
export function useServerNow(): number | undefined {
  const now = usePolledRows<{ now: string }>("SELECT now()").rows?.[0]?.now;
  return now === undefined ? undefined : Date.parse(now);
}

export function firstError(...answers: readonly { error: unknown }[]): unknown {
  return answers.find(({ error }) => error !== undefined)?.error;
}
