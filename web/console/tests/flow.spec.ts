import type { Locator, Page } from "@playwright/test";
import { expect, PASSWORD, signIn, test } from "./support/index.ts";

function node(page: Page, name: string): Locator {
  return page
    .getByRole("group", { name: "Flow" })
    .getByRole("link")
    .filter({ has: page.getByText(name, { exact: true }) });
}

/** Holds subscriptions open, on a socket of the page's. */
async function subscribe(page: Page, queries: string[]): Promise<void> {
  const requests = queries.map((sql, id) => ({ type: "subscribe", id, sql }));
  await page.evaluate(
    (messages) => {
      const socket = new WebSocket(`ws://${location.host}/v1/live`);
      socket.onopen = () => messages.forEach((message) => socket.send(JSON.stringify(message)));
      socket.onmessage = () => undefined;
    },
    [{ type: "auth", user: "admin", password: PASSWORD }, ...requests],
  );
}

test("the picture runs from source to channel, marks a failure, and leads to details", async ({ page, server }) => {
  await server.sql(`
    CREATE STREAM ticks (price int);
    CREATE SOURCE feed INTO ticks WITH (type = 'file', path = '${server.directory}/*.json', format = 'json');
    CREATE WINDOW recent AS SELECT * FROM ticks KEEP 5 ROWS;
    CREATE TABLE "<b>apart</b>" (n int);
    CREATE CHANNEL log WITH (type = 'file', path = '${server.directory}/sent.log');
    CREATE NOTIFICATION alert (share int);
    CREATE RULE tell ON ticks DO (INSERT INTO alert (subscriber, share) SELECT 'ann', 100 / price FROM ticks);
    INSERT INTO tidewatch.subscribers VALUES ('ann');
    INSERT INTO tidewatch.devices VALUES ('ann', 'desk', 'log');
    INSERT INTO ticks VALUES (1), (2)`);
  await signIn(page, server, { route: "#/flow" });
  await expect(node(page, "recent")).toContainText("2 rows");
  await expect(node(page, "log")).toContainText("2 sent");
  await expect(node(page, "<b>apart</b>")).toBeVisible();
  await expect(page.locator(".flow-sheet .flow-edge")).toHaveCount(5);
  const lefts = [];
  for (const name of ["feed", "ticks", "tell", "alert", "log"])
    lefts.push((await node(page, name).boundingBox())?.x ?? 0);
  expect(lefts).toEqual([...new Set(lefts)].sort((a, b) => a - b));

  await server.sql("INSERT INTO ticks VALUES (0)");
  await expect(node(page, "tell")).toContainText("failed, 1 waiting");
  await node(page, "tell").click();
  await expect(page.getByRole("region", { name: "tell", exact: true }).getByRole("alert")).toContainText(
    "division by zero",
  );

  await page.getByLabel("Follow an object").fill("recent");
  await expect(page.getByRole("group", { name: "Flow" }).getByRole("link")).toHaveText([/^feed/, /^ticks/, /^recent/]);
});

test("many templates are drawn as a few nodes", async ({ page, server }) => {
  const tables = Array.from({ length: 12 }, (_, at) => `t${at}`);
  await server.sql(`CREATE TABLE orders (n int); CREATE VIEW large AS SELECT n FROM orders WHERE n > 5;
                    ${tables.map((table) => `CREATE TABLE ${table} (n int)`).join(";")}`);
  await signIn(page, server, { route: "#/flow" });
  const shapes = Array.from({ length: 100 }, (_, at) => `SELECT ${"n, ".repeat(at)}n FROM large`);
  await subscribe(page, [...shapes, ...shapes.slice(0, 1), ...tables.map((table) => `TABLE ${table}`)]);

  await expect(node(page, "100 templates")).toContainText("101 subscriptions");
  await expect(node(page, "6 templates")).toBeVisible();
  await expect(node(page, "1 template")).toHaveCount(6);
  await node(page, "100 templates").click();
  await expect(page.getByRole("region", { name: "Fed by" }).getByRole("link")).toHaveText(["large"]);
  const busiest = page.getByRole("region", { name: "The 20 busiest templates" }).getByRole("listitem");
  await expect(busiest).toHaveCount(20);
  await expect(busiest.first()).toContainText(/2 subscriptions.*SELECT n FROM large/);
});

test("of too many objects, those that have a problem are drawn", async ({ page, server }) => {
  const views = Array.from({ length: 200 }, (_, at) => `CREATE VIEW v${at} AS TABLE hub`);
  await server.sql(`CREATE TABLE hub (n int); ${views.join(";")}; CREATE STREAM zeros (n int);
                    CREATE RULE divide ON zeros DO (INSERT INTO hub SELECT 1 / n FROM zeros); INSERT INTO zeros VALUES (0)`);
  await signIn(page, server, { route: "#/flow" });
  await expect(node(page, "divide")).toContainText("failed");
  await expect(node(page, "zeros")).toBeAttached();
  await expect(page.getByText("Search to find the other 53.")).toBeVisible();
});
