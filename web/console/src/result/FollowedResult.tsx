import { Pause, Play, Radio } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import type { LiveResult, TidewatchError } from "tidewatch";
import { formatCount, formatNumber, formatRate } from "../format";
import type { Activity } from "../grid/activity";
import { type Followed, STREAM_ROWS, useResult } from "../grid/useResult";
import type { Values } from "../grid/values";
import { Badge, Empty, ErrorNotice, IconButton, Loading, Notice, type Tone } from "../ui";
import { type Framing, ResultPanel } from "./ResultPanel";

const RATE_SECONDS = 3;

function ChangeRate({ activity }: { activity: Activity }): ReactNode {
  const [rate, setRate] = useState<number>();
  useEffect(() => {
    const read = (): { at: number; changes: number } => ({ at: performance.now(), changes: activity.changes });
    const readings = [read()];
    const timer = setInterval(() => {
      const now = read();
      const then = (readings.length < RATE_SECONDS ? readings[0] : readings.shift()) ?? now;
      readings.push(now);
      setRate((1000 * (now.changes - then.changes)) / (now.at - then.at));
    }, 1000);
    return () => clearInterval(timer);
  }, [activity]);
  if (rate === undefined) return null;
  const figure = formatRate(rate).replace("/s", "");
  return <span>{figure === "1" ? "1 change/s" : `${figure} changes/s`}</span>;
}

function describe({ status, commit }: LiveResult<Values>, isPaused: boolean, isStream: boolean): [Tone, string] {
  if (status === "failed") return ["danger", commit === undefined ? "Failed" : "Ended"];
  if (status === "stale") return ["warning", "Out of date"];
  if (status !== "live") return ["neutral", "Starting"];
  return isPaused ? ["warning", "Paused"] : ["good", isStream ? "Streaming" : "Live"];
}

interface FollowedResultProps extends Followed, Framing {
  /** Hears that the query could not be started. */
  onRefusal?: (error: TidewatchError) => void;
  /** Shown after an error. */
  remedy?: (error: TidewatchError) => ReactNode;
}

/** A query's live result. Give each query a `key` of its own. */
export function FollowedResult({
  sql,
  isStream = false,
  onRefusal,
  remedy,
  ...framing
}: FollowedResultProps): ReactNode {
  const [latest, activity] = useResult({ sql, isStream });
  const [paused, setPaused] = useState<LiveResult<Values>>();
  const { columns, rows, commit } = paused ?? latest;
  const { status, error, gaps } = latest;
  const hasStarted = latest.commit !== undefined;

  const refused = useEffectEvent((cause: TidewatchError) => onRefusal?.(cause));
  useEffect(() => {
    if (error && !hasStarted) refused(error);
  }, [error, hasStarted]);

  const [tone, state] = describe(latest, paused !== undefined, isStream);
  const empty = isStream ? (
    <Empty icon={Radio} title="Waiting for rows">
      A stream gives each row from now on, once it is final.
    </Empty>
  ) : (
    <Empty title="No rows">Any that come to match will appear here.</Empty>
  );
  return (
    <ResultPanel
      {...framing}
      badge={
        <Badge tone={tone} dot>
          {state}
        </Badge>
      }
      facts={
        hasStarted && (
          <>
            {isStream && rows.length === STREAM_ROWS && <span>the latest of {formatNumber(activity.changes)}</span>}
            <span className="result-commit">commit {commit}</span>
            {status === "live" && <ChangeRate activity={activity} />}
          </>
        )
      }
      actions={
        <IconButton
          icon={paused ? Play : Pause}
          label={paused ? "Resume" : "Pause"}
          onClick={() => setPaused(paused ? undefined : latest)}
        />
      }
      notices={
        <>
          {error && <ErrorNotice error={error} />}
          {error && remedy?.(error)}
          {gaps > 0 && (
            <Notice tone="warning">
              Rows may be missing: the stream could not be resumed after {formatCount(gaps, "lost connection")}.
            </Notice>
          )}
        </>
      }
      table={
        hasStarted
          ? { columns, rows, activity, isLive: status === "live" && !paused, followsEnd: isStream, empty }
          : undefined
      }
    >
      {!error && <Loading label="Reading the result" />}
    </ResultPanel>
  );
}
