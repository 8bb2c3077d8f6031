import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";
import { type ReactNode, useMemo } from "react";
import { dialect } from "./dialect";
import "./sql.css";

const TOKENS = [
  { tag: tags.keyword, name: "keyword" },
  { tag: tags.typeName, name: "type" },
  { tag: tags.string, name: "string" },
  { tag: [tags.number, tags.bool, tags.null], name: "constant" },
  { tag: tags.comment, name: "comment" },
];

/** The colours of SQL, for the editor. */
export const TOKEN_COLOURS = TOKENS.map(({ tag, name }) => ({ tag, color: `var(--sql-${name})` }));

const highlighter = tagHighlighter(TOKENS.map(({ tag, name }) => ({ tag, class: `sql-${name}` })));

/** SQL to read, in the editor's colours. */
export function SqlText({ sql }: { sql: string }): ReactNode {
  const parts = useMemo(() => {
    const spans: ReactNode[] = [];
    const put = (text: string, className: string): void => {
      spans.push(
        className ? (
          <span key={spans.length} className={className}>
            {text}
          </span>
        ) : (
          text
        ),
      );
    };
    highlightCode(sql, dialect.language.parser.parse(sql), highlighter, put, () => spans.push("\n"));
    return spans;
  }, [sql]);
  return <code className="sql">{parts}</code>;
}
