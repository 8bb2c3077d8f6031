import type { Keeper, Proof } from "./credentials.js";
import { connectionFailure, isDenial, TidewatchError } from "./errors.js";
import type { Feed } from "./feed.js";
import { Listeners } from "./listeners.js";
import type { Reply } from "./protocol.js";

export interface ConnectionState {
  /** `idle` until the socket is first needed. `failed` means that signing in was refused, so it is not tried again. */
  readonly status: "idle" | "connecting" | "connected" | "reconnecting" | "failed" | "closed";
  /** Why it is reconnecting, or has failed. */
  readonly error?: TidewatchError;
}

/** The part of a WebSocket that the client uses. */
export interface WebSocketLike {
  send(message: string): void;
  close(): void;
  /** Closes without waiting for the other side, as `ws` can. */
  terminate?(): void;
  addEventListener(type: "open" | "close" | "error", listener: (event: unknown) => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
}

export type WebSocketConstructor = new (url: string) => WebSocketLike;

export interface ConnectionOptions {
  /** For a runtime that has none of its own, such as Node.js 20: the class from the package `ws`. */
  readonly WebSocket?: WebSocketConstructor | undefined;
  /** At most one net change for each row in this long: `"250 ms"`, or a number of milliseconds. */
  readonly conflate?: string | number | undefined;
  /** The longest wait before the first try to reconnect, in milliseconds: 250. It doubles with each try. */
  readonly minRetryDelay?: number | undefined;
  /** Where that doubling ends: 5,000. */
  readonly maxRetryDelay?: number | undefined;
  /** A socket that is silent for this many milliseconds is taken for lost: 20,000. Heartbeats come every 5,000. */
  readonly silenceTimeout?: number | undefined;
}

/** Answers to signing in that another try would get again. */
const REFUSALS = /^(28|22|42|54|0A|08P01)/;
/** These end subscriptions for no fault of their own: an expired token, a slow reader, a server that is stopping. */
const INTERRUPTIONS = new Set(["28000", "53000", "57P01"]);
/** Silence is counted in ticks, so that a page that was busy or asleep gets to read what has come meanwhile. */
const SILENT_TICKS = 4;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** One socket's life. */
interface Attempt {
  socket?: WebSocketLike;
  proof?: Proof;
  /** Set while an `auth` awaits its answer. */
  signingIn?: { isLast: boolean } | undefined;
  welcomedAt?: number;
  silentTicks: number;
  readonly watchdog: ReturnType<typeof setInterval>;
}

/** Keeps a signed-in socket under a feed. */
export class Connection {
  state: ConnectionState = { status: "idle" };
  readonly listeners = new Listeners<ConnectionState>();
  readonly #url: string;
  readonly #options: ConnectionOptions;
  readonly #keeper: Keeper;
  readonly #feed: Feed;
  #dial: (() => WebSocketLike) | undefined;
  #attempt: Attempt | undefined;
  /** For whom the results were computed. */
  #identity: Proof["identity"];
  #failures = 0;
  /** For the next attempt, or while there is one, for its next token. */
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(url: URL, options: ConnectionOptions, keeper: Keeper, feed: Feed) {
    this.#url = url.href.replace(/^http/, "ws");
    this.#options = options;
    this.#keeper = keeper;
    this.#feed = feed;
  }

  open(): void {
    const Socket = this.#options.WebSocket ?? (globalThis as { WebSocket?: WebSocketConstructor }).WebSocket;
    if (!Socket) throw new TypeError('this runtime has no WebSocket: pass the one from the package "ws" as an option');
    this.#dial = () => new Socket(this.#url);
    this.#try();
    this.#become({ status: "connecting" });
  }

  close(): void {
    this.#hangUp();
    this.state = { status: "closed" };
    this.#feed.close();
    this.listeners.emit(this.state);
  }

