import { Pencil, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useTidewatch } from "tidewatch/react";
import {
  Badge,
  Button,
  Checkbox,
  ErrorNotice,
  IconButton,
  Loading,
  Panel,
  Table,
  type TableColumn,
  useAction,
} from "../../ui";
import { Confirm } from "../system/parts";
import { type Device, useDevices } from "./people";
import { type FormField, insertRow, RowForm, updateRow, type Values } from "./RowForm";

const TABLE = "tidewatch.devices";

function fields(channels: readonly string[], device?: Device): FormField[] {
  const only = channels.length === 1 ? channels[0] : undefined;
  return [
    { column: "name", label: "Name", required: true, placeholder: "work", initial: device?.name },
    { column: "channel", label: "Channel", required: true, suggestions: channels, initial: device?.channel ?? only },
    { column: "address", label: "Address", hint: "A mail address, or a webhook's URL", initial: device?.address },
  ];
}

export function Devices({ subscriber, channels }: { subscriber: string; channels: readonly string[] }): ReactNode {
  const client = useTidewatch();
  const { rows, error } = useDevices(subscriber);
  const [edited, setEdited] = useState<Device | "new">();
  const update = ({ name }: Device, values: Values): Promise<void> =>
    updateRow(
      client,
      TABLE,
      [
        ["subscriber", subscriber],
        ["name", name],
      ],
      values,
    );
  const enable = useAction((device: Device, enabled: boolean) => update(device, [["enabled", String(enabled)]]));

  const columns: TableColumn<Device>[] = [
    { header: "Name", cell: ({ name }) => <span className="prose">{name}</span> },
    {
      header: "Channel",
      cell: ({ channel, has_channel }) => (
        <span className="row prose">
          {channel}
          {!has_channel && <Badge tone="danger">no such channel</Badge>}
        </span>
      ),
    },
    { header: "Address", cell: ({ address }) => <span className="prose">{address}</span> },
    {
      header: "Enabled",
      cell: (device) => (
        <div className="device-controls">
          <Checkbox
            aria-label={`${device.name} is enabled`}
            checked={device.enabled}
            onChange={(event) => enable.run(device, event.target.checked)}
          />
          <IconButton icon={Pencil} label={`Edit ${device.name}`} onClick={() => setEdited(device)} />
          <Confirm
            title={`Remove the device ${device.name}?`}
            verb="Remove"
            act={() =>
              client.query(`DELETE FROM ${TABLE} WHERE subscriber = $1 AND name = $2`, [subscriber, device.name])
            }
            button={(ask) => <IconButton icon={Trash2} label={`Remove ${device.name}`} onClick={ask} />}
          >
            Messages that are waiting for it become undeliverable.
          </Confirm>
        </div>
      ),
    },
  ];
  const failure = error ?? enable.error;
  const close = (): void => setEdited(undefined);
  return (
    <Panel
      className="devices"
      title="Devices"
      actions={
        <Button icon={Plus} onClick={() => setEdited("new")}>
          Add a device
        </Button>
      }
      flush
    >
      {failure !== undefined && <ErrorNotice error={failure} />}
      {rows ? (
        <Table
          label="Devices"
          columns={columns}
          rows={rows}
          rowKey={({ name }) => name}
          empty={<p className="panel-note">Nothing can be sent until there is a device.</p>}
        />
      ) : (
        error === undefined && <Loading />
      )}
      {edited === "new" ? (
        <RowForm
          title="Add a device"
          verb="Add"
          fields={fields(channels)}
          save={(values) => insertRow(client, TABLE, [["subscriber", subscriber], ...values])}
          onClose={close}
        />
      ) : (
        edited && (
          <RowForm
            title={`Edit ${edited.name}`}
            verb="Save"
            fields={fields(channels, edited)}
            save={(values) => update(edited, values)}
            onClose={close}
          />
        )
      )}
    </Panel>
  );
}
