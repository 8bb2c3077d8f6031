// The tests that a filter can make, and their SQL.
import { quoteLiteral } from "../../sql/quote";
import type { Field } from "./design";

export interface OperatorRule {
  label: string;
  /** An example of its value, if it takes one. */
  example?: string;
  suits: (field: Field) => boolean;
  sql: (field: Field, value: string) => string;
}

const NUMBER = /^-?\d+(\.\d+)?$/;

/** A quoted literal takes the column's type, and the server says so if it cannot. */
function literal({ kind }: Field, value: string): string {
  return kind === "number" && NUMBER.test(value.trim()) ? value.trim() : quoteLiteral(value);
}

const isText = ({ type }: Field): boolean => ["text", "varchar", "bpchar", "name"].includes(type);
const isBoolean = ({ kind }: Field): boolean => kind === "boolean";
const isComparable = (field: Field): boolean => !isBoolean(field) && field.type !== "json";
const always = (): boolean => true;

function comparison(label: string, sign: string): OperatorRule {
  return {
    label,
    example: "value",
    suits: isComparable,
    sql: (field, value) => `${field.sql} ${sign} ${literal(field, value)}`,
  };
}

function pattern(label: string, before: string): OperatorRule {
  const sql = (field: Field, value: string): string =>
    `${field.sql} ILIKE ${quoteLiteral(`${before}${value.replace(/[\\%_]/g, "\\$&")}%`)}`;
  return { label, example: "text", suits: isText, sql };
}

function test(label: string, suits: OperatorRule["suits"], text: string): OperatorRule {
  return { label, suits, sql: (field) => `${field.sql} ${text}` };
}

function age(label: string, sign: string): OperatorRule {
  const sql = (field: Field, value: string): string => `${field.sql} ${sign} now() - interval ${quoteLiteral(value)}`;
  return { label, example: "5 minutes", suits: ({ kind }) => kind === "time", sql };
}

const list: OperatorRule = {
  label: "is one of",
  example: "a, b, c",
  suits: isComparable,
  sql(field, value) {
    const items = value.split(",").map((item) => item.trim());
    const given = items.some(Boolean) ? items.filter(Boolean) : [""];
    return `${field.sql} IN (${given.map((item) => literal(field, item)).join(", ")})`;
  },
};

export const OPERATORS = {
  recent: age("in the last", ">"),
  old: age("older than", "<"),
  equal: comparison("=", "="),
  unequal: comparison("≠", "<>"),
  less: comparison("<", "<"),
  atMost: comparison("≤", "<="),
  greater: comparison(">", ">"),
  atLeast: comparison("≥", ">="),
  list,
  contains: pattern("contains", "%"),
  starts: pattern("starts with", ""),
  empty: test("is empty", isText, "= ''"),
  true: test("is true", isBoolean, "IS TRUE"),
  false: test("is false", isBoolean, "IS FALSE"),
  null: test("is NULL", always, "IS NULL"),
  notNull: test("is not NULL", always, "IS NOT NULL"),
};

export type Operator = keyof typeof OPERATORS;

export function operatorsFor(field: Field): Operator[] {
  return (Object.keys(OPERATORS) as Operator[]).filter((operator) => OPERATORS[operator].suits(field));
}
