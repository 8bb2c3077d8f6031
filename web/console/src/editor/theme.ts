import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { TOKEN_COLOURS } from "../sql/SqlText";

export const editorTheme: Extension = [
  syntaxHighlighting(HighlightStyle.define(TOKEN_COLOURS)),
  EditorView.theme({
    "&": { maxHeight: "34dvh", fontSize: "var(--editor-text)" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "20px", overflow: "auto", scrollbarWidth: "thin" },
    ".cm-content": { minHeight: "80px", padding: "10px 0", caretColor: "var(--text)" },
    ".cm-line": { padding: "0 12px 0 4px" },
    ".cm-placeholder": { color: "var(--text-faint)" },
    ".cm-gutters": { border: "none", background: "var(--surface)", color: "var(--text-faint)" },
    ".cm-lineNumbers .cm-gutterElement": { minWidth: "36px", padding: "0 10px", fontSize: "var(--text-xs)" },
    "&.cm-focused .cm-matchingBracket": { background: "var(--pressed)", borderRadius: "2px" },
    // The library's own underline is an image in a data: address, which the security policy forbids.
    ".cm-lintRange.cm-lintRange-error": {
      padding: 0,
      background: "var(--danger-soft)",
      textDecoration: "underline wavy var(--danger) 1px",
      textUnderlineOffset: "3px",
    },
    ".cm-tooltip": {
      overflow: "hidden",
      border: "1px solid var(--line)",
      borderRadius: "var(--radius)",
      background: "var(--surface-raised)",
      boxShadow: "var(--shadow-lg)",
    },
    ".cm-diagnostic": { maxWidth: "60ch", padding: "6px 10px", borderLeftColor: "var(--danger)" },
    ".cm-tooltip.cm-tooltip-autocomplete > ul": {
      maxHeight: "248px",
      padding: "4px",
      fontFamily: "var(--mono)",
      fontSize: "var(--text-sm)",
      scrollbarWidth: "thin",
    },
    ".cm-tooltip.cm-tooltip-autocomplete > ul > li": {
      display: "flex",
      gap: "24px",
      padding: "0 8px",
      borderRadius: "4px",
      lineHeight: "24px",
    },
    ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": {
      background: "var(--accent-soft)",
      color: "var(--text)",
    },
    ".cm-completionMatchedText": { color: "var(--accent)", textDecoration: "none" },
    ".cm-completionDetail": {
      marginLeft: "auto",
      color: "var(--text-muted)",
      fontFamily: "var(--sans)",
      fontStyle: "normal",
    },
  }),
];
