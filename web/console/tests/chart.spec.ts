import type { Page } from "@playwright/test";
import { expect, signIn, test } from "./support/index.ts";
import { run } from "./support/query.ts";

async function draw(page: Page, sql: string): Promise<void> {
  await run(page, sql);
  await page.getByRole("radio", { name: "Chart" }).check();
}

/** How many of the canvas's pixels have the first series' colour. */
async function linePixels(page: Page): Promise<number> {
  return page.locator("canvas").evaluate((canvas: HTMLCanvasElement) => {
    const { data } = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height) ?? { data: [] };
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
      if ([13, 142, 157].every((wanted, channel) => Math.abs((data[at + channel] ?? 0) - wanted) < 4)) count++;
    }
    return count;
  });
}

test("figures by category are bars, which follow writes", async ({ page, server }) => {
  await server.sql(`CREATE TABLE orders (id int PRIMARY KEY, trader text, qty int);
    INSERT INTO orders VALUES (1, 'ann', 100), (2, 'bob', 50), (3, 'ann', 100), (4, 'cy', NULL)`);
  await signIn(page, server);
  await draw(page, "SELECT * FROM orders ORDER BY id");
  const chart = page.getByRole("group", { name: "Chart of qty by trader" });
  const ratio = (): Promise<string> =>
    chart.locator("dd i").evaluateAll(([ann, bob]) => ((ann?.clientWidth ?? 0) / (bob?.clientWidth ?? 0)).toFixed(1));
  await expect(chart.getByRole("term")).toHaveText(["ann", "bob"]);
  await expect(chart.getByRole("definition")).toHaveText(["200", "50"]);
  await expect.poll(ratio).toBe("4.0");

  await server.sql("UPDATE orders SET qty = 400 WHERE id = 2");
  await expect.poll(ratio).toBe("0.5");
  await page.getByLabel("Combine by").selectOption("average");
  await expect(chart.getByRole("definition")).toHaveText(["100", "400"]);
  await page.getByLabel("Value").selectOption("number of rows");
  await expect(page.getByRole("definition")).toHaveText(["2", "1", "1"]);
});

test("figures over time are lines, one for each series", async ({ page, server }) => {
  await server.sql(`CREATE TABLE ticks (at timestamptz, symbol text, price numeric);
    INSERT INTO ticks VALUES ('2026-03-07 08:01Z', 'EBB', 2), ('2026-03-07 08:00Z', 'EBB', 1),
      ('2026-03-07 08:00Z', 'REEF', 5), ('infinity', 'REEF', 6)`);
  await signIn(page, server);
  await draw(page, "TABLE ticks");
  const legend = page.getByRole("group", { name: "Chart of price by at" }).getByRole("row");
  await expect(legend).toHaveText(["UTC2026-03-07 08:01:00", "EBB2", "REEF5"]);
  await expect.poll(() => linePixels(page)).toBeGreaterThan(500);

  await server.sql("INSERT INTO ticks VALUES ('2026-03-07 08:02Z', 'KELP', 3.25)");
  await expect(legend).toHaveText(["UTC2026-03-07 08:02:00", "EBB2", "KELP3.25", "REEF5"]);
});

test("a lone figure is drawn as it changes", async ({ page, server }) => {
  await server.sql("CREATE TABLE t (n int); INSERT INTO t VALUES (3)");
  await signIn(page, server);
  await draw(page, "SELECT sum(n) FROM t");
  const chart = page.getByRole("group", { name: "Chart of sum by time" });
  await expect(chart).toContainText("sum3");
  await server.sql("INSERT INTO t VALUES (4)");
  await expect(chart).toContainText("sum7");
  await expect.poll(() => linePixels(page)).toBeGreaterThan(500);
});
