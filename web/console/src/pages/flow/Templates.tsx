import { Radio } from "lucide-react";
import type { ReactNode } from "react";
import { formatBytes, formatCount, formatNumber } from "../../format";
import { SqlText } from "../../sql/SqlText";
import { ErrorNotice, Panel, Stat } from "../../ui";
import { CloseLink, Links } from "../catalog/Details";
import { Section } from "../catalog/Section";
import { useLiveRows } from "../system/queries";
import type { Bundle } from "./graph";

const SHOWN = 20;

interface Template {
  id: string;
  sql: string;
  bindings: string;
  subscriptions: string;
  bytes: string;
}

/** The details of a bundle: its busiest templates. */
export function Templates({ bundle }: { bundle: Bundle }): ReactNode {
  const { rows, error } = useLiveRows<Template>(
    `SELECT id, left(sql, 2000) AS sql, bindings, subscriptions, bytes FROM tidewatch.templates
     WHERE subscriptions > 0 AND array_to_string(reads, ',') = ANY ($1::text[])
     ORDER BY subscriptions DESC, id LIMIT ${SHOWN}`,
    [bundle.groups.map(({ reads }) => reads.join(",")).sort()],
  );
  const title = (
    <span className="details-title">
      <Radio className="muted" aria-hidden />
      Live queries
    </span>
  );
  return (
    <Panel className="details" title={title} actions={<CloseLink page="flow" />} flush>
      <div className="stack details-section">
        <div className="details-stats">
          <Stat label="Templates">{formatNumber(bundle.templates)}</Stat>
          <Stat label="Subscriptions">{formatNumber(bundle.subscriptions)}</Stat>
        </div>
        <p className="muted">
          Queries that differ only in their constants share a template. Each set of constants is a binding.
        </p>
        {error !== undefined && <ErrorNotice error={error} />}
      </div>
      <Links title="Fed by" items={bundle.inputs} page="flow" />
      <Section title={bundle.templates > SHOWN ? `The ${SHOWN} busiest templates` : "Templates"}>
        <ul className="details-records">
          {rows?.map(({ id, sql, bindings, subscriptions, bytes }) => (
            <li key={id}>
              <p className="muted">
                {formatCount(subscriptions, "subscription")} · {formatCount(bindings, "binding")} · {formatBytes(bytes)}
              </p>
              <SqlText sql={sql} />
            </li>
          ))}
        </ul>
      </Section>
    </Panel>
  );
}
