import {
  acceptCompletion,
  autocompletion,
  closeBrackets,
  closeBracketsKeymap,
  closeCompletion,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { Compartment, type Transaction } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { type ReactNode, type Ref, useEffectEvent, useImperativeHandle, useLayoutEffect, useRef } from "react";
import type { Relation } from "../session/relations";
import { sqlLanguage } from "./completion";
import { editorTheme } from "./theme";

/** A part of the editor's text, and where it starts. */
export interface Excerpt {
  sql: string;
  offset: number;
}

export interface EditorHandle {
  /** The selection, or with none the whole text. */
  excerpt: () => Excerpt;
  /** Marks the word at a server's `position` within an excerpt, unless that has been edited since. */
  markError: (excerpt: Excerpt, position: number, message: string) => void;
  focus: () => void;
}

interface EditorProps {
  ref: Ref<EditorHandle>;
  value: string;
  relations: readonly Relation[] | undefined;
  onChange: (value: string) => void;
}

const language = new Compartment();

function excerptOf({ state }: EditorView): Excerpt {
  const { from, to, empty } = state.selection.main;
  return empty ? { sql: state.doc.toString(), offset: 0 } : { sql: state.sliceDoc(from, to), offset: from };
}

function markError(view: EditorView, { sql, offset }: Excerpt, position: number, message: string): void {
  if (view.state.sliceDoc(offset, offset + sql.length) !== sql) return;
  // The server counts characters from 1, and the editor UTF-16 units from 0. "At end of input" marks the last word.
  const before = Array.from(sql)
    .slice(0, position - 1)
    .join("");
  const start = sql.slice(before.length).trim() === "" ? Math.max(sql.search(/\S+\s*$/), 0) : before.length;
  const [word = ""] = /^(?:(?:[\p{L}\p{N}_$.]|"[^"]*")+|'[^']*'|.)/u.exec(sql.slice(start)) ?? [];
  const from = offset + start;
  view.dispatch(setDiagnostics(view.state, [{ from, to: from + word.length, severity: "error", message }]), {
    effects: EditorView.scrollIntoView(from),
  });
}

function clearError(view: EditorView): void {
  view.dispatch(setDiagnostics(view.state, []));
}

/** These keys run the text wherever the focus is, so the page listens for them. Here they only must not edit it. */
function leaveToPage(view: EditorView): boolean {
  closeCompletion(view);
  return true;
}

/** Left to type over coloured text, Chromium gives the new text an inline style, which the security policy reports. */
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { from, to, empty } = view.state.selection.main;
    if (inputType !== "insertText" || data === null || empty) return false;
    const insert = (): Transaction => view.state.update(view.state.replaceSelection(data), { userEvent: "input.type" });
    const isHandled = view.state.facet(EditorView.inputHandler).some((handle) => handle(view, from, to, data, insert));
    if (!isHandled) view.dispatch(insert());
    return true;
  },
});

export function Editor({ ref, value, relations, onChange }: EditorProps): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const changed = useEffectEvent(onChange);

  useLayoutEffect(() => {
    if (!host.current) return;
    // In a shadow root CodeMirror adopts its style sheets. Elsewhere it adds a <style>, which a strict policy forbids.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    const editor = new EditorView({
      root,
      parent: root,
      extensions: [
        keymap.of([
          { key: "Mod-Enter", run: leaveToPage },
          { key: "Ctrl-Enter", run: leaveToPage },
          { key: "Tab", run: acceptCompletion },
          ...closeBracketsKeymap,
          ...defaultKeymap,
          ...historyKeymap,
        ]),
        typeOverSelection,
        history(),
        lineNumbers(),
        bracketMatching(),
        closeBrackets(),
        autocompletion({ icons: false }),
        placeholder("Write a query, and its result stays current."),
        language.of([]),
        editorTheme,
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        EditorView.updateListener.of((update) => {
          if (update.docChanged) changed(update.state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    // On a phone that would cover half of the page with a keyboard.
    if (matchMedia("(pointer: fine)").matches) editor.focus();
    return () => {
      editor.destroy();
    };
  }, []);

  useLayoutEffect(() => {
    view.current?.dispatch({ effects: language.reconfigure(sqlLanguage(relations ?? [])) });
  }, [relations]);

  // In the same task as the render, or a key typed meanwhile would be undone by the value from before it.
  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor) return;
    const { doc } = editor.state;
    const insert = editor.state.toText(value);
    if (!doc.eq(insert)) {
      editor.dispatch({ changes: { from: 0, to: doc.length, insert }, selection: { anchor: insert.length } });
    }
    clearError(editor);
  }, [value]);

  useImperativeHandle(
    ref,
    () => ({
      excerpt: () => {
        if (!view.current) return { sql: "", offset: 0 };
        clearError(view.current);
        return excerptOf(view.current);
      },
      markError: (excerpt, position, message) => {
        if (view.current) markError(view.current, excerpt, position, message);
      },
      focus: () => view.current?.focus(),
    }),
    [],
  );

  return <div ref={host} className="editor" />;
}
