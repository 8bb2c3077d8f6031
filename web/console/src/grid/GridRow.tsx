import { memo, type ReactNode, useLayoutEffect, useRef } from "react";
import type { Column } from "tidewatch";
import type { Activity } from "./activity";
import { cellText, kindOf, type Values, valueText } from "./values";

const prefersStillness = matchMedia("(prefers-reduced-motion: reduce)");
const flashes = new WeakMap<Element, Animation>();

function flash(element: Element | undefined, colour: "change" | "rise" | "fall"): void {
  if (!element) return;
  flashes.get(element)?.cancel();
  const easing = prefersStillness.matches ? "step-end" : "ease-in";
  const frames = [{ backgroundColor: `var(--flash-${colour})` }, { backgroundColor: "transparent" }];
  flashes.set(element, element.animate(frames, { duration: 900, easing }));
}

interface GridRowProps {
  rowKey: number;
  row: Values;
  index: number;
  columns: readonly Column[];
  activity: Activity | undefined;
  /** The column that has the cursor, and that cell's id, if it is in this row. */
  cursor: number | undefined;
  cursorId: string;
}

export const GridRow = memo(function GridRow(props: GridRowProps): ReactNode {
  const { rowKey, row, index, columns, activity, cursor, cursorId } = props;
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
      flash(cells[at], rise > 0 ? "rise" : rise < 0 ? "fall" : "change");
    });
  }, [row, rowKey, columns, activity]);

  return (
    <div ref={element} role="row" aria-rowindex={index + 2} className="grid-row">
      {columns.map(({ type }, at) => (
        <div
          key={at}
          role="gridcell"
          id={at === cursor ? cursorId : undefined}
          className={`grid-${kindOf(type)}${row[at] === null ? " grid-null" : ""}`}
          aria-selected={at === cursor ? true : undefined}
        >
          {cellText(row[at] ?? null, type)}
        </div>
      ))}
    </div>
  );
});
