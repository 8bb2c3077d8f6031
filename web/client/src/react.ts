import { createContext, createElement, useContext, useEffect, useMemo, useRef, useSyncExternalStore } from "react";
import type { ReactElement, ReactNode } from "react";

import type { Tidewatch } from "./client.js";
import type { ConnectionState } from "./connection.js";
import { framedStore } from "./frames.js";
import type { Change } from "./replica.js";
import type { Row, RowOptions } from "./shape.js";
import { LOADING, type LiveResult, type StreamOptions } from "./subscription.js";
import { encode, type Parameter } from "./values.js";

export interface ChangeOptions<R> {
  /** Hears of each row that changes after the first result, ahead of the render that shows it. */
  readonly onChange?: ((change: Change<R>) => void) | undefined;
}

const Context = createContext<Tidewatch | undefined>(undefined);

/** Gives a client to the hooks below it. Closing the client is up to you. */
export function TidewatchProvider({ client, children }: { client: Tidewatch; children?: ReactNode }): ReactElement {
  return createElement(Context.Provider, { value: client }, children);
}

export function useTidewatch(): Tidewatch {
  const client = useContext(Context);
  if (!client) throw new Error("Tidewatch's hooks need a TidewatchProvider above them");
  return client;
}

export function useConnection(): ConnectionState {
  const client = useTidewatch();
  const store = useMemo(
    () =>
      framedStore(client.connection, (changed) => ({
        read: () => client.connection,
        close: client.onConnection(changed),
      })),
    [client],
  );
  return useSyncExternalStore(store.subscribe, store.get, store.get);
}

/**
 * A query's live result, renewed at most once a frame. Parameters are compared by value. While `sql` is null nothing
 * is asked, and the result stays `loading`.
 */
export function useLiveQuery<R = Row>(
  sql: string | null,
  params: readonly Parameter[] = [],
  { onChange, rowMode }: RowOptions & ChangeOptions<R> = {},
): LiveResult<R> {
  return useSubscription("live", sql, params, { rowMode }, onChange);
}

/** As `useLiveQuery`, for the latest rows of a `SELECT STREAM` query. */
export function useStream<R = Row>(
  sql: string | null,
  params: readonly Parameter[] = [],
  { onChange, rowMode, keep, since }: StreamOptions & ChangeOptions<R> = {},
): LiveResult<R> {
  return useSubscription("stream", sql, params, { rowMode, keep, since }, onChange);
}

function useSubscription<R>(
  kind: "live" | "stream",
  sql: string | null,
  params: readonly Parameter[],
  { rowMode, keep, since }: StreamOptions,
  onChange: ChangeOptions<R>["onChange"],
): LiveResult<R> {
  const client = useTidewatch();
  const listener = useRef(onChange);
  useEffect(() => {
    listener.current = onChange;
  });
  const encoded = encode({ params, since });
  const store = useMemo(
    () =>
      // eslint-disable-next-line react-hooks/refs -- the ref is read when a row changes, not while rendering
      framedStore<LiveResult<R>>(LOADING, (changed) => {
        if (sql === null) return { read: () => LOADING, close: () => undefined };
        const values = JSON.parse(encoded) as { params: Parameter[]; since?: string };
        const query = client[kind]<R>(sql, values.params, { rowMode, keep, since: values.since });
        query.onResult(changed);
        query.onChange((change) => listener.current?.(change));
        return { read: () => query.result, close: () => query.close() };
      }),
    [client, kind, sql, encoded, rowMode, keep],
  );
  return useSyncExternalStore(store.subscribe, store.get, store.get);
}
