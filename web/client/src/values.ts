import { TidewatchError } from "./errors.js";

/** A value as the server sends it. `bigint`, `numeric` and times are strings. */
export type Value = null | boolean | number | string | readonly Value[] | { readonly [key: string]: Value };

/** A value for `$1`, `$2` and so on. An array is an SQL array, bytes are `bytea`, and any other object is JSON. */
export type Parameter = null | boolean | number | bigint | string | object;

/** Quotes a name for use in SQL text. Several make a qualified name: `"sales"."orders"`. */
export function quoteIdentifier(...names: [string, ...string[]]): string {
  return names.map((name) => `"${name.replaceAll('"', '""')}"`).join(".");
}

/** JSON for the server. `JSON.stringify` alone would turn NaN, a bad date or a missing parameter into NULL. */
export function encode(message: unknown): string {
  return JSON.stringify(message, function (this: Record<string, unknown>, key: string, value: unknown): unknown {
    const original = this[key];
    if (original instanceof Uint8Array) {
      return `\\x${Array.from(original, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
    }
    if (original instanceof Date && value === null) {
      throw new TidewatchError({ code: "22007", message: "a Date is invalid" });
    }
    if (value === undefined && Array.isArray(this)) {
      throw new TidewatchError({ code: "22023", message: "a value is undefined", hint: "Pass null for NULL." });
    }
    return typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)) ? String(value) : value;
  });
}

export function sameValue(a: Value | undefined, b: Value | undefined): boolean {
  return Object.is(a, b) || (typeof a === "object" && JSON.stringify(a) === JSON.stringify(b));
}
