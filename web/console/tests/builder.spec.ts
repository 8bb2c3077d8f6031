import type { Locator, Page } from "@playwright/test";
import { expect, signIn, test } from "./support/index.ts";
import { editor, expectRows } from "./support/query.ts";

/** Adds an item to a section, and makes these choices in it. */
async function add(page: Page, noun: string, choices: Record<string, string> = {}): Promise<Locator> {
  await page.getByRole("button", { name: `Add ${noun}` }).click();
  const item = page.getByRole("group", { name: noun }).last();
  for (const [name, label] of Object.entries(choices)) {
    await item.getByRole("combobox", { name, exact: true }).selectOption({ label });
  }
  return item;
}

function madeSql(page: Page): Locator {
  return page.getByRole("region", { name: "SQL" }).locator("pre");
}

const DESK = `
  CREATE TABLE orders (id int PRIMARY KEY, trader text, symbol text, qty int);
  CREATE TABLE quotes (symbol text PRIMARY KEY, bid numeric);
  INSERT INTO orders VALUES (1, 'ann', 'EBB', 100), (2, 'bob', 'EBB', 300), (3, 'ann', 'REEF', 50), (4, 'ann', 'EBB', 5);
  INSERT INTO quotes VALUES ('EBB', 10), ('REEF', 20)`;

test("a joined, filtered summary is live, and can be saved as a view", async ({ page, server }) => {
  await server.sql(DESK);
  await signIn(page, server, { route: "#/builder" });
  await add(page, "join");
  await (await add(page, "filter", { Column: "quotes.bid", Test: "<" })).getByLabel("Value").fill("15");
  await add(page, "group", { Column: "orders.trader" });
  await add(page, "aggregate", { Function: "sum of", Column: "orders.qty" });
  await add(page, "order");
  await page.getByLabel("Most rows").fill("10");
  await expect(madeSql(page)).toHaveText(`SELECT orders.trader, count(*), sum(orders.qty) AS sum_qty FROM orders
    JOIN quotes ON orders.symbol = quotes.symbol WHERE quotes.bid < 15
    GROUP BY orders.trader ORDER BY sum_qty DESC LIMIT 10`);
  await expectRows(page, [
    ["bob", "1", "300"],
    ["ann", "2", "105"],
  ]);
  await server.sql("UPDATE quotes SET bid = 30 - bid");
  await expectRows(page, [["ann", "1", "50"]]);

  await page.getByRole("button", { name: "Save as view" }).click();
  await page.getByLabel("Name").fill("orders");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("already exists");
  await page.getByLabel("Name").fill("Cheap Orders");
  await page.keyboard.press("Enter");
  await expect(page.getByText("Saved as")).toBeVisible();
  expect((await server.sql('TABLE "Cheap Orders"')).rows).toEqual([["ann", "1", "50"]]);
});

test("removing a join takes with it what was picked from it", async ({ page, server }) => {
  await server.sql(DESK);
  await signIn(page, server, { route: "#/builder" });
  await add(page, "join", { Relation: "orders", Column: "orders.trader", "Equal column": "orders_2.trader" });
  await (await add(page, "filter", { Column: "orders_2.qty", Test: "is one of" })).getByLabel("Value").fill("300, 7");
  await add(page, "order", { Column: "orders_2.id" });
  await expectRows(page, [["2", "bob", "EBB", "300", "2", "bob", "EBB", "300"]]);
  await expect(page.getByRole("columnheader").nth(4)).toContainText("orders_2_id");

  await page.getByRole("button", { name: "Remove join" }).click();
  await expect(madeSql(page)).toHaveText("SELECT id, trader, symbol, qty FROM orders LIMIT 1000");

  // With no order, the limit is the preview's alone.
  await page.getByRole("button", { name: "Save as view" }).click();
  await page.getByLabel("Name").fill("plain");
  await expect(page.getByRole("dialog").locator("pre")).toHaveText(
    "CREATE VIEW plain AS SELECT id, trader, symbol, qty FROM orders",
  );
});

test("odd names and values mean only themselves, and open in the editor", async ({ page, server }) => {
  const odd = `50%_\\ o'clock"; --`;
  await server.sql(`CREATE SCHEMA "My Desk";
    CREATE TABLE "My Desk"."order" (stream int, "a ""b""" text, "select" bool, at timestamptz DEFAULT now())`);
  await server.sql(`INSERT INTO "My Desk"."order" VALUES (-1, $1, true), (2, '50 or so', true)`, [`at ${odd}!`]);
  await signIn(page, server, { route: "#/builder" });
  await page.getByRole("button", { name: "at", exact: true }).click();
  await add(page, "filter", { Column: "select" });
  await (await add(page, "filter", { Column: "at" })).getByLabel("Value").fill("1 day");
  const value = (await add(page, "filter", { Column: 'a "b"', Test: "contains" })).getByLabel("Value");
  const row = ["-1", `at ${odd}!`, "true"];

  await value.fill("50");
  await expect(page.getByRole("gridcell")).toHaveCount(6);
  await value.fill("50%");
  await expectRows(page, [row]);
  await value.fill("' OR ''='");
  await expect(page.getByRole("heading", { name: "No rows" })).toBeVisible();
  await value.fill(odd);
  await expectRows(page, [row]);

  await page.getByRole("button", { name: "Open in editor" }).click();
  await expect(editor(page)).toContainText(`SELECT "stream", "a ""b""", "select"`);
  await expectRows(page, [row]);
  await page.goBack();
  await expect(value).toHaveValue(odd);
});
