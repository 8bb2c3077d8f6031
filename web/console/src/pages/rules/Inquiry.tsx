import { CircleAlert, CircleCheck, CircleDashed, CircleX, Clock, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { href } from "../../route";
import { ErrorNotice, Loading, Notice, Panel, type Tone } from "../../ui";
import { type Inventory, type Item, itemPath } from "../system/objects";
import { KindIcon } from "../system/parts";
import type { Monitor } from "../system/vitals";
import { follow, verdict } from "./chain";
import { DeliveriesPanel } from "./DeliveriesPanel";
import { Remedies, Runs, Switch } from "./RulePanel";
import { useFacts } from "./useFacts";

const MARKS: Record<Tone, [icon: LucideIcon, word: string]> = {
  good: [CircleCheck, "sound"],
  accent: [Clock, "waiting"],
  warning: [CircleAlert, "in doubt"],
  danger: [CircleX, "broken"],
  neutral: [CircleDashed, "not reached"],
};

export function inquiryHref(item: Item | undefined, subscriber: string | undefined): string {
  return href(["rules", ...(item ? itemPath(item) : [])], subscriber ? { subscriber } : {});
}

interface InquiryProps {
  inventory: Inventory;
  monitor: Monitor;
  /** A rule or a notification. */
  item: Item;
  subscriber: string | undefined;
}

export function Inquiry({ inventory, monitor, item, subscriber }: InquiryProps): ReactNode {
  const { facts, error } = useFacts(inventory, monitor, item, subscriber);
  if (!facts) return error === undefined ? <Loading /> : <ErrorNotice error={error} />;
  const links = follow(facts);
  const { tone, sentence } = verdict(links);
  const title = (
    <span className="row prose">
      <KindIcon kind={item.kind} />
      {item.name}
    </span>
  );
  const actions = (
    <>
      {facts.person?.subscriber && (
        <a className="button" data-variant="quiet" href={href(["subscribers", facts.person.id])}>
          Subscriber
        </a>
      )}
      <a className="button" data-variant="quiet" href={href(["catalog", ...itemPath(item)])}>
        Definition
      </a>
      {facts.rule && <Switch rule={facts.rule} />}
    </>
  );
  return (
    <>
      <Panel
        title={title}
        description={facts.rule ? `on ${facts.rule.vitals.rule?.trigger ?? ""}` : "notification"}
        actions={actions}
      >
        <section className="verdict" aria-label="Verdict">
          <Notice tone={tone} icon={MARKS[tone][0]}>
            {sentence}
          </Notice>
        </section>
        <ol className="chain" aria-label="Chain">
          {links.map(({ title, tone, figure, note }) => {
            const [Icon, word] = MARKS[tone];
            return (
              <li key={title} data-tone={tone}>
                <Icon role="img" aria-label={word} />
                <h3>{title}</h3>
                <strong title={figure}>{figure}</strong>
                <span title={note}>{note}</span>
              </li>
            );
          })}
        </ol>
        {Number(facts.rule?.vitals.rule?.waiting) > 0 && <Remedies rule={item} />}
      </Panel>
      {facts.notifications.length > 0 && <DeliveriesPanel facts={facts} hrefFor={(id) => inquiryHref(item, id)} />}
      {facts.rule && <Runs rule={facts.rule} now={facts.now} />}
    </>
  );
}
