import { TidewatchError } from "./errors.js";
import type { SnapshotPart, WireChange } from "./protocol.js";
import { Rows, type KeyedRow } from "./rows.js";
import { Shape, type Column, type RowOptions } from "./shape.js";
import { get, Tree, type Item } from "./tree.js";
import { sameValue, type Value } from "./values.js";

/** What one commit did to one row of a result. For a `delete`, `row` is the row that left. */
export type Change<R> = KeyedRow<R> & { readonly commit: number } & (
    | { readonly op: "insert" | "delete"; readonly old?: never; readonly changed?: never }
    | {
        readonly op: "update";
        readonly old: R;
        /** The names of the columns that differ. There are none if the row only moved. */
        readonly changed: readonly string[];
        /** The same columns, by index. */
        readonly changedIndexes: readonly number[];
      }
  );

interface Entry<R> extends Item, KeyedRow<R> {
  readonly values: readonly Value[];
  /** An earlier copy of the same row, in a result with no identity. */
  readonly twin: Entry<R> | undefined;
}

/** The client's copy of a result. Rows that have no position stand in the order in which they came. */
export class Replica<R> {
  readonly #options: RowOptions;
  readonly #tree = new Tree<Entry<R>>();
  /** By the server's key. A stream's rows are not here, since nothing refers to them again. */
  readonly #entries = new Map<string, Entry<R>>();
  #shape: Shape<R>;
  #nextKey = 0;
  #rows: Rows<R> | undefined;

  constructor(options: RowOptions) {
    this.#options = options;
    this.#shape = new Shape([], options);
  }

  get columns(): readonly Column[] {
    return this.#shape.columns;
  }

  get rows(): Rows<R> {
    return (this.#rows ??= new Rows(this.#tree.view()));
  }

  apply({ op, key, row, position, changed }: WireChange, commit: number): Change<R> {
    const entry = this.#entries.get(key);
    if (op === "insert") return this.#insert(key, row, position, commit);
    if (!entry) {
      const hint = "A live result needs its snapshot: leave out the options snapshot and after.";
      throw new TidewatchError({ code: "55000", message: `a row that the client does not hold was ${op}d`, hint });
    }
    if (op === "delete") return this.#delete(key, entry, commit);
    return this.#update(key, entry, row, position, this.#differing(entry.values, row, changed), commit);
  }

  /** Adds a stream's row, and lets go of the oldest if there are more than `keep`. */
  append(values: readonly Value[], keep: number, commit: number): Change<R> {
    const { key, row } = this.#put(this.#nextKey++, values, "", undefined);
    this.#trim(keep);
    return { op: "insert", key, row, commit };
  }

  /** Takes the columns that a query starts or resumes with. They may have been renamed while the client was away. */
  rename(columns: readonly Column[], commit: number): Change<R>[] {
    if (this.#shape.has(columns)) return [];
    const held = [...this.#entries].flatMap(([key, newest]) => copiesOf(newest).map((entry) => ({ key, entry })));
    const deleted = this.#reshape(columns, commit);
    return deleted.concat(held.map(({ key, entry }) => this.#insert(key, entry.values, entry.position, commit)));
  }

  /** Becomes a snapshot, by the fewest changes. */
  replace(parts: readonly SnapshotPart[]): Change<R>[] {
    const { columns, commit } = get(parts, 0);
    const changes = this.#shape.has(columns) ? [] : this.#reshape(columns, commit);
    const wanted = new Map<string, number>();
    if (this.#entries.size > 0) {
      for (const { keys } of parts) for (const key of keys) wanted.set(key, (wanted.get(key) ?? 0) + 1);
    }
    for (const change of this.#deleteBeyond(wanted, commit)) changes.push(change);
    const unmatched = new Map<string, Entry<R> | undefined>(this.#entries);
    for (const { keys, rows, positions } of parts) {
      keys.forEach((key, at) => {
        const [entry, values, position] = [unmatched.get(key), get(rows, at), positions?.[at] ?? ""];
        if (!entry) return void changes.push(this.#insert(key, values, position, commit));
        unmatched.set(key, entry.twin);
        const differing = this.#differing(entry.values, values);
        if (differing.length === 0 && position === entry.position) return;
        changes.push(this.#update(key, entry, values, position, differing, commit));
      });
    }
    return changes;
  }

  /** Deletes every row, and takes other columns. */
  #reshape(columns: readonly Column[], commit: number): Change<R>[] {
    const deleted = this.#deleteBeyond(new Map(), commit);
    this.#trim(0);
    this.#shape = new Shape(columns, this.#options);
    return deleted;
  }

  /** Deletes the copies of each row beyond those that are `wanted`. */
  #deleteBeyond(wanted: ReadonlyMap<string, number>, commit: number): Change<R>[] {
    const changes: Change<R>[] = [];
    for (const [key, newest] of this.#entries) {
      const copies = copiesOf(newest);
      copies.length = Math.max(copies.length - (wanted.get(key) ?? 0), 0);
      for (const entry of copies) changes.push(this.#delete(key, entry, commit));
    }
    return changes;
  }

  #insert(identity: string, values: readonly Value[], position: string | undefined, commit: number): Change<R> {
    const entry = this.#put(this.#nextKey++, values, position ?? "", this.#entries.get(identity));
    this.#entries.set(identity, entry);
    return { op: "insert", key: entry.key, row: entry.row, commit };
  }

  #delete(identity: string, entry: Entry<R>, commit: number): Change<R> {
    this.#remove(entry);
    if (entry.twin) this.#entries.set(identity, entry.twin);
    else this.#entries.delete(identity);
    return { op: "delete", key: entry.key, row: entry.row, commit };
  }

  #update(
    identity: string,
    old: Entry<R>,
    values: readonly Value[],
    position: string | undefined = "",
    changedIndexes: readonly number[],
    commit: number,
  ): Change<R> {
    if (position !== old.position) this.#remove(old);
    const entry = this.#put(old.key, values, position, old.twin);
    this.#entries.set(identity, entry);
    const changed = changedIndexes.map((at) => get(this.#shape.names, at));
    return { op: "update", key: entry.key, row: entry.row, old: old.row, changed, changedIndexes, commit };
  }

  /** The server's word is best, since it tells 1.0 from 1.00 within JSON, but a name may be that of several columns. */
  #differing(old: readonly Value[], values: readonly Value[], named?: readonly string[]): number[] {
    const trusted = this.#shape.repeatsNames ? undefined : named;
    const differing: number[] = [];
    this.columns.forEach(({ name }, at) => {
      if (trusted ? trusted[differing.length] === name : !sameValue(old[at], values[at])) differing.push(at);
    });
    return differing;
  }

  #trim(keep: number): void {
    while (this.#tree.size > keep) this.#remove(this.#tree.first as Entry<R>);
  }

  #put(key: number, values: readonly Value[], position: string, twin: Entry<R> | undefined): Entry<R> {
    const entry = { key, row: this.#shape.row(values), position, values, twin };
    this.#tree.put(entry);
    this.#rows = undefined;
    return entry;
  }

  #remove(entry: Entry<R>): void {
    this.#tree.delete(entry);
    this.#rows = undefined;
  }
}

/** Newest first. */
function copiesOf<R>(newest: Entry<R>): Entry<R>[] {
  const copies = [];
  for (let entry: Entry<R> | undefined = newest; entry; entry = entry.twin) copies.push(entry);
  return copies;
}
