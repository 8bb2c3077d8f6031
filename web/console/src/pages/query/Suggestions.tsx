import type { ReactNode } from "react";
import { kindOf } from "../../grid/values";
import type { Relation } from "../../session/relations";
import { quoteName, quoteRelation } from "../../sql/quote";
import { SqlText } from "../../sql/SqlText";

interface Suggestion {
  title: string;
  sql: string;
}

const MOST = 9;

const FIRST_TABLE: Suggestion = {
  title: "Make a first table",
  sql: "CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int);\nINSERT INTO orders VALUES (1, 'ann', 100);",
};

function rowsOf(relation: Relation): Suggestion {
  const from = quoteRelation(relation);
  if (relation.kind === "stream") {
    return { title: `Rows as they come to ${relation.name}`, sql: `SELECT STREAM *\nFROM ${from}` };
  }
  const rising =
    relation.columns.find(({ name, type }) => name === "id" && kindOf(type) === "number") ??
    relation.columns.find(({ type }) => kindOf(type) === "time");
  if (!rising) return { title: `Follow ${relation.name}`, sql: `SELECT * FROM ${from}\nLIMIT 1000` };
  const sql = `SELECT * FROM ${from}\nORDER BY ${quoteName(rising.name)} DESC LIMIT 100`;
  return { title: `The latest of ${relation.name}`, sql };
}

function summaryOf(relation: Relation): Suggestion[] {
  // The first column is most often a key, and a view may be a summary already.
  const label = relation.columns.slice(1).find(({ type }) => type === "text");
  if (!label || relation.kind.endsWith("view")) return [];
  const name = quoteName(label.name);
  const sql = `SELECT ${name}, count(*) FROM ${quoteRelation(relation)}\nGROUP BY 1 ORDER BY 2 DESC LIMIT 50`;
  return [{ title: `Count ${relation.name} by ${label.name}`, sql }];
}

function rateOf(relation: Relation): Suggestion[] {
  const time = relation.columns.find(({ type }) => type.startsWith("timestamp"));
  if (relation.kind !== "stream" && (!time || relation.columns[0]?.name !== "id")) return [];
  const minute = `FLOOR(${relation.kind === "stream" || !time ? "ROWTIME" : quoteName(time.name)} TO MINUTE)`;
  const sql = `SELECT ${minute}, count(*)\nFROM ${quoteRelation(relation)}\nGROUP BY 1 ORDER BY 1 DESC LIMIT 60`;
  return [{ title: `Count ${relation.name} by minute`, sql }];
}

function suggest(relations: readonly Relation[]): Suggestion[] {
  const own = relations.filter(({ schema }) => schema !== "tidewatch");
  // A view is what someone has already found worth looking at.
  const ranked = own.toSorted((a, b) => Number(b.kind.endsWith("view")) - Number(a.kind.endsWith("view")));
  const suggestions = [
    ...ranked.slice(0, 5).map(rowsOf),
    ...ranked.flatMap((each) => [...summaryOf(each), ...rateOf(each)]),
  ];
  if (!relations.some(({ schema, name }) => schema === "tidewatch" && name === "templates")) return suggestions;
  const templates = { title: "What is being followed", sql: "SELECT sql, subscriptions\nFROM tidewatch.templates" };
  return [...(own.length === 0 ? [FIRST_TABLE] : suggestions.slice(0, MOST - 1)), templates];
}

interface SuggestionsProps {
  relations: readonly Relation[];
  onPick: (sql: string) => void;
}

/** Queries to start from, made from what the catalog holds. */
export function Suggestions({ relations, onPick }: SuggestionsProps): ReactNode {
  const suggestions = suggest(relations).slice(0, MOST);
  return (
    <section className="suggestions" aria-label="Suggestions">
      <h2>{suggestions.length > 0 ? "Start from one of these" : "Your role can read no table, view or stream yet"}</h2>
      <div>
        {suggestions.map(({ title, sql }) => (
          <button key={sql} type="button" className="pick" onClick={() => onPick(sql)}>
            <strong>{title}</strong>
            <SqlText sql={sql} />
          </button>
        ))}
      </div>
    </section>
  );
}
