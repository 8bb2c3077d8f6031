import { Zap } from "lucide-react";
import { type ReactNode, useEffect, useId, useState } from "react";
import { navigate, useRoute } from "../../route";
import { Button, Empty, ErrorNotice, Input, Loading, Page, Panel } from "../../ui";
import { useSubscriberSearch } from "../subscribers/people";
import { findItem, type Inventory, type Item, neighbours, useInventory } from "../system/objects";
import { KindIcon, Problems } from "../system/parts";
import { type Monitor, useMonitor } from "../system/vitals";
import { Inquiry, inquiryHref } from "./Inquiry";
import "./rules.css";

function SubscriberChoice({ item, subscriber }: { item: Item; subscriber: string | undefined }): ReactNode {
  const [text, setText] = useState(subscriber ?? "");
  const [isFocused, setFocused] = useState(false);
  const suggestions = useSubscriberSearch(isFocused ? text : undefined, 10).lastRows;
  const list = useId();
  return (
    <form
      className="row subscriber-choice"
      onSubmit={(event) => {
        event.preventDefault();
        navigate(inquiryHref(item, text));
      }}
    >
      <Input
        type="search"
        aria-label="Subscriber"
        placeholder="Any subscriber"
        list={list}
        value={text}
        onChange={(event) => {
          setText(event.target.value);
          if (event.target.value === "") navigate(inquiryHref(item, undefined));
        }}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
      />
      <datalist id={list}>
        {suggestions?.map(({ id }) => (
          <option key={id} value={id} />
        ))}
      </datalist>
      <Button type="submit">Follow</Button>
    </form>
  );
}

/** The one most likely to be asked about. */
function firstChoice(inventory: Inventory, monitor: Monitor, items: readonly Item[]): Item | undefined {
  const notifies = (item: Item): boolean =>
    neighbours(inventory, item, "downstream").some(({ kind }) => kind === "notification");
  return items.find((item) => monitor.of(item).rule?.status === "failed") ?? items.find(notifies) ?? items[0];
}

export default function RulesPage(): ReactNode {
  const { inventory, error } = useInventory();
  const { monitor, error: monitorError } = useMonitor();
  const { path, search } = useRoute();
  const subscriber = search.get("subscriber") ?? undefined;
  const items = inventory?.items.filter(({ kind }) => kind === "rule" || kind === "notification") ?? [];
  const chosen = inventory && findItem({ ...inventory, items }, path.slice(1));

  // The choice goes in the address, so that it stays when the rule is mended.
  const fallback = inventory && monitor && path.length === 1 && firstChoice(inventory, monitor, items);
  const address = fallback ? inquiryHref(fallback, subscriber) : undefined;
  useEffect(() => {
    if (address !== undefined) navigate(address, { replace: true });
  }, [address]);

  const failure = error ?? monitorError;
  const actions = chosen && <SubscriberChoice key={subscriber} item={chosen} subscriber={subscriber} />;
  return (
    <Page
      title="Rules"
      description="Why didn't my alert fire? Follow it from the event to the message"
      actions={actions}
    >
      {failure !== undefined ? (
        <ErrorNotice error={failure} />
      ) : !inventory || !monitor ? (
        <Loading />
      ) : items.length === 0 ? (
        <Panel>
          <Empty icon={Zap} title="There are no rules or notifications">
            <code>CREATE RULE</code> joins events to subscriptions, and <code>CREATE NOTIFICATION</code> sends the
            result to people.
          </Empty>
        </Panel>
      ) : (
        <div className="split rules">
          <Panel flush>
            <nav className="picker" aria-label="Rules and notifications">
              {items.map((item) => (
                <a
                  key={item.id}
                  href={inquiryHref(item, subscriber)}
                  aria-current={item === chosen}
                  title={`${item.kind} ${item.name}`}
                >
                  <KindIcon kind={item.kind} />
                  <span className="picker-name">{item.name}</span>
                  <Problems
                    problems={monitor
                      .of(item)
                      .problems.slice(0, 1)
                      .map((it) => ({ ...it, label: it.label.replace(/,\s.*/, "") }))}
                  />
                </a>
              ))}
            </nav>
          </Panel>
          <div className="stack">
            {chosen ? (
              <Inquiry key={chosen.id} inventory={inventory} monitor={monitor} item={chosen} subscriber={subscriber} />
            ) : (
              address === undefined && <Empty icon={Zap} title="There is no such rule" />
            )}
          </div>
        </div>
      )}
    </Page>
  );
}
