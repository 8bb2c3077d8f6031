// Results as text for a spreadsheet, in which no cell can be a formula.
import Papa from "papaparse";
import type { Column, Value } from "tidewatch";
import { kindOf, type RowSource, valueText } from "./values";

/** What a spreadsheet would compute, in ASCII or full width. A negative number is only a number. */
const FORMULA = /^(?!-\d+(?:\.\d+)?(?:e[+-]?\d+)?$)(?:[\t\r]|\s*[=+\-@＝＋－＠])/;

function table(columns: readonly Column[], rows: RowSource): (string | null)[][] {
  const texts = rows.keyed().map(({ row }) =>
    columns.map(({ type }, at) => {
      const value = row[at] ?? null;
      return value === null ? null : valueText(value, type);
    }),
  );
  return [columns.map(({ name }) => name), ...texts];
}

/** Text is quoted and NULL is not, so that an empty string can be told from it. */
export function toCsv(columns: readonly Column[], rows: RowSource): string {
  const quotes = columns.map(({ type }) => kindOf(type) === "text");
  return `${Papa.unparse(table(columns, rows), { quotes, escapeFormulae: FORMULA })}\r\n`;
}

const PASTED = { delimiter: "\t", newline: "\n", escapeFormulae: FORMULA };

/** With tabs between the cells, as a spreadsheet takes them from the clipboard. */
export function toPasted(columns: readonly Column[], rows: RowSource): string {
  return Papa.unparse(table(columns, rows), PASTED);
}

/** One value: as it is, unless pasting it could make a formula in its own cell or in a next one. */
export function cellForSpreadsheet(value: Value, type: string): string {
  const text = value === null ? "" : valueText(value, type);
  const isRisky = text.split(/[\t\r\n]/).some((part) => FORMULA.test(part.replace(/^"/, "")));
  return isRisky ? Papa.unparse([[text]], PASTED) : text;
}

export function download(name: string, csv: string): void {
  const link = document.createElement("a");
  // Without the byte order mark, Excel does not read UTF-8.
  link.href = URL.createObjectURL(new Blob(["\uFEFF", csv], { type: "text/csv" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
