import { authorization } from "./credentials.js";
import { connectionFailure, TidewatchError, type Notice } from "./errors.js";
import type { Column, RowOptions } from "./shape.js";

export interface QueryOptions extends RowOptions {
  readonly signal?: AbortSignal | undefined;
}

export interface QueryResult<R> {
  readonly columns: readonly Column[];
  readonly rows: R[];
  /** Such as `SELECT` or `INSERT`. */
  readonly command: string;
  /** How many rows were returned or written, for a command that counts them. */
  readonly count: number | null;
  readonly commit: number;
  readonly notices: readonly Notice[];
}

export interface PublishOptions {
  /** Publishing again under the same key adds nothing, so a call that may have failed can be repeated. */
  readonly idempotencyKey?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface PublishResult {
  readonly rows: number;
  readonly commit: number;
  /** Given if some rows were late. */
  readonly notices?: readonly Notice[];
}

export interface IssuedToken {
  readonly token: string;
  readonly user: string;
  /** As in RFC 3339. */
  readonly expires: string;
}

/** Trades a password, or the one-time code in the link that the server prints, for a token. */
export async function requestToken(
  url: string | URL,
  proof: { readonly user: string; readonly password: string } | { readonly code: string },
): Promise<IssuedToken> {
  const endpoint = new URL("v1/token", baseUrl(url));
  if ("code" in proof) return post(endpoint, { body: JSON.stringify({ code: proof.code }) });
  return post(endpoint, { headers: { Authorization: authorization(proof) } });
}

/** The server's address with a final slash, so that the path of a proxy before it is kept. */
export function baseUrl(url: string | URL): URL {
  const base = new URL(url, (globalThis as { location?: { href: string } }).location?.href);
  if (!/^https?:$/.test(base.protocol) || base.username || base.password) {
    throw new TypeError("the server's URL must start with http:// or https://, and hold no user or password");
  }
  if (!base.pathname.endsWith("/")) base.pathname += "/";
  return base;
}

export interface Post {
  readonly body?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal | undefined;
}

export async function post<T>(url: URL, { body, headers, signal }: Post): Promise<T> {
  const type: Record<string, string> = body === undefined ? {} : { "Content-Type": "application/json" };
  const request = new Request(url, { method: "POST", body, signal, headers: { ...type, ...headers } });
  let response: Response;
  let text: string;
  try {
    response = await fetch(request);
    text = await response.text();
  } catch (cause) {
    signal?.throwIfAborted();
    throw connectionFailure(`no answer came from ${url.origin}`, cause);
  }
  // A proxy's error page, say, is not JSON.
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const answer: unknown = isJson ? JSON.parse(text) : undefined;
  if (response.ok && isJson) return answer as T;
  if (typeof (answer as Partial<Notice> | undefined)?.code === "string") throw new TidewatchError(answer as Notice);
  throw connectionFailure(`${url.href} gave HTTP ${response.status}, and no answer of Tidewatch's`);
}
