import { closedError, TidewatchError } from "./errors.js";
import { Listeners } from "./listeners.js";
import type { Ready, SnapshotPart, WireChange } from "./protocol.js";
import { Replica, type Change } from "./replica.js";
import type { Rows } from "./rows.js";
import type { Column, RowOptions } from "./shape.js";
import { get } from "./tree.js";
import { encode, type Parameter } from "./values.js";

/** A query's result at one moment. It never changes: the next commit makes another. */
export interface LiveResult<R> {
  /** `stale` keeps the last rows while the client reconnects. `failed` and `closed` keep them too, and are final. */
  readonly status: "loading" | "live" | "stale" | "failed" | "closed";
  readonly columns: readonly Column[];
  readonly rows: Rows<R>;
  /** The commit of the snapshot, or of the last change since. */
  readonly commit: number | undefined;
  /** Why it failed. */
  readonly error: TidewatchError | undefined;
  /** For a stream: how often it could not be resumed, so that rows may have been missed. */
  readonly gaps: number;
}

/** A running query. Each `on…` method returns the function that removes its listener. */
export interface LiveQuery<R> {
  readonly result: LiveResult<R>;
  /** The result, once it is live. It rejects if the query fails or is closed. */
  ready(): Promise<LiveResult<R>>;
  /** Hears of each new result, once all of the client's queries have taken the commit. */
  onResult(listener: (result: LiveResult<R>) => void): () => void;
  /** Hears of each row that changes after the first result. */
  onChange(listener: (change: Change<R>) => void): () => void;
  close(): void;
}

export interface StreamOptions extends RowOptions {
  /** How many of the latest rows the result holds: 1,000 unless given. `onChange` hears of all. */
  readonly keep?: number | undefined;
  /** The time to replay from, or `"-infinity"`. */
  readonly since?: Date | string | undefined;
}

export interface Request {
  readonly sql: string;
  readonly params: readonly Parameter[];
  readonly options: StreamOptions;
  readonly isStream: boolean;
}

const DEFAULT_KEEP = 1000;
/** The server closes a socket that sends more, which would end every query and then happen again. */
const MAX_REQUEST_BYTES = (16 << 20) - 1024;

export const LOADING: LiveResult<never> = {
  status: "loading",
  columns: [],
  rows: /* @__PURE__ */ new Replica<never>({}).rows,
  commit: undefined,
  error: undefined,
  gaps: 0,
};

/** One query. What it is told stays out of sight until `publish`. */
export class Subscription<R> implements LiveQuery<R> {
  result: LiveResult<R> = LOADING;
  readonly #onClose: () => void;
  /** The request's `sql` and `params` as JSON fields, so that later changes to the caller's values do not show. */
  readonly #query: string;
  readonly #since: string | undefined;
  /** How many rows it holds, if it is a stream. */
  readonly #keep: number | undefined;
  readonly #replica: Replica<R>;
  readonly #resultListeners = new Listeners<LiveResult<R>>();
  readonly #changeListeners = new Listeners<Change<R>>();
  #status = LOADING.status;
  #commit: number | undefined;
  #error: TidewatchError | undefined;
  #gaps = 0;
  #changes: Change<R>[] = [];
  /** Every change up to this commit is held. Others' commits don't count, since a stream's replay lags behind them. */
  #after: number | undefined;

