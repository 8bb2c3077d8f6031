import { Pause, Play, RotateCw, SkipForward } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useTidewatch } from "tidewatch/react";
import { formatDuration, formatNumber } from "../../format";
import { Button, ErrorNotice, Loading, Notice, Panel, Segmented, Table, type TableColumn, useAction } from "../../ui";
import { type Item, sqlName } from "../system/objects";
import { Ago, Confirm } from "../system/parts";
import { usePolledRows } from "../system/queries";
import type { RuleFacts } from "./chain";
import { type Run, RUNS } from "./useFacts";

const SHOWN = 6;

const FILTERS = { all: "", wrote: "AND rows_out > 0", failed: "AND error IS NOT NULL" };
const CHOICES = [
  { value: "all", label: "All" },
  { value: "wrote", label: "Wrote rows" },
  { value: "failed", label: "Failed" },
] as const;

/** Gives the warning, if the rule fails again. */
function useAlter(rule: Item): (action: string) => Promise<string | undefined> {
  const client = useTidewatch();
  return async (action) => (await client.query(`ALTER RULE ${sqlName(rule)} ${action}`)).notices[0]?.message;
}

export function Switch({ rule: { item, vitals } }: { rule: RuleFacts }): ReactNode {
  const alter = useAlter(item);
  const enable = useAction(() => alter("ENABLE"));
  return vitals.rule?.status === "disabled" ? (
    <>
      {enable.error !== undefined && <ErrorNotice error={enable.error} />}
      <Button variant="primary" icon={Play} disabled={enable.isPending} onClick={() => enable.run()}>
        Enable
      </Button>
    </>
  ) : (
    <Confirm
      title={`Disable ${item.name}?`}
      verb="Disable"
      act={() => alter("DISABLE")}
      button={(ask) => (
        <Button icon={Pause} onClick={ask}>
          Disable
        </Button>
      )}
    >
      Events that come while it is disabled are passed over for good.
    </Confirm>
  );
}

/** What can be done with the batches that wait. */
export function Remedies({ rule }: { rule: Item }): ReactNode {
  const alter = useAlter(rule);
  const [warning, setWarning] = useState<string>();
  const remedy = async (action: string): Promise<void> => {
    setWarning(undefined);
    setWarning(await alter(action));
  };
  const retry = useAction(() => remedy("RETRY"));
  return (
    <>
      <div className="row">
        <Button variant="primary" icon={RotateCw} disabled={retry.isPending} onClick={() => retry.run()}>
          Retry the rule
        </Button>
        <Confirm
          title="Skip the batch that failed?"
          verb="Skip"
          act={() => remedy("SKIP")}
          button={(ask) => (
            <Button icon={SkipForward} onClick={ask}>
              Skip a batch
            </Button>
          )}
        >
          The rule will never run on its rows. The batches behind it are tried at once.
        </Confirm>
      </div>
      {retry.error !== undefined && <ErrorNotice error={retry.error} />}
      {warning !== undefined && <Notice tone="warning">{warning}</Notice>}
    </>
  );
}

export function Runs({ rule: { item }, now }: { rule: RuleFacts; now: number }): ReactNode {
  const [filter, setFilter] = useState<keyof typeof FILTERS>("all");
  const { lastRows, error } = usePolledRows<Run>(`${RUNS} ${FILTERS[filter]} ORDER BY run DESC LIMIT ${SHOWN}`, [
    item.id,
  ]);
  const columns: TableColumn<Run>[] = [
    { header: "Run", optional: true, cell: ({ run }) => <span className="muted number">{formatNumber(run)}</span> },
    { header: "When", cell: ({ at }) => <Ago at={at} now={now} /> },
    { header: "Rows in", numeric: true, cell: ({ rows_in }) => formatNumber(rows_in) },
    { header: "Rows out", numeric: true, cell: ({ rows_out }) => formatNumber(rows_out) },
    { header: "Took", numeric: true, optional: true, cell: ({ milliseconds }) => formatDuration(milliseconds) },
    {
      header: "Outcome",
      cell: ({ error }) => <span className={error === null ? "muted" : "prose fault"}>{error ?? "done"}</span>,
    },
  ];
  return (
    <Panel
      className="runs"
      title="Latest runs"
      actions={<Segmented label="Runs to show" options={CHOICES} value={filter} onChange={setFilter} />}
      flush
    >
      {error !== undefined ? (
        <ErrorNotice error={error} />
      ) : lastRows ? (
        <Table
          label="Runs"
          columns={columns}
          rows={lastRows}
          rowKey={({ run }) => run}
          empty={<p className="panel-note">There is no such run.</p>}
        />
      ) : (
        <Loading />
      )}
    </Panel>
  );
}