  #try(): void {
    const silence = this.#options.silenceTimeout ?? 20_000;
    const tick = (): void => {
      if (++attempt.silentTicks <= SILENT_TICKS) return;
      if (!attempt.proof) this.#keeper.abandonCall();
      const who = attempt.proof ? "the server" : "the token callback";
      this.#lose(attempt, connectionFailure(`${who} has not answered for ${silence} ms`));
    };
    const watchdog = setInterval(tick, Math.min(silence / SILENT_TICKS, MAX_TIMER_MS));
    const attempt: Attempt = { silentTicks: 0, watchdog };
    this.#attempt = attempt;
    this.#connect(attempt).catch((cause: unknown) => {
      if (isDenial(cause) && this.#attempt === attempt) this.#giveUp(cause);
      else this.#lose(attempt, cause instanceof TidewatchError ? cause : connectionFailure(String(cause), cause));
    });
  }

  async #connect(attempt: Attempt): Promise<void> {
    const { proof, isLast } = await this.#keeper.get();
    const socket = this.#attempt === attempt ? this.#dial?.() : undefined;
    if (!socket) return;
    attempt.socket = socket;
    attempt.proof = proof;
    const lost = (event: unknown): void => {
      const what = attempt.welcomedAt === undefined ? "could not connect to" : "lost the connection to";
      this.#lose(attempt, connectionFailure(`${what} ${this.#url}`, (event as { error?: unknown }).error));
    };
    socket.addEventListener("open", () => this.#signIn(attempt, proof, isLast));
    socket.addEventListener("error", lost);
    socket.addEventListener("close", lost);
    socket.addEventListener("message", ({ data }) => {
      if (this.#attempt !== attempt) return;
      attempt.silentTicks = 0;
      try {
        this.#receive(attempt, JSON.parse(String(data)) as Reply);
      } catch (cause) {
        this.#giveUp(new TidewatchError({ code: "08P01", message: "the server's message made no sense" }, { cause }));
      }
    });
  }

  #signIn(attempt: Attempt, proof: Proof, isLast: boolean): void {
    if (this.#attempt !== attempt) return;
    attempt.proof = proof;
    attempt.signingIn = { isLast };
    attempt.socket?.send(JSON.stringify({ type: "auth", ...proof.fields, conflate: this.#options.conflate }));
  }

  #receive(attempt: Attempt, reply: Reply): void {
    if (reply.type === "welcome") {
      this.#welcome(attempt);
    } else if (reply.type !== "error" || (reply.id !== undefined && !INTERRUPTIONS.has(reply.code))) {
      this.#feed.receive(reply);
    } else {
      const isRefusal = reply.id === undefined && attempt.signingIn && REFUSALS.test(reply.code);
      if (isRefusal || reply.code === "28000") this.#keeper.discard(attempt.proof);
      // To be sent all that was missed would put it as far behind again.
      if (reply.code === "53000") this.#feed.askForSnapshots();
      if (isRefusal && attempt.signingIn?.isLast) this.#giveUp(new TidewatchError(reply));
      else this.#lose(attempt, new TidewatchError(reply));
    }
  }

  #welcome(attempt: Attempt): void {
    attempt.signingIn = undefined;
    const renewAt = attempt.proof?.renewAt ?? Infinity;
    if (renewAt < Infinity) this.#renewIn(attempt, renewAt - Date.now());
    if (attempt.welcomedAt !== undefined) return;
    attempt.welcomedAt = Date.now();
    // Someone else may see other rows, and changes alone would not put those right.
    if (this.#identity !== attempt.proof?.identity) this.#feed.askForSnapshots();
    this.#identity = attempt.proof?.identity;
    this.#feed.start((message) => attempt.socket?.send(message));
    this.#become({ status: "connected" });
  }

  #renewIn(attempt: Attempt, delay: number): void {
    const renew = async (): Promise<void> => {
      const { proof, isLast } = await this.#keeper.get();
      if (this.#attempt !== attempt) return;
      if (proof === attempt.proof) this.#renewIn(attempt, proof.renewAt - Date.now());
      else if (proof.identity === this.#identity) this.#signIn(attempt, proof, isLast);
      else this.#lose(attempt, connectionFailure("the new token is of another user, or has other claims"));
    };
    // The old token is still good, so a callback that fails costs nothing yet.
    const retry = (cause: unknown): void => {
      if (this.#attempt === attempt && !isDenial(cause)) this.#renewIn(attempt, this.#backOff());
    };
    this.#timer = setTimeout(() => void renew().catch(retry), Math.min(delay, MAX_TIMER_MS));
  }

  #lose(attempt: Attempt, error: TidewatchError): void {
    if (this.#attempt !== attempt) return;
    this.#hangUp();
    // A connection that is lost as soon as it is made counts as a failure.
    if (Date.now() - (attempt.welcomedAt ?? Infinity) > this.#maxRetryDelay) this.#failures = 0;
    this.#timer = setTimeout(() => this.#try(), this.#backOff());
    this.#become({ status: "reconnecting", error }, () => this.#feed.stop());
  }

  #giveUp(error: TidewatchError): void {
    this.#hangUp();
    this.#become({ status: "failed", error }, () => this.#feed.fail(error));
  }

  get #maxRetryDelay(): number {
    return this.#options.maxRetryDelay ?? 5000;
  }

  /** The jitter spreads out clients that lost one server at the same moment. */
  #backOff(): number {
    const longest = Math.min((this.#options.minRetryDelay ?? 250) * 2 ** this.#failures++, this.#maxRetryDelay);
    return longest * (0.5 + Math.random() / 2);
  }

  #hangUp(): void {
    const attempt = this.#attempt;
    this.#attempt = undefined;
    clearTimeout(this.#timer);
    clearInterval(attempt?.watchdog);
    if (attempt?.socket?.terminate) attempt.socket.terminate();
    else attempt?.socket?.close();
  }

  #become(state: ConnectionState, tellQueries?: () => void): void {
    this.state = state;
    tellQueries?.();
    // A query's listener may have closed the client.
    if (this.state === state) this.listeners.emit(state);
  }
}