  constructor({ sql, params, options, isStream }: Request, onClose: () => void) {
    this.#onClose = onClose;
    this.#query = encode({ sql, params }).slice(1, -1);
    this.#since = isStream && options.since !== undefined ? encode(options.since) : undefined;
    this.#keep = isStream ? (options.keep ?? DEFAULT_KEEP) : undefined;
    this.#replica = new Replica(options);
    if (this.#keep !== undefined && !(this.#keep >= 0)) throw new RangeError("keep must be 0 or more");
    if (new TextEncoder().encode(this.#query).length > MAX_REQUEST_BYTES) {
      throw new TidewatchError({ code: "54000", message: "a live query and its parameters must be under 16 MB" });
    }
  }

  get hasStarted(): boolean {
    return this.#commit !== undefined;
  }

  get isOver(): boolean {
    return this.#status === "failed" || this.#status === "closed";
  }

  async ready(): Promise<LiveResult<R>> {
    const isSettled = ({ status }: LiveResult<R>): boolean => status !== "loading" && status !== "stale";
    const result = await new Promise<LiveResult<R>>((resolve) => {
      if (isSettled(this.result)) {
        resolve(this.result);
        return;
      }
      const stop = this.onResult((next) => {
        if (!isSettled(next)) return;
        stop();
        resolve(next);
      });
    });
    if (result.status !== "live") throw result.error ?? closedError("query");
    return result;
  }

  onResult(listener: (result: LiveResult<R>) => void): () => void {
    return this.#resultListeners.add(listener);
  }

  onChange(listener: (change: Change<R>) => void): () => void {
    return this.#changeListeners.add(listener);
  }

  close(): void {
    this.#changeListeners.clear();
    if (!this.isOver) {
      this.#status = "closed";
      this.#onClose();
      this.publish()();
    }
    this.#resultListeners.clear();
  }

  /** The message that starts it, or resumes it. */
  request(id: number): string {
    const fields = [`"type":"subscribe","id":${id}`, this.#query];
    if (this.#keep !== undefined) fields.push(`"snapshot":false`);
    if (this.#after !== undefined) fields.push(`"after":${this.#after}`);
    else if (this.#since !== undefined) fields.push(`"since":${this.#since}`);
    return `{${fields.join(",")}}`;
  }

  takeSnapshot(parts: readonly SnapshotPart[]): void {
    // A stream asks for no snapshot, and so gets one only when it cannot be resumed.
    if (this.#keep !== undefined) this.#gaps++;
    else this.#changes = this.#changes.concat(this.#replica.replace(parts));
    const first = get(parts, 0);
    this.takeReady(first);
    this.#commit = first.commit;
  }

  takeReady({ columns, commit }: Ready | SnapshotPart): void {
    this.#changes = this.#changes.concat(this.#replica.rename(columns, commit));
    this.#status = "live";
    this.#commit ??= commit;
    this.#after = commit;
  }

  takeChange(change: WireChange, commit: number): void {
    if (this.#keep === undefined) {
      this.#changes.push(this.#replica.apply(change, commit));
    } else if (change.op === "insert") {
      this.#changes.push(this.#replica.append(change.row, this.#keep, commit));
    } else {
      const hint = "Write SELECT STREAM, or follow it as a live query.";
      throw new TidewatchError({ code: "42809", message: `a row of a stream was ${change.op}d`, hint });
    }
    this.#commit = this.#after = commit;
  }

  takeHeartbeat(commit: number): void {
    if (this.#after !== undefined) this.#after = Math.max(this.#after, commit);
  }

  askForSnapshot(): void {
    if (this.#keep === undefined) this.#after = undefined;
  }

  /** Returns whether that is news. */
  becomeStale(): boolean {
    if (this.#status !== "live") return false;
    this.#status = "stale";
    return true;
  }

  fail(error: TidewatchError): void {
    this.#status = "failed";
    this.#error = error;
  }

  /** Makes the next result, and returns the function that tells the listeners. */
  publish(): () => void {
    const isFirst = this.result.status === "loading" && this.#keep === undefined;
    const { columns, rows } = this.#replica;
    this.result = { status: this.#status, columns, rows, commit: this.#commit, error: this.#error, gaps: this.#gaps };
    const tellChanges = this.#changeListeners.prepare(isFirst ? [] : this.#changes);
    const tellResult = this.#resultListeners.prepare([this.result]);
    this.#changes = [];
    return () => {
      tellChanges();
      tellResult();
    };
  }
}
