import { Connection, type ConnectionOptions, type ConnectionState } from "./connection.js";
import { authorization, Keeper, type Credentials } from "./credentials.js";
import { closedError, isDenial } from "./errors.js";
import { Feed } from "./feed.js";
import { baseUrl, post, type Post, type PublishOptions, type PublishResult } from "./http.js";
import type { QueryOptions, QueryResult } from "./http.js";
import { Shape, type Row, type RowOptions } from "./shape.js";
import type { LiveQuery, Request, StreamOptions } from "./subscription.js";
import { encode, type Parameter, type Value } from "./values.js";

export type TidewatchOptions = Credentials &
  ConnectionOptions & {
    /** The server's HTTP address, such as `http://127.0.0.1:7480`. In a page it may be relative. */
    readonly url: string | URL;
  };

/** A client of one server. It opens its one socket when that is first needed, and keeps it until `close`. */
export class Tidewatch {
  readonly #url: URL;
  readonly #keeper: Keeper;
  readonly #feed = new Feed();
  readonly #connection: Connection;

  constructor(options: TidewatchOptions) {
    this.#url = baseUrl(options.url);
    this.#keeper = new Keeper(options);
    this.#connection = new Connection(new URL("v1/live", this.#url), options, this.#keeper, this.#feed);
  }

  get connection(): ConnectionState {
    return this.#connection.state;
  }

  /** Returns the function that removes the listener. */
  onConnection(listener: (state: ConnectionState) => void): () => void {
    return this.#connection.listeners.add(listener);
  }

  /** Waits until the socket has signed in, however many tries that takes. It rejects if signing in is refused. */
  async connect(): Promise<void> {
    if (this.connection.status === "idle" || this.connection.status === "failed") this.#connection.open();
    await new Promise<void>((resolve, reject) => {
      const settle = ({ status, error }: ConnectionState): void => {
        if (status === "connecting" || status === "reconnecting") return;
        stop();
        if (status === "connected") resolve();
        else reject(error ?? closedError("client"));
      };
      const stop = this.onConnection(settle);
      settle(this.connection);
    });
  }

  /** Follows a query's result. `R` is your word for its rows, and is not checked. */
  live<R = Row>(sql: string, params: readonly Parameter[] = [], options: RowOptions = {}): LiveQuery<R> {
    return this.#subscribe({ sql, params, options, isStream: false });
  }

  /** Follows a `SELECT STREAM` query, and holds its latest rows. */
  stream<R = Row>(sql: string, params: readonly Parameter[] = [], options: StreamOptions = {}): LiveQuery<R> {
    return this.#subscribe({ sql, params, options, isStream: true });
  }

  /** Runs a statement once. Without parameters it may be several, in one transaction; the answer is the last one's. */
  async query<R = Row>(
    sql: string,
    params: readonly Parameter[] = [],
    options: QueryOptions = {},
  ): Promise<QueryResult<R>> {
    const body = encode({ sql, params: params.length > 0 ? params : undefined });
    const answer = await this.#post<QueryResult<Value[]>>("v1/sql", { body, signal: options.signal });
    const shape = new Shape<R>(answer.columns, options);
    return { ...answer, rows: answer.rows.map((values) => shape.row(values)) };
  }

  /** Appends rows to a stream in one commit. `stream` is its name as SQL would have it. */
  async publish(
    stream: string,
    rows: readonly object[],
    { idempotencyKey, signal }: PublishOptions = {},
  ): Promise<PublishResult> {
    const headers: Post["headers"] = idempotencyKey === undefined ? {} : { "Idempotency-Key": idempotencyKey };
    return this.#post(`v1/streams/${encodeURIComponent(stream)}`, { body: encode(rows), headers, signal });
  }

  /** Closes every query and the socket, for good. */
  close(): void {
    if (this.connection.status !== "closed") this.#connection.close();
  }

  #subscribe<R>(request: Request): LiveQuery<R> {
    const { status, error } = this.connection;
    if (status === "idle") this.#connection.open();
    const query = this.#feed.add<R>(request);
    if (status === "failed" || status === "closed") {
      // Later, so that the caller's listeners hear of it.
      queueMicrotask(() => {
        if (this.connection.status === status) this.#feed.fail(error ?? closedError("client"));
      });
    }
    return query;
  }

  async #post<T>(path: string, request: Post): Promise<T> {
    if (this.connection.status === "closed") throw closedError("client");
    for (let isRetry = false; ; isRetry = true) {
      const { proof, isLast } = await this.#keeper.get();
      const headers = { ...request.headers, Authorization: authorization(proof.fields) };
      try {
        return await post<T>(new URL(path, this.#url), { ...request, headers });
      } catch (error) {
        if (!isDenial(error)) throw error;
        this.#keeper.discard(proof);
        if (isLast || isRetry) throw error;
      }
    }
  }
}
