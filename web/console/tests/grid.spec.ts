import { readFile } from "node:fs/promises";
import type { Page } from "@playwright/test";
import { expect, signIn, test } from "./support/index.ts";
import { expectRows, gridRows, result, run } from "./support/query.ts";

const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int);
  INSERT INTO orders VALUES (1, 'ann', 100), (2, 'bob', 50)`;

/** Notes each flash, since a slow machine could miss one by looking. Returns the function that takes the notes. */
async function watchFlashes(page: Page): Promise<() => Promise<string[]>> {
  const notes = await page.evaluateHandle(() => {
    const seen: string[] = [];
    const observer = new MutationObserver((changes) => {
      for (const { target, oldValue } of changes) {
        const { style, textContent } = target as HTMLElement;
        const colour = /flash-(\w+)/.exec(style.backgroundColor)?.[1];
        if (colour !== undefined && !oldValue?.includes("flash")) seen.push(`${textContent} ${colour}`);
      }
    });
    observer.observe(document.body, { subtree: true, attributeFilter: ["style"], attributeOldValue: true });
    return seen;
  });
  return () => notes.evaluate((seen) => seen.splice(0));
}

test("the grid follows writes in order, and flashes just the cells that changed", async ({ page, server }) => {
  await server.sql(ORDERS);
  await signIn(page, server);
  const flashes = await watchFlashes(page);
  await run(page, "SELECT trader, qty FROM orders ORDER BY qty DESC");
  await expectRows(page, [
    ["ann", "100"],
    ["bob", "50"],
  ]);
  await expect(page.getByRole("columnheader")).toHaveText(["trader text", "qty int4"]);
  expect(await flashes()).toEqual([]);

  await server.sql("UPDATE orders SET qty = 150 WHERE id = 2; UPDATE orders SET qty = 90 WHERE id = 1");
  await expectRows(page, [
    ["bob", "150"],
    ["ann", "90"],
  ]);
  expect(await flashes()).toEqual(["150 rise", "90 fall"]);

  await server.sql("INSERT INTO orders VALUES (3, NULL, 120); DELETE FROM orders WHERE id = 1");
  await expectRows(page, [
    ["bob", "150"],
    ["NULL", "120"],
  ]);
  await expect(page.getByRole("gridcell", { name: "NULL" })).toHaveCSS("font-style", "italic");
  await expect(page.getByRole("gridcell", { name: "120" })).toHaveCSS("text-align", "right");
  await expect(result(page)).toContainText("2 rows");
  await expect(page.locator("[style*=flash]")).toHaveCount(0);
});

test("a paused grid stands still, and catches up when resumed", async ({ page, server }) => {
  await server.sql(ORDERS);
  await signIn(page, server);
  await run(page, "SELECT sum(qty) FROM orders");
  await expectRows(page, [["150"]]);
  await page.getByRole("button", { name: "Pause" }).click();

  // The error comes behind the update, so once it shows, the update has arrived.
  await server.sql("UPDATE orders SET qty = 1; FLUSH");
  await server.sql("DROP TABLE orders");
  await expect(page.getByRole("alert")).toContainText("55000");
  expect(await gridRows(page)).toEqual([["150"]]);
  await page.getByRole("button", { name: "Resume" }).click();
  await expectRows(page, [["2"]]);
});

test("markup stays text, in cells, headers, errors and charts", async ({ page, server }) => {
  const markup = `<img src=x onerror="document.title='run'"><b>bold</b>`;
  await server.sql(`CREATE TABLE t ("<i>name</i>" text, n int, at timestamptz DEFAULT now())`);
  await server.sql("INSERT INTO t VALUES ($1, 1)", [markup]);
  await signIn(page, server);
  const made = page.locator("main :is(img, i:text('name'), b:text-is('bold'))");

  await run(page, `SELECT "<i>name</i>", n, at FROM t`);
  await expect(page.getByRole("gridcell").first()).toHaveText(markup);
  await expect(page.getByRole("columnheader").first()).toContainText("<i>name</i>");
  await page.getByRole("gridcell").first().dblclick();
  await expect(page.getByRole("dialog")).toContainText(markup);
  await expect(made).toHaveCount(0);
  await page.keyboard.press("Escape");

  await page.getByRole("radio", { name: "Chart" }).check();
  for (const kind of ["Line", "Bars"]) {
    await page.getByRole("radio", { name: kind }).check();
    await expect(page.getByRole("group", { name: "Chart of" })).toContainText(markup);
    await expect(made).toHaveCount(0);
  }
  await run(page, `SELECT "<i>name</i>"::int FROM t`);
  await expect(page.getByRole("alert")).toContainText(markup);
  await expect(made).toHaveCount(0);
});

test("of many rows few are rendered, and the keys reach all of them", async ({ page, server }) => {
  await signIn(page, server);
  await page.getByRole("radio", { name: "Once" }).check();
  // More than the tallest element that the grid makes.
  await run(page, "SELECT n, -n AS minus FROM generate_series(1, 400000) n");
  await expect(result(page)).toContainText("400,000 rows");
  await page.getByRole("gridcell", { name: "2", exact: true }).click();
  const cursor = page.getByRole("gridcell", { selected: true });

  for (const [key, text] of [
    ["Control+End", "-400000"],
    ["ArrowUp", "-399999"],
    ["Control+Home", "1"],
    ["ArrowDown", "2"],
  ] as const) {
    await page.keyboard.press(key);
    await expect(cursor).toHaveText(text);
    await expect(cursor).toBeInViewport({ ratio: 0.9 });
    expect((await gridRows(page)).length).toBeLessThan(50);
  }
});

test("a stream appends, keeps its latest rows, and stays at its end", async ({ page, server }) => {
  await server.sql("CREATE STREAM s (n int)");
  await signIn(page, server);
  await run(page, "SELECT STREAM n FROM s");
  await expect(result(page)).toContainText("Streaming");
  await server.sql("INSERT INTO s VALUES (7), (7)");
  await expectRows(page, [["7"], ["7"]]);

  await server.sql("INSERT INTO s SELECT generate_series(1, 12000)");
  await expect(result(page)).toContainText("10,000 rowsthe latest of 12,002");
  await expect(page.getByRole("gridcell", { name: "12000" })).toBeInViewport();
});

test("no downloaded or copied cell is a formula", async ({ page, server, context }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const clipboard = (): Promise<string> => page.evaluate(() => navigator.clipboard.readText());
  await signIn(page, server);
  await run(
    page,
    `SELECT t AS "=name", n FROM (VALUES (1, '=1+1', -1.5), (2, '-2+3', NULL), (3, ' @a', 3), (4, E'a,"b"\\t=c', 4),
       (5, '', 5), (6, NULL, 6)) v (id, t, n) ORDER BY id`,
  );
  const downloading = page.waitForEvent("download");
  await page.getByRole("button", { name: "Download as CSV" }).click();
  const csv = await readFile(await (await downloading).path(), "utf8");
  expect(csv).toBe(`\uFEFF"'=name",n\r\n"'=1+1",-1.5\r\n"'-2+3",\r\n"' @a",3\r\n"a,""b""\t=c",4\r\n"",5\r\n,6\r\n`);

  await page.getByRole("button", { name: "Copy all rows" }).click();
  await expect.poll(clipboard).toBe(`"'=name"\tn\n"'=1+1"\t-1.5\n"'-2+3"\t\n"' @a"\t3\n"a,""b""\t=c"\t4\n\t5\n\t6`);

  for (const [name, copied] of [
    ["=1+1", `"'=1+1"`],
    ["-1.5", "-1.5"],
    ["=c", `"a,""b""\t=c"`],
  ] as const) {
    await page.getByRole("gridcell", { name }).click();
    await page.keyboard.press("Control+c");
    await expect.poll(clipboard).toBe(copied);
  }
});
