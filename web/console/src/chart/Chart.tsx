import { ChartBar, ChartLine } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import type { Column } from "tidewatch";
import { formatNumber } from "../format";
import { usePaced } from "../grid/usePaced";
import type { RowSource } from "../grid/values";
import { Empty, Segmented, Select } from "../ui";
import { Bars } from "./Bars";
import "./chart.css";
import { Lines, Recording } from "./Lines";
import { type ChartSpec, columnsOfKind, COMBINATIONS, suggest } from "./spec";
import { largestSeries, tabulate } from "./tabulate";

const KINDS = [
  { value: "line", label: "Line", icon: ChartLine },
  { value: "bar", label: "Bars", icon: ChartBar },
] as const;

interface ColumnChoiceProps {
  label: string;
  columns: readonly Column[];
  among: readonly number[];
  /** What choosing no column means, if that is allowed. */
  none?: string | undefined;
  value: number | undefined;
  onChange: (value: number | undefined) => void;
}

function ColumnChoice({ label, columns, among, none, value, onChange }: ColumnChoiceProps): ReactNode {
  return (
    <label>
      {label}
      <Select value={value ?? ""} onChange={({ target }) => onChange(target.value ? Number(target.value) : undefined)}>
        {among.map((at) => (
          <option key={at} value={at}>
            {columns[at]?.name}
          </option>
        ))}
        {none !== undefined && <option value="">{none}</option>}
      </Select>
    </label>
  );
}

interface ChartProps {
  columns: readonly Column[];
  rows: RowSource;
  /** Whether the rows are following the server just now. */
  isLive: boolean;
}

export function Chart({ columns, rows: latest, isLive }: ChartProps): ReactNode {
  // Drawing reads every row, so a chart takes new rows less often the more there are.
  const rows = usePaced(latest, 200 + 200 * Math.floor(latest.length / 10_000));
  const [chosen, setSpec] = useState<ChartSpec>();
  const spec = useMemo(() => chosen ?? suggest(columns, rows), [chosen, columns, rows]);
  // The suggestion may change with the first rows. After some it stands, so that the chart does not jump about.
  if (!chosen && rows.length >= 20) setSpec(spec);

  const figures = useMemo(() => tabulate(columns, rows, spec), [columns, rows, spec]);
  const names = useMemo(() => largestSeries(figures), [figures]);
  const change = (part: Partial<ChartSpec>): void => setSpec({ ...spec, ...part });

  const isLine = spec.kind === "line";
  const nameOf = (at: number | undefined): string | undefined => (at === undefined ? undefined : columns[at]?.name);
  const measure = nameOf(spec.value) ?? "rows";
  const drawn = { label: `Chart of ${measure} by ${nameOf(spec.x) ?? "time"}`, figures, names, measure };
  const all = columns.map((_, at) => at);

  return (
    <div className="chart">
      <div className="chart-controls">
        <Segmented
          label="Kind of chart"
          options={KINDS}
          value={spec.kind}
          onChange={(kind) => setSpec({ ...suggest(columns, rows, kind), value: spec.value })}
        />
        <ColumnChoice
          label="Value"
          columns={columns}
          among={columnsOfKind(columns, "number")}
          none="number of rows"
          value={spec.value}
          onChange={(value) => change({ value })}
        />
        <ColumnChoice
          label={isLine ? "Time" : "Category"}
          columns={columns}
          among={isLine ? columnsOfKind(columns, "time") : all}
          none={isLine ? "as it changes" : undefined}
          value={spec.x}
          onChange={(x) => change({ x })}
        />
        <ColumnChoice
          label="Series"
          columns={columns}
          among={all}
          none="none"
          value={spec.series}
          onChange={(series) => change({ series })}
        />
        {figures.isCombined && spec.value !== undefined && (
          <label>
            Combine by
            <Select
              value={spec.combine}
              onChange={({ target }) => change({ combine: target.value as ChartSpec["combine"] })}
            >
              {Object.entries(COMBINATIONS).map(([value, text]) => (
                <option key={value} value={value}>
                  {text}
                </option>
              ))}
            </Select>
          </label>
        )}
        {figures.series.size > names.length && (
          <span>
            The {names.length} largest of {formatNumber(figures.series.size)} series
          </span>
        )}
      </div>
      {names.length === 0 ? (
        <Empty icon={ChartLine} title="Nothing to draw" />
      ) : !isLine ? (
        <Bars {...drawn} />
      ) : spec.x === undefined ? (
        <Recording key={JSON.stringify(spec)} {...drawn} isLive={isLive} />
      ) : (
        <Lines {...drawn} />
      )}
    </div>
  );
}
