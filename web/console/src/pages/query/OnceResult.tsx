import { CircleCheck } from "lucide-react";
import { type ReactNode, useMemo } from "react";
import { TidewatchError } from "tidewatch";
import { formatCount, formatDuration } from "../../format";
import { rowSource } from "../../grid/values";
import { type Framing, ResultPanel } from "../../result/ResultPanel";
import { Badge, Empty, ErrorNotice, Loading, Notice } from "../../ui";
import type { OnceRun } from "./useRun";

const VERBS: Record<string, string | undefined> = { INSERT: "inserted", UPDATE: "updated", DELETE: "deleted" };
const MOST_NOTICES = 3;
const CONNECTION_FAILURE = "08006";

export function OnceResult({ run: { outcome, refusal, mayWrite }, ...framing }: { run: OnceRun } & Framing): ReactNode {
  const answer = outcome && "result" in outcome ? outcome : undefined;
  const rows = useMemo(() => rowSource(answer?.result.rows ?? []), [answer]);
  if (!outcome) {
    return (
      <ResultPanel {...framing} badge={<Badge dot>Running</Badge>}>
        <Loading label="Running" />
      </ResultPanel>
    );
  }
  if ("error" in outcome) {
    const isInDoubt = mayWrite && outcome.error instanceof TidewatchError && outcome.error.code === CONNECTION_FAILURE;
    const badge = (
      <Badge tone="danger" dot>
        Failed
      </Badge>
    );
    return (
      <ResultPanel
        {...framing}
        badge={badge}
        notices={
          <>
            <ErrorNotice error={outcome.error} />
            {isInDoubt && (
              <Notice tone="warning">The statement may have run all the same. Check before you run it again.</Notice>
            )}
          </>
        }
      />
    );
  }

  const { columns, command, count, commit, notices } = outcome.result;
  const verb = VERBS[command];
  return (
    <ResultPanel
      {...framing}
      badge={<Badge>Ran once</Badge>}
      facts={
        <>
          <span className="result-commit">commit {commit}</span>
          <span>{formatDuration(outcome.milliseconds)}</span>
        </>
      }
      notices={
        <>
          {refusal && <Notice>This query cannot be live: {refusal.message}.</Notice>}
          {notices.slice(0, MOST_NOTICES).map(({ message, detail, hint }, at) => (
            <Notice key={at} tone="warning">
              {[message, detail, hint].map((text, line) => text !== undefined && <p key={line}>{text}</p>)}
            </Notice>
          ))}
          {notices.length > MOST_NOTICES && (
            <Notice>{formatCount(notices.length - MOST_NOTICES, "more notice")}</Notice>
          )}
        </>
      }
      table={columns.length > 0 ? { columns, rows } : undefined}
    >
      <Empty icon={CircleCheck} title={verb === undefined ? command : `${formatCount(count ?? 0, "row")} ${verb}`} />
    </ResultPanel>
  );
}
