// What the user has picked. It names relations and columns, which may have gone since; `resolve` finds those that stand.
import { type Kind, kindOf } from "../../grid/values";
import type { Relation } from "../../session/relations";
import { quoteName, quoteRelation } from "../../sql/quote";
import type { Operator } from "./operators";

export interface Source {
  /** As SQL has it. */
  relation: string;
  /** Unique within the design. */
  alias: string;
}

export interface Join extends Source {
  keepsUnmatched: boolean;
  /** The ids of a field of an earlier source, and of this one's that must equal it. */
  left: string;
  right: string;
}

export interface Filter {
  field: string;
  operator: Operator;
  value: string;
}

export const PERIODS = ["second", "minute", "hour", "day", "week", "month", "year"] as const;

export interface Group {
  field: string;
  period?: (typeof PERIODS)[number];
}

export interface Aggregate {
  function: "rows" | "count" | "distinct" | "sum" | "avg" | "min" | "max";
  field: string;
}

export interface Order {
  /** An output's id. */
  by: string;
  isDescending: boolean;
}

export interface Design {
  from: Source;
  joins: Join[];
  /** The ids of the fields that are left out. */
  hidden: string[];
  filters: Filter[];
  match: "all" | "any";
  groups: Group[];
  aggregates: Aggregate[];
  orders: Order[];
  limit: string;
}

/** A column of one of the sources. */
export interface Field {
  id: string;
  alias: string;
  name: string;
  type: string;
  kind: Kind;
  /** How the page and the query name it: with its source only if there are several. */
  label: string;
  sql: string;
}

export function startFrom(relation: Relation): Design {
  const from = { relation: quoteRelation(relation), alias: relation.name };
  const none = { joins: [], hidden: [], filters: [], groups: [], aggregates: [], orders: [] };
  return { from, ...none, match: "all", limit: "1000" };
}

export function findRelation(relations: readonly Relation[], name: string): Relation | undefined {
  return relations.find((relation) => quoteRelation(relation) === name);
}

export function fieldsOf({ from, joins }: Design, relations: readonly Relation[]): Field[] {
  return [from, ...joins].flatMap(({ relation, alias }) =>
    (findRelation(relations, relation)?.columns ?? []).map(({ name, type }) => {
      const id = `${quoteName(alias)}.${quoteName(name)}`;
      const [label, sql] = joins.length > 0 ? [`${alias}.${name}`, id] : [name, quoteName(name)];
      return { id, alias, name, type, kind: kindOf(type), label, sql };
    }),
  );
}

/** PostgreSQL cuts a longer name short, and so could make two the same. */
const NAME_BYTES = 63;

/** `wanted`, or if that is taken, `wanted_2` and so on. */
export function freeName(wanted: string, taken: readonly string[]): string {
  for (let attempt = 1; ; attempt++) {
    const suffix = attempt === 1 ? "" : `_${attempt}`;
    const { read } = new TextEncoder().encodeInto(wanted, new Uint8Array(NAME_BYTES - suffix.length));
    const name = wanted.slice(0, read) + suffix;
    if (!taken.includes(name)) return name;
  }
}

/** How likely it is that two columns are meant to be joined. */
function affinity(left: Field, right: Field): number {
  const refersTo = (from: Field, to: Field): boolean =>
    [to.alias, to.alias.replace(/s$/, "")].some((noun) => from.name === `${noun}_${to.name}` || from.name === noun);
  if (left.kind !== right.kind) return 0;
  if (refersTo(left, right) || refersTo(right, left)) return 4;
  if (left.name !== right.name) return 1;
  return left.kind === "time" || left.name === "id" ? 2 : 3;
}

function likeliestJoin(design: Design, relation: Relation, relations: readonly Relation[]): [Join, number] {
  const alias = freeName(
    relation.name,
    [design.from, ...design.joins].map((source) => source.alias),
  );
  const join = { relation: quoteRelation(relation), alias, keepsUnmatched: false, left: "", right: "" };
  const fields = fieldsOf({ ...design, joins: [...design.joins, join] }, relations);
  let best = -1;
  for (const right of fields.filter((field) => field.alias === alias)) {
    for (const left of fields.filter((field) => field.alias !== alias)) {
      if (affinity(left, right) <= best) continue;
      best = affinity(left, right);
      [join.left, join.right] = [left.id, right.id];
    }
  }
  return [join, best];
}

/** A join of the design's sources to this relation, on the likeliest columns. */
export function joinTo(design: Design, relation: Relation, relations: readonly Relation[]): Join {
  return likeliestJoin(design, relation, relations)[0];
}

/** The likeliest next join: to a table that is not used yet, if there is one. */
export function nextJoin(design: Design, relations: readonly Relation[]): Join | undefined {
  const used = [design.from, ...design.joins].map(({ relation }) => relation);
  const ranked = relations.map((relation) => {
    const [join, score] = likeliestJoin(design, relation, relations);
    const isOdd = used.includes(join.relation) || relation.schema === "tidewatch";
    return { join, score: score - (isOdd ? 10 : 0) - (relation.kind.endsWith("view") ? 1.5 : 0) };
  });
  return ranked.sort((a, b) => b.score - a.score)[0]?.join;
}

/** The design without whatever names a relation or a column that is not there. */
export function resolve(design: Design, relations: readonly Relation[]): Design {
  const joins: Join[] = [];
  for (const join of design.joins) {
    const ids = fieldsOf({ ...design, joins: [...joins, join] }, relations).map(({ id }) => id);
    if (ids.includes(join.left) && ids.includes(join.right)) joins.push(join);
  }
  const ids = new Set(fieldsOf({ ...design, joins }, relations).map(({ id }) => id));
  const stands = ({ field }: { field: string }): boolean => ids.has(field);
  return {
    ...design,
    joins,
    hidden: design.hidden.filter((id) => ids.has(id)),
    filters: design.filters.filter(stands),
    groups: design.groups.filter(stands),
    aggregates: design.aggregates.filter((aggregate) => aggregate.function === "rows" || stands(aggregate)),
  };
}
