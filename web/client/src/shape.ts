import type { Value } from "./values.js";

export interface Column {
  readonly name: string;
  /** As in `pg_type`: `int4`, `timestamptz`, or `_text` for an array. */
  readonly type: string;
}

/** A row by column name. A name that repeats gets a suffix: `id`, `id_2`. */
export type Row = Readonly<Record<string, Value>>;

export interface RowOptions {
  /** With `"array"`, a row is its values in the order of the columns. */
  readonly rowMode?: "object" | "array" | undefined;
}

/** Makes a result's rows from their values. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- R is the caller's word for the rows
export class Shape<R> {
  readonly columns: readonly Column[];
  /** A different name for each column. */
  readonly names: readonly string[];
  readonly repeatsNames: boolean;
  readonly #asArrays: boolean;

  constructor(columns: readonly Column[], { rowMode }: RowOptions) {
    this.columns = columns;
    this.names = distinctNames(columns);
    this.repeatsNames = columns.some(({ name }, at) => name !== this.names[at]);
    this.#asArrays = rowMode === "array";
  }

  row(values: readonly Value[]): R {
    // fromEntries defines properties, where an assignment to `__proto__` would set the prototype.
    return (this.#asArrays ? values : Object.fromEntries(this.names.map((name, at) => [name, values[at]]))) as R;
  }

  has(columns: readonly Column[]): boolean {
    return JSON.stringify(columns) === JSON.stringify(this.columns);
  }
}

function distinctNames(columns: readonly Column[]): string[] {
  const taken = new Set(columns.map(({ name }) => name));
  const suffixes = new Map<string, number>();
  return columns.map(({ name }) => {
    let suffix = suffixes.get(name);
    if (suffix === undefined) {
      suffixes.set(name, 2);
      return name;
    }
    while (taken.has(`${name}_${suffix}`)) suffix++;
    suffixes.set(name, suffix + 1);
    return `${name}_${suffix}`;
  });
}
