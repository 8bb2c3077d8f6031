import {
  type CSSProperties,
  type KeyboardEvent,
  type MouseEvent,
  type ReactNode,
  useId,
  useRef,
  useState,
} from "react";
import type { Column, Value } from "tidewatch";
import { CopyButton, Dialog, Empty } from "../ui";
import type { Activity } from "./activity";
import { cellForSpreadsheet } from "./export";
import "./grid.css";
import { GridHeader } from "./GridHeader";
import { GridRow } from "./GridRow";
import { type RowSource, typeLabel, valueText } from "./values";
import { HEADER_HEIGHT, ROW_HEIGHT, useViewport } from "./viewport";
import { useWidths } from "./widths";

interface GridProps {
  label: string;
  columns: readonly Column[];
  rows: RowSource;
  /** Makes changes flash. */
  activity?: Activity;
  /** Keeps the last row in view, until the reader scrolls up. */
  followsEnd?: boolean;
  /** Shown under the header while there are no rows. */
  empty?: ReactNode;
}

interface Place {
  row: number;
  column: number;
}

function moved({ row, column }: Place, event: KeyboardEvent, page: number): Place | undefined {
  const far = event.ctrlKey || event.metaKey;
  const moves: Record<string, Place | undefined> = {
    ArrowUp: { row: far ? 0 : row - 1, column },
    ArrowDown: { row: far ? Infinity : row + 1, column },
    ArrowLeft: { row, column: column - 1 },
    ArrowRight: { row, column: column + 1 },
    PageUp: { row: row - page, column },
    PageDown: { row: row + page, column },
    Home: { row: far ? 0 : row, column: 0 },
    End: { row: far ? Infinity : row, column: Infinity },
  };
  return moves[event.key];
}

function placeOf({ target }: MouseEvent): Place | undefined {
  const cell = (target as Element).closest("[role=gridcell]");
  const row = cell?.parentElement;
  if (!cell || !row) return undefined;
  return { row: Number(row.getAttribute("aria-rowindex")) - 2, column: Array.from(row.children).indexOf(cell) };
}

function ValueDialog({ column, value, onClose }: { column: Column; value: Value; onClose: () => void }): ReactNode {
  const text = typeof value === "object" ? JSON.stringify(value, null, 2) : valueText(value, column.type);
  return (
    <Dialog title={column.name} onClose={onClose}>
      <div className="stack">
        <pre className="text-block" tabIndex={0}>
          {value === null ? "NULL" : text}
        </pre>
        <div className="row">
          <CopyButton label="Copy the value" text={() => cellForSpreadsheet(value, column.type)} />
          <code className="muted">{typeLabel(column.type)}</code>
        </div>
      </div>
    </Dialog>
  );
}

/** Any number of rows, of which only those in view are rendered. It fills its parent, a column of flex items. */
export function Grid({ label, columns, rows, activity, followsEnd = false, empty }: GridProps): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const viewport = useViewport(scroller, rows.length, followsEnd);
  const shown = rows.keyed(viewport.start, viewport.end);
  const widths = useWidths(columns, shown);
  const [cursor, setCursor] = useState<Place>();
  const [opened, setOpened] = useState<{ column: Column; value: Value }>();
  const cursorId = useId();

  const cellAt = (place: Place | undefined): typeof opened => {
    if (!place) return undefined;
    const [column, value] = [columns[place.column], rows.keyed(place.row, place.row + 1)[0]?.row[place.column]];
    return column && value !== undefined ? { column, value } : undefined;
  };

  const moveTo = (place: Place): void => {
    const row = Math.max(Math.min(place.row, rows.length - 1), 0);
    const column = Math.max(Math.min(place.column, columns.length - 1), 0);
    setCursor({ row, column });
    viewport.reveal(row);
    const grid = scroller.current;
    const header = grid?.querySelectorAll<HTMLElement>("[role=columnheader]")[column];
    if (!grid || !header) return;
    const leftmost = header.offsetLeft + header.offsetWidth - grid.clientWidth;
    grid.scrollLeft = Math.min(Math.max(grid.scrollLeft, leftmost), header.offsetLeft);
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    const next = moved(cursor ?? { row: viewport.start - 1, column: 0 }, event, viewport.rowsPerPage);
    const cell = cellAt(cursor);
    const copies = event.key === "c" && (event.ctrlKey || event.metaKey) && isSecureContext;
    if (next) moveTo(next);
    else if (cell && event.key === "Enter" && !event.ctrlKey && !event.metaKey) setOpened(cell);
    else if (cell && copies) void navigator.clipboard.writeText(cellForSpreadsheet(cell.value, cell.column.type));
    else return;
    event.preventDefault();
  };

  const sizes = { "--columns": widths.template, "--row": `${ROW_HEIGHT}px`, "--header": `${HEADER_HEIGHT}px` };
  const hasCursor = cursor !== undefined && cursor.row >= viewport.start && cursor.row < viewport.end;
  return (
    <div className="grid" data-resized={widths.isResized} style={sizes as CSSProperties}>
      <div
        ref={scroller}
        role="grid"
        aria-label={label}
        aria-readonly
        aria-rowcount={rows.length + 1}
        aria-activedescendant={hasCursor ? cursorId : undefined}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onMouseDown={(event) => setCursor(placeOf(event) ?? cursor)}
        onDoubleClick={(event) => setOpened(cellAt(placeOf(event)))}
      >
        <GridHeader columns={columns} onResize={widths.resize} />
        <div role="rowgroup" className="grid-body" style={{ height: viewport.height }}>
          {shown.map(({ key, row }, at) => (
            <GridRow
              key={key}
              rowKey={key}
              row={row}
              index={viewport.start + at}
              top={viewport.offset + at * ROW_HEIGHT}
              columns={columns}
              activity={activity}
              cursor={cursor?.row === viewport.start + at ? cursor.column : undefined}
              cursorId={cursorId}
            />
          ))}
        </div>
      </div>
      {rows.length === 0 && <div className="grid-empty">{empty ?? <Empty title="No rows" />}</div>}
      {opened && <ValueDialog {...opened} onClose={() => setOpened(undefined)} />}
    </div>
  );
}
