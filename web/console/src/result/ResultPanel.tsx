import { ChartLine, Download, Table2, X } from "lucide-react";
import type { ReactNode } from "react";
import type { Column } from "tidewatch";
import { Chart } from "../chart/Chart";
import { formatCount } from "../format";
import type { Activity } from "../grid/activity";
import { download, toCsv, toPasted } from "../grid/export";
import { Grid } from "../grid/Grid";
import type { RowSource } from "../grid/values";
import { CopyButton, IconButton, Segmented } from "../ui";
import "./result.css";

export type View = "grid" | "chart";

const VIEWS = [
  { value: "grid", label: "Grid", icon: Table2 },
  { value: "chart", label: "Chart", icon: ChartLine },
] as const;

/** What the page decides about a result's panel. The view is the page's, so that it lasts from one query to the next. */
export interface Framing {
  view: View;
  onView: (view: View) => void;
  onClose?: () => void;
}

interface ResultPanelProps extends Framing {
  /** How the result came about. */
  badge: ReactNode;
  /** Figures to go after the number of rows. */
  facts?: ReactNode;
  actions?: ReactNode;
  notices?: ReactNode;
  /** Without it the panel shows its children. */
  table?: {
    columns: readonly Column[];
    rows: RowSource;
    activity?: Activity;
    isLive?: boolean;
    followsEnd?: boolean;
    empty?: ReactNode;
  };
  children?: ReactNode;
}

/** A result as a grid or a chart, under a bar of facts and tools. */
export function ResultPanel(props: ResultPanelProps): ReactNode {
  const { badge, facts, actions, notices, table, view, onView, onClose, children } = props;
  const shape = JSON.stringify(table?.columns);
  return (
    <section className="panel result" aria-label="Result">
      <header>
        <div className="result-facts">
          <span role="status" aria-label="State">
            {badge}
          </span>
          {table && <strong>{formatCount(table.rows.length, "row")}</strong>}
          {facts}
        </div>
        <div className="result-tools">
          {table && (
            <>
              <Segmented label="Show as" options={VIEWS} value={view} onChange={onView} />
              {actions}
              <CopyButton label="Copy all rows" text={() => toPasted(table.columns, table.rows)} />
              <IconButton
                icon={Download}
                label="Download as CSV"
                onClick={() => download("result.csv", toCsv(table.columns, table.rows))}
              />
            </>
          )}
          {onClose && <IconButton icon={X} label="Close the result" onClick={onClose} />}
        </div>
      </header>
      <div className="result-notices">{notices}</div>
      {!table ? (
        children
      ) : view === "grid" ? (
        <Grid key={shape} label="Rows" {...table} />
      ) : (
        <Chart key={shape} columns={table.columns} rows={table.rows} isLive={table.isLive ?? false} />
      )}
    </section>
  );
}
