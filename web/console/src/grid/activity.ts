import type { Change } from "tidewatch";

const NEW_FOR_MS = 400;

/** What has lately happened to a live result. */
export class Activity {
  /** How many rows have changed in all. */
  changes = 0;
  #inserted = new Set<number>();
  #insertedBefore = new Set<number>();
  #turnedAt = 0;

  readonly record = ({ op, key }: Change<unknown>): void => {
    this.changes++;
    if (op !== "insert") return;
    this.#forget();
    this.#inserted.add(key);
  };

  /** Tells a row that has just entered the result from one that has been scrolled into view. */
  isNew(key: number): boolean {
    this.#forget();
    return this.#inserted.has(key) || this.#insertedBefore.has(key);
  }

  #forget(): void {
    const elapsed = performance.now() - this.#turnedAt;
    if (elapsed < NEW_FOR_MS) return;
    this.#insertedBefore = elapsed < 2 * NEW_FOR_MS ? this.#inserted : new Set();
    this.#inserted = new Set();
    this.#turnedAt += elapsed;
  }
}
