import { Fragment, type ReactNode } from "react";
import { formatBytes, formatDuration, formatNumber, formatRate, formatTime } from "../../format";
import { Stat } from "../../ui";
import type { Item } from "../system/objects";
import { Sparkline } from "../system/parts";
import type { StreamState } from "../system/streams";
import { formatBacklog, type Vitals } from "../system/vitals";

type Facts = [name: string, value: string | null | undefined][];

function streamFacts({ rows, bytes, watermark, latest, lag, lateness, retention }: StreamState): Facts {
  return [
    ["Published", formatNumber(rows)],
    ["Latest row", latest && formatTime(latest)],
    [
      "Watermark",
      lag === 0 && lateness === null ? "follows the clock" : watermark ? formatTime(watermark) : "none yet",
    ],
    ["Lateness", lateness === null ? null : formatDuration(lateness)],
    ["Retention", retention === null ? "keeps all" : formatDuration(retention)],
    ["Size", formatBytes(bytes)],
  ];
}

/** An object's live figures: the chief ones large, and the rest in a list. */
export function Figures({ item, vitals }: { item: Item; vitals: Vitals }): ReactNode {
  const { rows, stream, link, rule, messages } = vitals;
  const chief: Facts = [
    ["Rows", rows === undefined ? null : formatNumber(rows)],
    ["Rate", stream && formatRate(stream.rate ?? 0)],
    ["Watermark lag", stream?.lag ? formatDuration(stream.lag) : null],
    [item.kind === "sink" ? "Rows written" : "Rows read", link && formatNumber(link.rows)],
    ["Lag", link && formatBacklog(link)],
    ["Sent", ["channel", "notification"].includes(item.kind) ? formatNumber(messages.get("sent") ?? 0) : null],
    ["Pending", messages.has("pending") ? formatNumber(messages.get("pending") ?? 0) : null],
  ];
  const others: Facts = [
    ...(stream ? streamFacts(stream) : []),
    ["Type", link?.type],
    ["Position", link?.position],
    ["Status", rule?.status],
    ["Runs on", rule?.trigger],
    ["Next due", rule?.next_due && formatTime(rule.next_due)],
  ];
  return (
    <>
      <div className="details-stats">
        {chief.map(
          ([name, value]) =>
            value && (
              <Stat key={name} label={name}>
                {value}
              </Stat>
            ),
        )}
      </div>
      {stream && <Sparkline values={stream.history} />}
      <dl className="details-facts">
        {others.map(
          ([name, value]) =>
            value && (
              <Fragment key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </Fragment>
            ),
        )}
      </dl>
    </>
  );
}
