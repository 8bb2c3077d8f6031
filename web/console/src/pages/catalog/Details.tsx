import { KeyRound, Play, Stethoscope, X } from "lucide-react";
import type { ReactNode } from "react";
import { href } from "../../route";
import { SqlText } from "../../sql/SqlText";
import { CopyButton, ErrorNotice, Notice, Panel } from "../../ui";
import { type Inventory, type Item, type ItemColumn, itemPath, kindOf, liveHref, neighbours } from "../system/objects";
import { ItemLink, KindIcon, Problems } from "../system/parts";
import { firstError, useLiveRows } from "../system/queries";
import type { Vitals } from "../system/vitals";
import "./details.css";
import { Figures } from "./Figures";
import { LateRows, RejectedRows } from "./SetAside";
import { Section } from "./Section";

export function CloseLink({ page }: { page: string }): ReactNode {
  return (
    <a
      className="button icon-button"
      data-variant="quiet"
      href={href([page])}
      aria-label="Close the details"
      title="Close"
    >
      <X aria-hidden />
    </a>
  );
}

function Columns({ columns }: { columns: readonly ItemColumn[] }): ReactNode {
  const notes = ({ not_null, in_key, generated, default_value, referred_table, comment }: ItemColumn): string => {
    const filled = generated ? "generated" : default_value !== null && `default ${default_value}`;
    const all = [not_null && !in_key && "not null", filled, referred_table && `→ ${referred_table}`, comment];
    return all.filter(Boolean).join(" · ");
  };
  return (
    <table className="details-columns" aria-label="Columns">
      <tbody>
        {columns.map((column) => (
          <tr key={column.name}>
            <th scope="row">
              {column.name}
              {column.in_key && <KeyRound role="img" aria-label="key" />}
            </th>
            <td className="mono sql-type">{column.type}</td>
            <td className="muted">{notes(column)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Links({ title, items, page }: { title: string; items: readonly Item[]; page: string }): ReactNode {
  if (items.length === 0) return null;
  return (
    <Section title={title}>
      <div className="row details-links">
        {items.map((item) => (
          <ItemLink key={item.id} item={item} to={href([page, ...itemPath(item)])} />
        ))}
      </div>
    </Section>
  );
}

interface DetailsProps {
  /** The page that it is on, to which its links keep. */
  page: string;
  item: Item;
  inventory: Inventory;
  vitals: Vitals;
}

export function Details({ page, item, inventory, vitals }: DetailsProps): ReactNode {
  const columns = useLiveRows<ItemColumn>("SELECT * FROM tidewatch.columns WHERE object_id = $1 ORDER BY position", [
    item.id,
  ]);
  const written = useLiveRows<{ definition: string | null; comment: string | null }>(
    "SELECT definition, comment FROM tidewatch.objects WHERE id = $1",
    [item.id],
  );
  const { definition, comment } = written.rows?.[0] ?? {};
  const error = firstError(columns, written);
  const fault = vitals.link?.error ?? vitals.rule?.error;

  const title = (
    <span className="details-title">
      <KindIcon kind={item.kind} />
      {item.name}
    </span>
  );
  return (
    <Panel className="details" title={title} description={item.kind} actions={<CloseLink page={page} />} flush>
      <div className="stack details-section">
        <div className="row">
          {kindOf(item.kind).hasRows && (
            <a className="button" data-variant="primary" href={liveHref(item)}>
              <Play aria-hidden />
              Query live
            </a>
          )}
          {["rule", "notification"].includes(item.kind) && (
            <a className="button" href={href(["rules", ...itemPath(item)])}>
              <Stethoscope aria-hidden />
              {item.kind === "rule" ? "Runs and deliveries" : "Deliveries"}
            </a>
          )}
          <Problems problems={vitals.problems} />
        </div>
        {comment && <p className="prose">{comment}</p>}
        {fault && <Notice tone="danger">{fault}</Notice>}
        {error !== undefined && <ErrorNotice error={error} />}
        <Figures item={item} vitals={vitals} />
      </div>
      {vitals.stream && <LateRows stream={item.name} />}
      {vitals.rejected > 0 && <RejectedRows source={item.name} />}
      {!!columns.rows?.length && (
        <Section title="Columns">
          <Columns columns={columns.rows} />
        </Section>
      )}
      <Links title="Fed by" items={neighbours(inventory, item, "upstream")} page={page} />
      <Links title="Feeds" items={neighbours(inventory, item, "downstream")} page={page} />
      {definition && (
        <Section title="Definition" action={<CopyButton label="Copy the definition" text={() => definition} />}>
          <div className="code-block">
            <SqlText sql={definition} />
          </div>
        </Section>
      )}
    </Panel>
  );
}
