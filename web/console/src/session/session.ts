// Who is signed in. Only a token is kept, and only for this tab.
import { useSyncExternalStore } from "react";
import { requestToken, Tidewatch, TidewatchError } from "tidewatch";
import { href, navigate, queryHref } from "../route";
import { load, store } from "../storage";

type Session =
  { status: "starting" } | { status: "out"; reason?: string } | { status: "in"; client: Tidewatch; user: string };

const SERVER = new URL(".", location.href);
const listeners = new Set<() => void>();
let session: Session = { status: "starting" };

function become(next: Session): void {
  const previous = session;
  session = next;
  for (const listener of listeners) listener();
  if (previous.status === "in") previous.client.close();
}

function leave(reason?: string): void {
  store("sessionStorage", "session", null);
  become({ status: "out", reason });
}

function enter({ token, user }: { token: string; user: string }): void {
  store("sessionStorage", "session", { token, user });
  const client = new Tidewatch({ url: SERVER, token, maxRetryDelay: 2000 });
  client.onConnection(({ status, error }) => {
    if (status === "failed") leave(`You were signed out: ${error?.message ?? "the token was refused"}.`);
  });
  // The listener above hears of a refusal.
  client.connect().catch(() => undefined);
  become({ status: "in", client, user });
}

export async function signInWithPassword(user: string, password: string): Promise<void> {
  enter(await requestToken(SERVER, { user, password }));
}

export async function signInWithToken(token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) throw new Error("a token is one word of letters, digits and signs");
  const client = new Tidewatch({ url: SERVER, token });
  const { rows } = await client.query<{ name: string }>("SELECT current_user AS name");
  enter({ token, user: rows[0]?.name ?? "" });
}

export function signOut(): void {
  leave();
}

function resume(reason?: string): void {
  const { token, user } = (load("sessionStorage", "session") ?? {}) as Record<string, unknown>;
  if (typeof token === "string" && typeof user === "string") enter({ token, user });
  else leave(reason);
}

/** Signs in by the link that the server prints, `#code=…&sql=…`, if that is the address. */
function followLink(): boolean {
  const link = new URLSearchParams(location.hash.slice(1));
  const [code, sql] = [link.get("code"), link.get("sql")];
  if (code === null || location.hash.startsWith("#/")) return false;
  navigate(sql === null ? href(["query"]) : queryHref(sql), { replace: true });
  become({ status: "starting" });
  requestToken(SERVER, { code }).then(enter, (error: unknown) => {
    const isRefused = error instanceof TidewatchError && error.code.startsWith("28");
    resume(isRefused ? "That link has been used or has expired." : `The link did not work: ${String(error)}`);
  });
  return true;
}

export function startSession(): void {
  addEventListener("hashchange", followLink);
  if (!followLink()) resume();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useSession(): Session {
  return useSyncExternalStore(subscribe, () => session);
}
