import { useState } from "react";
import type { Column, KeyedRow } from "tidewatch";
import { cellText, type Values } from "./values";

/** In characters. */
const NARROWEST = 4;
const WIDEST = 56;

interface Widths {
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
    let width = fitted[at] ?? Math.max(name.length, type.length, NARROWEST);
    for (const { row } of shown) width = Math.max(width, cellText(row[at] ?? null, type).length);
    return Math.min(width, WIDEST);
  });
  if (needed.some((width, at) => width !== fitted[at])) setFitted(needed);

  const tracks = needed.map((width, at) => (fixed[at] === undefined ? `calc(${width}ch + 30px)` : `${fixed[at]}px`));
  return {
    template: tracks.join(" "),
    resize: (column, pixels) => setFixed((last) => ({ ...last, [column]: pixels })),
  };
}
