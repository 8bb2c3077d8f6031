import { useSyncExternalStore } from "react";
import { load, store } from "./storage";

export type Theme = "system" | "light" | "dark";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();
const stored = load("localStorage", "theme");
let theme: Theme = stored === "light" || stored === "dark" ? stored : "system";
document.documentElement.dataset.theme = theme;

export function setTheme(next: Theme): void {
  theme = next;
  document.documentElement.dataset.theme = next;
  store("localStorage", "theme", next);
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  systemIsDark.addEventListener("change", listener);
  return () => {
    listeners.delete(listener);
    systemIsDark.removeEventListener("change", listener);
  };
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, () => theme);
}

/** For a canvas, which does not follow the style sheet by itself. */
export function useIsDark(): boolean {
  return useSyncExternalStore(subscribe, () => (theme === "system" ? systemIsDark.matches : theme === "dark"));
}
