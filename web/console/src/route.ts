// Routes live in the address's fragment: #/page/part/part?name=value
import { useMemo, useSyncExternalStore } from "react";

export interface Route {
  /** The page, and then what it makes of the rest. */
  path: string[];
  search: URLSearchParams;
}

/** The address of a route, for a link. */
export function href(path: readonly string[], search: Record<string, string> = {}): string {
  const query = new URLSearchParams(search).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${query && `?${query}`}`;
}

/** The query page with this text in its editor. A query runs at once; any other statement waits to be run. */
export function queryHref(sql: string): string {
  return href(["query"], { sql });
}

export function navigate(address: string, { replace = false } = {}): void {
  if (replace) location.replace(address);
  else location.assign(address);
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function parse(fragment: string): Route {
  const [, path = "", search] = /^#\/([^?]*)(.*)$/s.exec(fragment) ?? [];
  return { path: path.split("/").filter(Boolean).map(decode), search: new URLSearchParams(search) };
}

function subscribe(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => {
    removeEventListener("hashchange", listener);
  };
}

export function useRoute(): Route {
  const fragment = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parse(fragment), [fragment]);
}
