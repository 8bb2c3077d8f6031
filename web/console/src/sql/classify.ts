import type { SyntaxNode } from "@lezer/common";
import { dialect } from "./dialect";

/**
 * - `query`: one query, whose result can perhaps be followed.
 * - `subscription`: a `SUBSCRIBE` statement, which can only be followed.
 * - `stream`: a `SELECT STREAM`, which can only be followed, and only appends.
 * - `statement`: anything else, or several.
 */
export type SqlKind = "empty" | "query" | "subscription" | "stream" | "statement";

const QUERY_STARTS = new Set(["select", "with", "values", "table", "("]);
const WRITES = new Set(["insert", "update", "delete", "into"]);
const IGNORED = new Set(["LineComment", "BlockComment", ";"]);

function* children(node: SyntaxNode): Generator<SyntaxNode> {
  for (let child = node.firstChild; child; child = child.nextSibling) {
    if (!IGNORED.has(child.name)) yield child;
  }
}

/** A statement's tokens in lower case, with or without those in parentheses. */
function tokens(node: SyntaxNode, sql: string, nested: boolean): string[] {
  return [...children(node)].flatMap((child) => {
    if (child.name !== "Parens") return sql.slice(child.from, child.to).toLowerCase();
    return nested ? tokens(child, sql, nested) : "(";
  });
}

/** Picks the way to send a text. The server still judges it: it refuses to follow anything that writes. */
export function classify(sql: string): SqlKind {
  const [statement, ...others] = [...children(dialect.language.parser.parse(sql).topNode)].filter(
    (node) => !children(node).next().done,
  );
  if (!statement) return "empty";
  if (others.length > 0) return "statement";

  const [first = "", ...rest] = tokens(statement, sql, false);
  const reads = QUERY_STARTS.has(first) && !rest.some((token) => WRITES.has(token));
  if (!reads && first !== "subscribe") return "statement";

  // In `SELECT stream, …` the word is a column's name.
  const all = tokens(statement, sql, true);
  const streams = all.some(
    (token, at) => token === "select" && all[at + 1] === "stream" && !/^(,|\)|as|from|)$/.test(all[at + 2] ?? ""),
  );
  if (streams) return "stream";
  return reads ? "query" : "subscription";
}
