import { itemAt, itemsBetween, type Node } from "./tree.js";

export interface KeyedRow<R> {
  /** Differs for each row of a result, even equal ones, and stays the same through updates. It suits React's `key`. */
  readonly key: number;
  readonly row: R;
}

/** A result's rows at one commit, in the query's order. It never changes, and a row that stays is the same object. */
export class Rows<R> implements Iterable<R> {
  readonly length: number;
  readonly #root: Node<KeyedRow<R>>;
  #all: readonly R[] | undefined;

  constructor(root: Node<KeyedRow<R>>) {
    this.length = root.size;
    this.#root = root;
  }

  /** As an array's `at`, in logarithmic time. */
  at(index: number): R | undefined {
    return itemAt(this.#root, this.#fromStart(index))?.row;
  }

  /** As an array's `slice`. It costs what it returns. */
  slice(start?: number, end?: number): R[] {
    return this.keyed(start, end).map(({ row }) => row);
  }

  /** A slice, with each row's key. */
  keyed(start = 0, end = this.length): KeyedRow<R>[] {
    return itemsBetween(this.#root, this.#fromStart(start), Math.max(this.#fromStart(end), 0));
  }

  map<T>(each: (row: R, key: number) => T): T[] {
    return this.keyed().map(({ row, key }) => each(row, key));
  }

  /** All the rows. The array is made at the first call. */
  toArray(): readonly R[] {
    return (this.#all ??= this.slice());
  }

  toJSON(): readonly R[] {
    return this.toArray();
  }

  [Symbol.iterator](): Iterator<R> {
    return this.toArray()[Symbol.iterator]();
  }

  #fromStart(index: number): number {
    const whole = Math.trunc(index) || 0;
    return whole < 0 ? whole + this.length : whole;
  }
}
