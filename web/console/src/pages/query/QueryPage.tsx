import { History as HistoryIcon, Play, ShieldAlert } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";
import { Editor, type EditorHandle, type Excerpt } from "../../editor/Editor";
import { FollowedResult } from "../../result/FollowedResult";
import type { View } from "../../result/ResultPanel";
import { href, navigate, useRoute } from "../../route";
import { useRelations } from "../../session/relations";
import { useUser } from "../../session/user";
import { Button, ErrorNotice, Notice, Page, Panel, Segmented } from "../../ui";
import { History } from "./History";
import { addToHistory, keepDraft, readDraft } from "./memory";
import { OnceResult } from "./OnceResult";
import "./query.css";
import { Suggestions } from "./Suggestions";
import { unaskedRun, useRun } from "./useRun";

const MODES = [
  { value: "live", label: "Live" },
  { value: "once", label: "Once" },
] as const;

const RUN_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ ↵" : "Ctrl ↵";

export default function QueryPage(): ReactNode {
  const user = useUser();
  const linked = useRoute().search.get("sql");
  const [draft] = useState(() => readDraft(user));
  const [text, setText] = useState(draft.text);
  const [seenLink, setSeenLink] = useState<string | null>(null);
  const [lastLinked, setLastLinked] = useState<string>();
  const [mode, setMode] = useState<"live" | "once">("live");
  const [view, setView] = useState<View>("grid");
  const [showsHistory, setShowsHistory] = useState(false);
  const { relations, error: catalogError, refresh } = useRelations();
  const editor = useRef<EditorHandle>(null);

  const { run, start, replace, refused } = useRun(() => (draft.isFollowed ? unaskedRun(draft.text) : undefined), {
    onStatement: refresh,
    onError(excerpt, { position, message, hint }) {
      if (position !== undefined) editor.current?.markError(excerpt, position, [message, hint].join("\n").trim());
    },
  });

  const open = (sql: string): void => {
    setText(sql);
    replace(unaskedRun(sql));
  };
  const ask = (excerpt: Excerpt | undefined, how = mode): void => {
    if (!excerpt?.sql.trim()) return;
    addToHistory(user, excerpt.sql.trim());
    start(excerpt, how);
  };
  const runEditor = (): void => ask(editor.current?.excerpt());

  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    // A key that is held down must not repeat a write.
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat) return;
    if (!document.querySelector("dialog[open]")) runEditor();
  });
  useEffect(() => {
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);

  // A link's text is taken once, and leaves the address so that it cannot come back over later edits.
  if (linked !== seenLink) {
    setSeenLink(linked);
    if (linked !== null) {
      setLastLinked(linked);
      open(linked);
    }
  }
  useEffect(() => {
    if (linked !== null) navigate(href(["query"]), { replace: true });
  }, [linked]);

  const isFollowed = run?.how === "live" && run.excerpt.sql === text;
  useEffect(() => keepDraft(user, { text, isFollowed }), [user, text, isFollowed]);

  const framing = { view, onView: setView, onClose: () => replace(undefined) };
  return (
    <Page
      title="Query"
      fill
      actions={
        <>
          <Button variant="quiet" icon={HistoryIcon} onClick={() => setShowsHistory(true)}>
            History
          </Button>
          <Segmented label="How to run a query" options={MODES} value={mode} onChange={setMode} />
          <Button variant="primary" icon={Play} aria-keyshortcuts="Control+Enter Meta+Enter" onClick={runEditor}>
            Run <kbd aria-hidden>{RUN_KEYS}</kbd>
          </Button>
        </>
      }
    >
      <Panel className="query-editor" flush>
        <Editor ref={editor} value={text} relations={relations} onChange={setText} />
      </Panel>
      {run?.how === "live" && (
        <FollowedResult
          key={run.id}
          {...framing}
          sql={run.excerpt.sql}
          isStream={run.kind === "stream"}
          onRefusal={(error) => refused(run, error)}
          remedy={({ code }) =>
            code === "0A000" && run.kind === "query" ? (
              <Button onClick={() => ask(run.excerpt, "once")}>Run it once</Button>
            ) : (
              code === "55000" && <Button onClick={() => ask(run.excerpt, "live")}>Follow it again</Button>
            )
          }
        />
      )}
      {run?.how === "once" && <OnceResult key={run.id} {...framing} run={run} />}
      {!run && text === lastLinked && (
        <Notice tone="warning" icon={ShieldAlert}>
          This came from a link and may change data, so it has not been run. Read it before you run it.
        </Notice>
      )}
      {!run && catalogError !== undefined && <ErrorNotice error={catalogError} />}
      {!run && relations && text !== lastLinked && <Suggestions relations={relations} onPick={open} />}
      {showsHistory && (
        <History
          onClose={() => setShowsHistory(false)}
          onPick={(sql) => {
            setShowsHistory(false);
            open(sql);
            requestAnimationFrame(() => editor.current?.focus());
          }}
        />
      )}
    </Page>
  );
}
