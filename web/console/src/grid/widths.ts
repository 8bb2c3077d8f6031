import { useState } from "react";
import type { Column, KeyedRow } from "tidewatch";
import { cellText, typeLabel, type Values } from "./values";

/** In characters. */
const NARROWEST = 4;
const WIDEST = 56;

/** East Asian scripts and emoji take about two columns. Those beyond the first plane count as two already. */
function widthOf(text: string): number {
  return text.length + (text.match(/[\u2e80-\ud7ff\uff00-\uff60]/g)?.length ?? 0);
}

/** Whether a text is sure to fit a column that has not been resized. Beyond ASCII a character may be wider than one. */
export function fits(text: string): boolean {
  return text.length <= WIDEST && /^[ -~]*$/.test(text);
}

interface Widths {
  isResized: boolean;
  /** For `grid-template-columns`. */
  template: string;
  /** Fixes a column's width in pixels, or with `undefined` lets it fit again. */
  resize: (column: number, pixels: number | undefined) => void;
}

/** Columns grow to fit the rows that have been in view, and never shrink, so that a live result does not jitter. */
export function useWidths(columns: readonly Column[], shown: readonly KeyedRow<Values>[]): Widths {
  const [fitted, setFitted] = useState<number[]>([]);
  const [fixed, setFixed] = useState<Record<number, number | undefined>>({});
  const needed = columns.map(({ name, type }, at) => {
    // A name is in bold, proportional letters, some of which are wider than the cells'.
    let width = fitted[at] ?? Math.max(Math.ceil(widthOf(name) * 1.1), typeLabel(type).length, NARROWEST);
    for (const { row } of shown) width = Math.max(width, widthOf(cellText(row[at] ?? null, type)));
    return Math.min(width, WIDEST);
  });
  if (needed.some((width, at) => width !== fitted[at])) setFitted(needed);

  const tracks = needed.map((width, at) => (fixed[at] === undefined ? `calc(${width}ch + 30px)` : `${fixed[at]}px`));
  return {
    isResized: Object.values(fixed).some(Boolean),
    template: tracks.join(" "),
    resize: (column, pixels) => setFixed((last) => ({ ...last, [column]: pixels })),
  };
}
