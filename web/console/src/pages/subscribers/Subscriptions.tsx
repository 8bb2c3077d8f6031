import { Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useTidewatch } from "tidewatch/react";
import { formatCount, formatNumber } from "../../format";
import { quoteName } from "../../sql/quote";
import { Badge, Button, ErrorNotice, IconButton, Loading, Panel, Table, type TableColumn } from "../../ui";
import { type ItemColumn, sqlName } from "../system/objects";
import { Confirm } from "../system/parts";
import { useLiveRows } from "../system/queries";
import type { Subscriber, SubscriptionTable } from "./people";
import { type FormField, insertRow, RowForm } from "./RowForm";

const SHOWN = 200;
const NUMBERS = /^(smallint|integer|bigint|numeric|real|double)/;

/** Values are kept as text, in which form any type can be compared and sent back exactly. */
interface Subscription {
  cells: (string | null)[];
  /** A table with no key may have the same row several times. */
  copies: number;
}

function field(column: ItemColumn, { time_zone }: Subscriber): FormField {
  const { name, type, not_null, default_value, is_schedule, referred_table, comment } = column;
  const example = `DTSTART;TZID=${time_zone}:20260105T080000 RRULE:FREQ=DAILY`;
  const about = [
    type,
    referred_table && `one of ${referred_table}`,
    is_schedule && "an iCalendar start and recurrence; the list has an example",
    comment,
  ];
  return {
    column: name,
    label: name,
    hint: about.filter(Boolean).join(" · "),
    placeholder: default_value ?? (not_null ? undefined : "NULL"),
    required: not_null && default_value === null,
    suggestions: type === "boolean" ? ["true", "false"] : is_schedule ? [example] : undefined,
  };
}

/** One subscriber's rows of one of the application's tables. */
export function Subscriptions({
  subscriber,
  of: { table, owner, columns },
}: {
  subscriber: Subscriber;
  of: SubscriptionTable;
}): ReactNode {
  const client = useTidewatch();
  const [isAdding, setAdding] = useState(false);
  const own = `FROM ${sqlName(table)} WHERE ${quoteName(owner.name)} = $1`;
  const texts = columns.map(({ name }) => `${quoteName(name)}::text`);
  const { rows, error } = useLiveRows<Subscription>(
    `SELECT ARRAY[${texts.join(", ")}]::text[] AS cells, count(*)::int AS copies ${own} GROUP BY 1 ORDER BY 1 LIMIT ${SHOWN + 1}`,
    [subscriber.id],
  );
  const remove = async ({ cells }: Subscription): Promise<void> => {
    const sql = `DELETE ${own} AND ARRAY[${texts.join(", ")}]::text[] = $2::text[]`;
    const { count } = await client.query(sql, [subscriber.id, cells]);
    if (count === 0) throw new Error("It has been changed or removed meanwhile.");
  };

  const values = columns.map(({ name, type }, at): TableColumn<Subscription> => ({
    header: name,
    numeric: NUMBERS.test(type),
    cell: ({ cells }) =>
      cells[at] === null ? <i className="muted">NULL</i> : <span className="subscription-value">{cells[at]}</span>,
  }));
  const controls: TableColumn<Subscription> = {
    header: "",
    cell: (row) => (
      <div className="row-actions">
        {row.copies > 1 && <Badge>{formatNumber(row.copies)} copies</Badge>}
        <Confirm
          title={`Remove ${formatCount(row.copies, "subscription")} from ${table.name}?`}
          verb="Remove"
          act={() => remove(row)}
          button={(ask) => <IconButton icon={Trash2} label="Remove this subscription" onClick={ask} />}
        >
          {[subscriber.id, ...row.cells].map((cell) => cell ?? "NULL").join(" · ")}
        </Confirm>
      </div>
    ),
  };
  const add = (
    <Button icon={Plus} aria-label={`Add to ${table.name}`} onClick={() => setAdding(true)}>
      Add
    </Button>
  );
  return (
    <Panel className="subscriptions" title={table.name} description="subscriptions" actions={add} flush>
      {error !== undefined ? (
        <ErrorNotice error={error} />
      ) : rows ? (
        <Table
          label={table.name}
          columns={[...values, controls]}
          rows={rows.slice(0, SHOWN)}
          rowKey={({ cells }) => JSON.stringify(cells)}
          empty={<p className="panel-note">None.</p>}
        />
      ) : (
        <Loading />
      )}
      {rows && rows.length > SHOWN && <p className="panel-note">These are the first {SHOWN}.</p>}
      {isAdding && (
        <RowForm
          title={`Add to ${table.name} for ${subscriber.id}`}
          verb="Add"
          fields={columns.filter(({ generated }) => !generated).map((column) => field(column, subscriber))}
          save={(values) => insertRow(client, sqlName(table), [[owner.name, subscriber.id], ...values])}
          onClose={() => setAdding(false)}
        />
      )}
    </Panel>
  );
}
