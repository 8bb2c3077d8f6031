// The rows that came late or could not be taken.
import type { ReactNode } from "react";
import { formatDuration, formatTime } from "../../format";
import { queryHref } from "../../route";
import { quoteLiteral } from "../../sql/quote";
import { ErrorNotice } from "../../ui";
import { type Answer, usePolledRows } from "../system/queries";
import { Section } from "./Section";

const SHOWN = 5;

interface Entry {
  where: string;
  why: string;
  record: string | null;
}

interface ListProps<R> {
  title: string;
  answer: Answer<R>;
  entry: (row: R) => Entry;
  /** The query for all of them. */
  all: string;
}

function List<R>({ title, answer: { rows, error }, entry, all }: ListProps<R>): ReactNode {
  if (error === undefined && !rows?.length) return null;
  return (
    <Section title={title} action={<a href={queryHref(all)}>Query all</a>}>
      {error !== undefined && <ErrorNotice error={error} />}
      <ul className="details-records">
        {rows?.map(entry).map(({ where, why, record }, at) => (
          <li key={at}>
            <p>
              {why} <span className="muted">· {where}</span>
            </p>
            {record !== null && <code>{record}</code>}
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function LateRows({ stream }: { stream: string }): ReactNode {
  const answer = usePolledRows<{ event_time: string; watermark: string; data: string | null }>(
    `SELECT event_time, watermark, left(data::text, 500) AS data FROM tidewatch.late_rows
     WHERE stream = $1 ORDER BY ROWTIME DESC LIMIT ${SHOWN}`,
    [stream],
  );
  return (
    <List
      title="Latest late rows"
      answer={answer}
      entry={({ event_time, watermark, data }) => ({
        where: formatTime(event_time),
        why: `${formatDuration(Date.parse(watermark) - Date.parse(event_time))} behind the watermark`,
        record: data,
      })}
      all={`SELECT ROWTIME, * FROM tidewatch.late_rows WHERE stream = ${quoteLiteral(stream)}`}
    />
  );
}

export function RejectedRows({ source }: { source: string }): ReactNode {
  const answer = usePolledRows<Entry>(
    `SELECT place AS where, error AS why, left(record, 500) AS record FROM tidewatch.rejected_rows
     WHERE source = $1 ORDER BY ROWTIME DESC LIMIT ${SHOWN}`,
    [source],
  );
  const all = `SELECT ROWTIME, * FROM tidewatch.rejected_rows WHERE source = ${quoteLiteral(source)}`;
  return <List title="Latest rejected rows" answer={answer} entry={(row) => row} all={all} />;
}
