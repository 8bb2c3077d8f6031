import { memo, type ReactNode, useLayoutEffect, useRef } from "react";
import type { Column } from "tidewatch";
import type { Activity } from "./activity";
import { flash } from "./flash";
import { cellText, kindOf, type Values, valueText } from "./values";
import { fits } from "./widths";

interface GridRowProps {
  rowKey: number;
  row: Values;
  index: number;
  top: number;
  columns: readonly Column[];
  activity: Activity | undefined;
  /** The column that has the cursor, and that cell's id, if it is in this row. */
  cursor: number | undefined;
  cursorId: string;
}

export const GridRow = memo(function GridRow(props: GridRowProps): ReactNode {
  const { rowKey, row, index, top, columns, activity, cursor, cursorId } = props;
  const element = useRef<HTMLDivElement>(null);
  const shown = useRef<Values>(undefined);

  useLayoutEffect(() => {
    const before = shown.current;
    shown.current = row;
    if (!activity || !element.current) return;
    if (!before) {
      if (activity.isNew(rowKey)) flash(element.current, "change");
      return;
    }
    const cells = element.current.children;
    columns.forEach(({ type }, at) => {
      const [old = null, now = null] = [before[at], row[at]];
      if (old === now || (typeof now === "object" && valueText(old, type) === valueText(now, type))) return;
      const rise = kindOf(type) === "number" && old !== null && now !== null ? Number(now) - Number(old) : 0;
      flash(cells[at] as HTMLElement, rise > 0 ? "rise" : rise < 0 ? "fall" : "change");
    });
  }, [row, rowKey, columns, activity]);

  return (
    <div ref={element} role="row" aria-rowindex={index + 2} className="grid-row" style={{ top }}>
      {columns.map(({ type }, at) => {
        const text = cellText(row[at] ?? null, type);
        return (
          <div
            key={at}
            role="gridcell"
            id={at === cursor ? cursorId : undefined}
            className={`grid-${kindOf(type)}${row[at] === null ? " grid-null" : fits(text) ? "" : " grid-clipped"}`}
            aria-selected={at === cursor ? true : undefined}
          >
            {text}
          </div>
        );
      })}
    </div>
  );
});
