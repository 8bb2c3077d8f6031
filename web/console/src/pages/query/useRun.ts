// The statement that the query page last ran, and how.
import { useEffect, useState } from "react";
import { type QueryResult, TidewatchError } from "tidewatch";
import { useTidewatch } from "tidewatch/react";
import type { Excerpt } from "../../editor/Editor";
import type { Values } from "../../grid/values";
import { classify, type SqlKind } from "../../sql/classify";

export interface LiveRun {
  how: "live";
  id: number;
  excerpt: Excerpt;
  kind: SqlKind;
  /** Whether the user asked for it here. Text from a link is never run once unasked, since even a query may write. */
  isAsked: boolean;
}

export interface OnceRun {
  how: "once";
  id: number;
  /** Why the server would not follow it. */
  refusal?: TidewatchError;
  mayWrite: boolean;
  abort?: AbortController;
  /** Undefined while it runs. */
  outcome?: { result: QueryResult<Values>; milliseconds: number } | { error: unknown };
}

const FEATURE_NOT_SUPPORTED = "0A000";
let lastId = 0;

/** A run of text that nobody has asked for yet, if it can be followed: the server follows nothing that writes. */
export function unaskedRun(sql: string): LiveRun | undefined {
  const kind = classify(sql);
  if (kind === "statement" || kind === "empty") return undefined;
  return { how: "live", id: ++lastId, excerpt: { sql, offset: 0 }, kind, isAsked: false };
}

interface Listeners {
  onError: (excerpt: Excerpt, error: TidewatchError) => void;
  /** A statement has run, and may have changed the catalog. */
  onStatement: () => void;
}

interface Runner {
  run: LiveRun | OnceRun | undefined;
  start: (excerpt: Excerpt, wanted: "live" | "once") => void;
  replace: (run: LiveRun | undefined) => void;
  /** The server has refused to follow the current run. */
  refused: (run: LiveRun, error: TidewatchError) => void;
}

export function useRun(initial: () => LiveRun | undefined, { onError, onStatement }: Listeners): Runner {
  const client = useTidewatch();
  const [run, setRun] = useState<Runner["run"]>(initial);

  // A query whose result nobody will see is given up. A write is left to finish.
  const pending = run?.how === "once" ? run.abort : undefined;
  useEffect(() => () => pending?.abort(), [pending]);

  const runOnce = async (excerpt: Excerpt, kind: SqlKind, refusal?: TidewatchError): Promise<void> => {
    const mayWrite = kind === "statement";
    const abort = mayWrite ? undefined : new AbortController();
    const started: OnceRun = { how: "once", id: ++lastId, refusal, mayWrite, abort };
    const settle = (outcome: OnceRun["outcome"]): void => {
      setRun((current) => (current === started ? { ...started, outcome } : current));
    };
    setRun(started);
    const start = performance.now();
    try {
      const options = { rowMode: "array", signal: abort?.signal } as const;
      const result = await client.query<Values>(excerpt.sql, [], options);
      settle({ result, milliseconds: performance.now() - start });
      if (mayWrite) onStatement();
    } catch (error) {
      settle({ error });
      if (error instanceof TidewatchError) onError(excerpt, error);
    }
  };

  return {
    run,
    replace: setRun,
    start(excerpt, wanted) {
      const kind = classify(excerpt.sql);
      if (kind === "empty") return;
      if (kind === "statement" || (kind === "query" && wanted === "once")) void runOnce(excerpt, kind);
      else setRun({ how: "live", id: ++lastId, excerpt, kind, isAsked: true });
    },
    refused({ excerpt, kind, isAsked }, error) {
      if (isAsked && kind === "query" && error.code === FEATURE_NOT_SUPPORTED) void runOnce(excerpt, kind, error);
      else onError(excerpt, error);
    },
  };
}
