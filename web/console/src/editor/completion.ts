import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { sql, type SQLNamespace } from "@codemirror/lang-sql";
import { syntaxTree } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { typeLabel } from "../grid/values";
import type { Relation } from "../session/relations";
import { dialect, FUNCTIONS } from "../sql/dialect";
import { quoteName } from "../sql/quote";

function named(name: string, type: string, detail: string, boost = 0): Completion {
  return { label: name, apply: quoteName(name), type, detail, boost };
}

function columnsOf(relation: Relation): Completion[] {
  return relation.columns.map(({ name, type }) => named(name, "property", typeLabel(type), 2));
}

function namespace(relations: readonly Relation[]): SQLNamespace {
  // The library reads a dot in a key as a path.
  const key = (name: string): string => name.replaceAll(".", "\\.");
  const schemas = [...new Set(relations.map(({ schema }) => schema))];
  return Object.fromEntries(
    schemas.map((schema) => {
      const members = relations
        .filter((relation) => relation.schema === schema)
        .map((relation): [string, SQLNamespace] => [
          key(relation.name),
          { self: named(relation.name, "class", relation.kind, 1), children: columnsOf(relation) },
        ]);
      return [key(schema), { self: named(schema, "namespace", "schema"), children: Object.fromEntries(members) }];
    }),
  );
}

const functions = FUNCTIONS.map((label) => ({ label, type: "function", detail: "function", boost: -2 }));

/** The library offers columns only after a dot. This offers those of each relation that the statement names. */
function bareNames(relations: readonly Relation[], context: CompletionContext): CompletionResult | null {
  const word = context.matchBefore(/\w*/);
  if (!word || (word.text === "" && !context.explicit) || context.matchBefore(/\.\w*/)) return null;
  let node = syntaxTree(context.state).resolveInner(context.pos, -1);
  if (/String|Comment|Quoted|Number/.test(node.name)) return null;
  while (node.name !== "Statement" && node.parent) node = node.parent;

  const mentioned = new Set<string>();
  node.cursor().iterate(({ name, from, to }) => {
    const text = (): string => context.state.sliceDoc(from, to);
    if (name === "QuotedIdentifier") mentioned.add(text().slice(1, -1));
    else if (name === "Identifier" || name === "Keyword") mentioned.add(text().toLowerCase());
  });
  const columns = relations
    .filter(({ schema, name }) => mentioned.has(name) && (schema === "public" || mentioned.has(schema)))
    .flatMap(columnsOf);
  return { from: word.from, options: [...columns, ...functions], validFor: /^\w*$/ };
}

/** The language, with completion of its keywords and of these relations and their columns. */
export function sqlLanguage(relations: readonly Relation[]): Extension {
  return [
    sql({ dialect, schema: namespace(relations), defaultSchema: "public", upperCaseKeywords: true }),
    dialect.language.data.of({ autocomplete: (context: CompletionContext) => bareNames(relations, context) }),
  ];
}
