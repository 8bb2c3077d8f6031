// A design as a query.
import type { Relation } from "../../session/relations";
import { quoteName } from "../../sql/quote";
import { type Aggregate, type Design, type Field, findRelation, freeName, type Source } from "./design";
import { OPERATORS } from "./operators";

/** A column of the result. */
export interface Output {
  id: string;
  name: string;
  sql: string;
  /** The name that it has without `AS`, if that can be relied on. */
  ownName?: string;
}

export function isSummary({ groups, aggregates }: Design): boolean {
  return groups.length + aggregates.length > 0;
}

function plain({ id, name, sql }: Field): Output {
  return { id, name, sql, ownName: name };
}

function aggregated(aggregate: Aggregate, field: Field | undefined): Output {
  if (aggregate.function === "rows" || !field) return { id: "rows", name: "count", sql: "count(*)", ownName: "count" };
  const sql =
    aggregate.function === "distinct" ? `count(DISTINCT ${field.sql})` : `${aggregate.function}(${field.sql})`;
  return { id: `${aggregate.function} ${field.id}`, name: `${aggregate.function}_${field.name}`, sql };
}

function grouped({ groups }: Design, fields: readonly Field[]): Output[] {
  return groups.flatMap(({ field: id, period }) => {
    const field = fields.find((each) => each.id === id);
    if (!field) return [];
    return period
      ? { id: `${period} ${id}`, name: period, sql: `date_trunc('${period}', ${field.sql})` }
      : plain(field);
  });
}

/** The result's columns. No two have the same name, since a view could not hold them. */
export function outputsOf(design: Design, fields: readonly Field[]): Output[] {
  const fieldWith = (id: string): Field | undefined => fields.find((field) => field.id === id);
  const outputs = isSummary(design)
    ? [...grouped(design, fields), ...design.aggregates.map((each) => aggregated(each, fieldWith(each.field)))]
    : fields.filter(({ id }) => !design.hidden.includes(id)).map(plain);
  const names: string[] = [];
  return outputs.map((output) => {
    const alias = names.includes(output.name) ? fieldWith(output.id)?.alias : undefined;
    const name = freeName(alias === undefined ? output.name : `${alias}_${output.name}`, names);
    names.push(name);
    return { ...output, name };
  });
}

/** What a result can be ordered by: a summary by its own columns, and plain rows by any field. */
export function sortKeysOf(design: Design, fields: readonly Field[]): { id: string; label: string; sql: string }[] {
  if (!isSummary(design)) return [...fields];
  return outputsOf(design, fields).map(({ id, name }) => ({ id, label: name, sql: quoteName(name) }));
}

/** The design without the orders whose columns it no longer has. */
export function withSoundOrders(design: Design, fields: readonly Field[]): Design {
  const keys = sortKeysOf(design, fields);
  return { ...design, orders: design.orders.filter(({ by }) => keys.some(({ id }) => id === by)) };
}

const LINE = 80;

function selectList(items: readonly string[]): string {
  const lines = ["SELECT"];
  for (const [at, item] of items.entries()) {
    const last = lines.pop() ?? "";
    const text = at < items.length - 1 ? `${item},` : item;
    lines.push(...(at > 0 && last.length + text.length >= LINE ? [last, `       ${text}`] : [`${last} ${text}`]));
  }
  return lines.join("\n");
}

/** The query, or nothing if it would have no columns. A filter that still lacks its value is left out. */
export function toSql(design: Design, fields: readonly Field[], relations: readonly Relation[]): string | undefined {
  const outputs = outputsOf(design, fields);
  if (outputs.length === 0) return undefined;
  const source = ({ relation, alias }: Source): string =>
    findRelation(relations, relation)?.name === alias ? relation : `${relation} AS ${quoteName(alias)}`;
  const clause = (keyword: string, items: readonly string[], between = ", "): string[] =>
    items.length > 0 ? [`${keyword} ${items.join(between)}`] : [];

  const conditions = design.filters.flatMap(({ field: id, operator, value }) => {
    const [field, rule] = [fields.find((each) => each.id === id), OPERATORS[operator]];
    return field && (rule.example === undefined || value !== "") ? rule.sql(field, value) : [];
  });
  const keys = sortKeysOf(design, fields);
  const orders = design.orders.flatMap(({ by, isDescending }) => {
    const key = keys.find(({ id }) => id === by);
    return key ? key.sql + (isDescending ? " DESC" : "") : [];
  });

  return [
    selectList(outputs.map(({ sql, name, ownName }) => (name === ownName ? sql : `${sql} AS ${quoteName(name)}`))),
    `FROM ${source(design.from)}`,
    ...design.joins.map(
      (join) => `${join.keepsUnmatched ? "LEFT " : ""}JOIN ${source(join)} ON ${join.left} = ${join.right}`,
    ),
    ...clause("WHERE", conditions, design.match === "all" ? "\n  AND " : "\n   OR "),
    ...clause(
      "GROUP BY",
      grouped(design, fields).map(({ sql }) => sql),
    ),
    ...clause("ORDER BY", orders),
    ...clause("LIMIT", /^\d+$/.test(design.limit) ? [design.limit] : []),
  ].join("\n");
}
