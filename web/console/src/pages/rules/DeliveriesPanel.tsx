import { RotateCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useTidewatch } from "tidewatch/react";
import { formatCount, formatNumber } from "../../format";
import {
  Badge,
  Button,
  ErrorNotice,
  IconButton,
  Loading,
  Panel,
  Select,
  Table,
  type TableColumn,
  useAction,
} from "../../ui";
import { Ago, Confirm } from "../system/parts";
import { usePolledRows } from "../system/queries";
import { STATUS } from "../system/vitals";
import type { Facts } from "./chain";
import { canRetry, type Delivery, DELIVERY_COLUMNS, remark, STATUS_TONES } from "./deliveries";
import { scopeOf } from "./useFacts";

const FIRST_SHOWN = 8;
const GREATEST_ID = String(2n ** 63n - 1n);

interface DeliveriesProps {
  facts: Facts;
  /** The address of this page for one subscriber. */
  hrefFor: (subscriber: string) => string;
}

export function DeliveriesPanel({
  facts: { now, notifications, person, messages },
  hrefFor,
}: DeliveriesProps): ReactNode {
  const client = useTidewatch();
  const [status, setStatus] = useState("");
  const [limit, setLimit] = useState(FIRST_SHOWN);
  // New messages wait while the pointer is over the list, so that no row moves from under a click.
  const [newest, setNewest] = useState<string>();
  const scope = scopeOf(notifications, person?.id);
  const params = status ? [...scope.params, status] : scope.params;
  const condition = status ? `${scope.condition} AND ${STATUS} = $${params.length}` : scope.condition;
  const { lastRows, error, refresh } = usePolledRows<Delivery>(
    `SELECT ${DELIVERY_COLUMNS} FROM tidewatch.deliveries WHERE ${condition}
 AND id <= $${params.length + 1} ORDER BY id DESC LIMIT ${limit}`,
    [...params, newest ?? GREATEST_ID],
  );
  // The row may be a second old, and a message that has been sent since must not go twice.
  const retry = useAction((id: string) =>
    client.query("RETRY DELIVERIES WHERE id = $1 AND status <> 'sent'", [id]).then(refresh),
  );
  const all = [...messages.values()].reduce((sum, count) => sum + count, 0);
  const count = status ? (messages.get(status) ?? 0) : all;

  const recipient = ({ subscriber, device, channel, address }: Delivery): ReactNode => (
    <div className="prose">
      {subscriber !== null && <a href={hrefFor(subscriber)}>{subscriber}</a>}
      <span className="muted" title={address ?? undefined}>
        {[device, channel].map((part) => (part === null ? "" : ` · ${part}`))}
      </span>
    </div>
  );
  const columns: TableColumn<Delivery>[] = [
    { header: "Made", optional: true, cell: ({ created }) => <Ago at={created} now={now} /> },
    ...(notifications.length > 1
      ? [{ header: "Notification", optional: true, cell: ({ type }: Delivery) => type }]
      : []),
    { header: "To", cell: recipient },
    {
      header: "Status",
      cell: ({ status }) => (
        <Badge tone={STATUS_TONES.get(status) ?? "neutral"} dot>
          {status}
        </Badge>
      ),
    },
    { header: "Attempts", numeric: true, optional: true, cell: ({ attempts }) => attempts },
    {
      header: "What happened",
      cell: (delivery) => (
        <div className="delivery-fate">
          <span className="prose">{remark(delivery, now)}</span>
          {canRetry(delivery) && (
            <IconButton
              icon={RotateCw}
              label="Retry this message"
              disabled={retry.isPending}
              onClick={() => retry.run(delivery.id)}
            />
          )}
        </div>
      ),
    },
  ];
  const actions = (
    <>
      {!["", "sent", "pending"].includes(status) && count > 0 && (
        <Confirm
          title={`Retry ${formatCount(count, `${status} message`)}?`}
          verb="Retry"
          act={() => client.query(`RETRY DELIVERIES WHERE ${condition}`, params).then(refresh)}
          button={(ask) => (
            <Button icon={RotateCw} onClick={ask}>
              Retry all
            </Button>
          )}
        >
          Each is due at once, however old it is, and gets all of its channel's retries again.
        </Confirm>
      )}
      <Select aria-label="Status" value={status} onChange={(event) => setStatus(event.target.value)}>
        <option value="">All ({formatNumber(all)})</option>
        {[...STATUS_TONES.keys()].map((each) => (
          <option key={each} value={each}>
            {each} ({formatNumber(messages.get(each) ?? 0)})
          </option>
        ))}
      </Select>
    </>
  );
  const failure = error ?? retry.error;
  return (
    <Panel
      className="deliveries"
      title="Deliveries"
      description={notifications.map(({ name }) => name).join(", ")}
      actions={actions}
      flush
    >
      {failure !== undefined && <ErrorNotice error={failure} />}
      {lastRows ? (
        <div onPointerEnter={() => setNewest(lastRows[0]?.id)} onPointerLeave={() => setNewest(undefined)}>
          <Table
            label="Deliveries"
            columns={columns}
            rows={lastRows}
            rowKey={({ id }) => id}
            empty={<p className="panel-note">There is no such message.</p>}
          />
        </div>
      ) : (
        error === undefined && <Loading />
      )}
      {count > limit && (
        <div className="panel-note row deliveries-more">
          The latest {formatNumber(limit)} of {formatNumber(count)}
          <Button variant="quiet" onClick={() => setLimit(limit * 2)}>
            Show more
          </Button>
        </div>
      )}
    </Panel>
  );
}
