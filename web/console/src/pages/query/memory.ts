// What the query page remembers, for each user: its history in the browser, and its text in the tab.
import { classify } from "../../sql/classify";
import { load, store } from "../../storage";

const HISTORY_LENGTH = 100;
const LONGEST_KEPT = 20_000;

/** A password, or the options of a channel, a source or a sink, must not be left in the browser's storage. */
function mayKeep(sql: string): boolean {
  if (sql.length > LONGEST_KEPT || /password|secret|:\/\/[^\s/]*@/i.test(sql)) return false;
  return !/\b(channel|source|sink)\b/i.test(sql) || classify(sql) !== "statement";
}

export interface Past {
  sql: string;
  /** When it last ran, in milliseconds since 1970. */
  at: number;
}

function isPast(item: unknown): item is Past {
  const { sql, at } = (item ?? {}) as Record<string, unknown>;
  return typeof sql === "string" && typeof at === "number";
}

/** The latest first. */
export function readHistory(user: string): Past[] {
  const stored = load("localStorage", `history.${user}`);
  return Array.isArray(stored) ? stored.filter(isPast) : [];
}

export function addToHistory(user: string, sql: string): void {
  if (!mayKeep(sql)) return;
  const others = readHistory(user).filter((past) => past.sql !== sql);
  store("localStorage", `history.${user}`, [{ sql, at: Date.now() }, ...others].slice(0, HISTORY_LENGTH));
}

export function clearHistory(user: string): void {
  store("localStorage", `history.${user}`, null);
}

export interface Draft {
  text: string;
  /** Whether its result was being followed. */
  isFollowed: boolean;
}

export function readDraft(user: string): Draft {
  const { text, isFollowed } = (load("sessionStorage", `draft.${user}`) ?? {}) as Record<string, unknown>;
  return { text: typeof text === "string" ? text : "", isFollowed: isFollowed === true };
}

export function keepDraft(user: string, draft: Draft): void {
  store("sessionStorage", `draft.${user}`, mayKeep(draft.text) ? draft : null);
}
