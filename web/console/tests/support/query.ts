// Working the query page, and reading a result.
import { expect, type Locator, type Page } from "@playwright/test";

export function editor(page: Page): Locator {
  return page.getByRole("textbox", { name: "SQL" });
}

export function result(page: Page): Locator {
  return page.getByRole("region", { name: "Result" });
}

/** Replaces the editor's text by the keyboard. `fill` makes a selection that the editor has not yet heard of. */
export async function write(page: Page, sql: string): Promise<void> {
  await editor(page).press("ControlOrMeta+a");
  await (sql === "" ? page.keyboard.press("Backspace") : page.keyboard.insertText(sql));
}

export async function run(page: Page, sql: string): Promise<void> {
  await write(page, sql);
  await page.keyboard.press("Control+Enter");
}

/** The text of each cell of the rows that the grid has rendered. */
export async function gridRows(page: Page): Promise<string[][]> {
  return page
    .locator("[role=grid] [role=rowgroup] [role=row]")
    .evaluateAll((rows) => rows.map((row) => Array.from(row.children, (cell) => cell.textContent)));
}

export async function expectRows(page: Page, rows: string[][]): Promise<void> {
  await expect.poll(() => gridRows(page)).toEqual(rows);
}
