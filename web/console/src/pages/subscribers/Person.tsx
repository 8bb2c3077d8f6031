import { Pencil, Stethoscope, Trash2, UserX } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useTidewatch } from "tidewatch/react";
import { href, navigate } from "../../route";
import { Button, Checkbox, Empty, ErrorNotice, IconButton, Loading, Notice, Panel, useAction } from "../../ui";
import type { Inventory } from "../system/objects";
import { Confirm } from "../system/parts";
import { Devices } from "./Devices";
import { type Subscriber, useSubscriber, useSubscriptionTables } from "./people";
import { type FormField, RowForm, updateRow, type Values } from "./RowForm";
import { Subscriptions } from "./Subscriptions";

export const SUBSCRIBERS = "tidewatch.subscribers";

export function settingFields(subscriber?: Subscriber): FormField[] {
  return [
    { column: "locale", label: "Locale", placeholder: "en-US", initial: subscriber?.locale },
    {
      column: "time_zone",
      label: "Time zone",
      placeholder: "UTC",
      initial: subscriber?.time_zone,
      suggestions: Intl.supportedValuesOf("timeZone"),
    },
  ];
}

interface PersonProps {
  id: string;
  inventory: Inventory;
  /** Hears that the subscriber's own row has been written. */
  onChange: () => void;
}

export function Person({ id, inventory, onChange }: PersonProps): ReactNode {
  const client = useTidewatch();
  const { rows, error } = useSubscriber(id);
  const { tables, error: tablesError } = useSubscriptionTables(inventory);
  const [isEditing, setEditing] = useState(false);
  const update = (values: Values): Promise<void> => updateRow(client, SUBSCRIBERS, [["id", id]], values).then(onChange);
  const enable = useAction((enabled: boolean) => update([["enabled", String(enabled)]]));
  const remove = async (): Promise<void> => {
    await client.query(`DELETE FROM ${SUBSCRIBERS} WHERE id = $1`, [id]);
    onChange();
    navigate(href(["subscribers"]));
  };

  if (error !== undefined) return <ErrorNotice error={error} />;
  if (!rows) return <Loading />;
  const [subscriber] = rows;
  if (!subscriber) return <Empty icon={UserX} title="There is no such subscriber" />;
  const failure = enable.error ?? tablesError;
  return (
    <>
      <Panel>
        <div className="person">
          <span className="person-initial" aria-hidden>
            {/^./u.exec(id)?.[0]}
          </span>
          <div>
            <h2 className="prose">{id}</h2>
            <p className="muted prose">
              {subscriber.locale} · {subscriber.time_zone}
            </p>
          </div>
          <div className="row">
            <Checkbox checked={subscriber.enabled} onChange={(event) => enable.run(event.target.checked)}>
              Enabled
            </Checkbox>
            <a className="button" href={href(["rules"], { subscriber: id })}>
              <Stethoscope aria-hidden />
              Follow alerts
            </a>
            <Button icon={Pencil} onClick={() => setEditing(true)}>
              Edit
            </Button>
            <Confirm
              title={`Remove ${id}?`}
              verb="Remove"
              act={remove}
              button={(ask) => <IconButton icon={Trash2} label="Remove this subscriber" onClick={ask} />}
            >
              Their devices go too. Their subscriptions stay, unless the table has a foreign key that cascades.
            </Confirm>
          </div>
        </div>
        {failure !== undefined && <ErrorNotice error={failure} />}
      </Panel>
      <Devices
        subscriber={id}
        channels={inventory.items.filter(({ kind }) => kind === "channel").map(({ name }) => name)}
      />
      {tables?.map((each) => (
        <Subscriptions key={each.table.id} subscriber={subscriber} of={each} />
      ))}
      {tables?.length === 0 && (
        <Notice>
          Subscriptions are rows of your own tables. A table appears here once it refers to <code>{SUBSCRIBERS}</code>,
          or has a text column named <code>subscriber</code>.
        </Notice>
      )}
      {isEditing && (
        <RowForm
          title={`Edit ${id}`}
          verb="Save"
          fields={settingFields(subscriber)}
          save={update}
          onClose={() => setEditing(false)}
        />
      )}
    </>
  );
}
