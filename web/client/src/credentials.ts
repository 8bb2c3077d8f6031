import { connectionFailure, isDenial } from "./errors.js";

/** A JWT, or what `requestToken` gives. */
export type Token = string | { readonly token: string; readonly expires?: Date | string; readonly user?: string };

/** Gets a new token. It is called at first, before each expiry, and when the server refuses the last one. */
export type TokenSource = () => Token | Promise<Token>;

export type Credentials =
  | { readonly user: string; readonly password: string; readonly token?: never }
  | { readonly token: string | TokenSource; readonly user?: never; readonly password?: never };

/** What signs in once. */
export interface Proof {
  readonly fields: { readonly user: string; readonly password: string } | { readonly token: string };
  /** Equal for two proofs of a callback's that see the same rows. */
  readonly identity?: string;
  /** When to get another, in milliseconds since 1970. */
  readonly renewAt: number;
}

/** The part of a token's life after which it is renewed. */
const RENEW_AFTER = 0.75;
const MIN_RENEWAL_MS = 1000;
/** These differ between the tokens of one holder. */
const PASSING_CLAIMS = ["exp", "iat", "nbf", "jti"];

/** Holds the proof that the socket and HTTP requests share. */
export class Keeper {
  readonly #credentials: Credentials;
  #proof: Proof | undefined;
  #fetching: Promise<Proof> | undefined;

  constructor(credentials: Credentials) {
    this.#credentials = credentials;
  }

  /** `isLast` says that there is no use in asking for another if the server refuses this one. */
  async get(): Promise<{ proof: Proof; isLast: boolean }> {
    const { user, password, token } = this.#credentials;
    if (typeof token !== "function") {
      return {
        proof: { fields: token === undefined ? { user, password } : { token }, renewAt: Infinity },
        isLast: true,
      };
    }
    if (this.#proof && Date.now() < this.#proof.renewAt) return { proof: this.#proof, isLast: false };
    this.#fetching ??= fetchProof(token).finally(() => (this.#fetching = undefined));
    this.#proof = await this.#fetching;
    return { proof: this.#proof, isLast: true };
  }

  /** Forgets a proof that the server has refused. */
  discard(proof: Proof | undefined): void {
    if (this.#proof === proof) this.#proof = undefined;
  }

  /** Stops waiting for a call of the callback that may never return. */
  abandonCall(): void {
    this.#fetching = undefined;
  }
}

export function authorization(fields: Proof["fields"]): string {
  if ("token" in fields) return `Bearer ${fields.token}`;
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${fields.user}:${fields.password}`)))}`;
}

async function fetchProof(source: TokenSource): Promise<Proof> {
  let given: Token;
  try {
    given = await source();
  } catch (cause) {
    throw isDenial(cause) ? cause : connectionFailure("the token callback failed", cause);
  }
  const { token, expires, user }: Exclude<Token, string> = typeof given === "string" ? { token: given } : given;
  const claims = claimsOf(token);
  const life = (expires === undefined ? Number(claims?.exp) * 1000 : new Date(expires).getTime()) - Date.now();
  const lasting = claims && Object.entries(claims).filter(([name]) => !PASSING_CLAIMS.includes(name));
  return {
    fields: { token },
    identity: lasting ? JSON.stringify(lasting) : (user ?? token),
    // If it seems to have expired already, our clock may be wrong. The server will say when it has.
    renewAt: life > 0 ? Date.now() + Math.max(life * RENEW_AFTER, MIN_RENEWAL_MS) : Infinity,
  };
}

/** Undefined for a token that is not a JWT. */
function claimsOf(token: string): Record<string, unknown> | undefined {
  try {
    const json = atob((token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(json) as Record<string, unknown>;
  } catch {
    return undefined;
  }
}
