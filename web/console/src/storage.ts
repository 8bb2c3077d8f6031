// Preferences in the browser's storage, which may be full, forbidden, or hold something else under our key.

type Area = "localStorage" | "sessionStorage";

export function load(area: Area, key: string): unknown {
  try {
    return JSON.parse(window[area].getItem(`tidewatch.${key}`) ?? "null");
  } catch {
    return null;
  }
}

/** Stores the value, or with `null` removes it. The console works without either. */
export function store(area: Area, key: string, value: unknown): void {
  try {
    if (value === null) window[area].removeItem(`tidewatch.${key}`);
    else window[area].setItem(`tidewatch.${key}`, JSON.stringify(value));
  } catch (error) {
    console.warn(`Could not store ${key}.`, error);
  }
}
