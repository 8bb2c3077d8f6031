import type { PointerEvent, ReactNode } from "react";
import type { Column } from "tidewatch";
import { kindOf, typeLabel } from "./values";

interface GridHeaderProps {
  columns: readonly Column[];
  onResize: (column: number, pixels: number | undefined) => void;
}

export function GridHeader({ columns, onResize }: GridHeaderProps): ReactNode {
  const drag = (column: number, { currentTarget: handle, pointerId, clientX }: PointerEvent): void => {
    if (!handle.hasPointerCapture(pointerId) || !handle.parentElement) return;
    onResize(column, Math.max(clientX - handle.parentElement.getBoundingClientRect().left, 40));
  };
  return (
    <div role="row" aria-rowindex={1} className="grid-row grid-header">
      {columns.map(({ name, type }, at) => (
        <div key={at} role="columnheader" className={`grid-${kindOf(type)}`} title={`${name} ${typeLabel(type)}`}>
          <b>{name}</b> <small>{typeLabel(type)}</small>
          <span
            className="grid-handle"
            onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
            onPointerMove={(event) => drag(at, event)}
            onDoubleClick={() => onResize(at, undefined)}
          />
        </div>
      ))}
    </div>
  );
}
