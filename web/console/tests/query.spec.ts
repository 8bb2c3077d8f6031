import { classify } from "../src/sql/classify.ts";
import { expect, signIn, test } from "./support/index.ts";
import { editor, expectRows, result, run, write } from "./support/query.ts";

const ORDERS = `CREATE TABLE orders (id serial PRIMARY KEY, trader text, "Unit Price" int);
  INSERT INTO orders (trader) VALUES ('ann')`;

test("a text is told to be a query, a stream or something else", () => {
  const kinds = {
    empty: ["", " ; -- select"],
    query: [
      "/* insert; */ select ';', $$; delete$$, E'\\';' ; -- done",
      "(VALUES (1)) UNION TABLE t",
      "WITH a AS (SELECT 1) SELECT * FROM a",
      "SELECT stream, data FROM tidewatch.late_rows",
      "SELECT stream FROM tidewatch.late_rows",
    ],
    stream: [
      "select stream * from s",
      "WITH a AS (TABLE s) SELECT STREAM * FROM a",
      "SUBSCRIBE (SELECT STREAM n FROM s)",
    ],
    subscription: ["SUBSCRIBE TO t"],
    statement: ["SELECT 1; SELECT 2", "WITH a AS (SELECT 1) DELETE FROM t", "CREATE VIEW v AS SELECT STREAM * FROM s"],
  };
  for (const [kind, texts] of Object.entries(kinds)) {
    for (const text of texts) expect(classify(text), text).toBe(kind);
  }
});

test("keywords, relations and columns are completed", async ({ page, server }) => {
  await server.sql(`${ORDERS}; CREATE SCHEMA dock; CREATE TABLE dock.tags (reader text)`);
  await signIn(page, server);
  await expect(page.getByRole("region", { name: "Suggestions" })).toBeVisible();

  for (const [before, typed, option, after] of [
    ["", "subs", "SUBSCRIBE", "SUBSCRIBE"],
    ["TABLE ", "orde", "orders", "TABLE orders"],
    ["TABLE dock", ".t", "tags", "TABLE dock.tags"],
    ["SELECT FROM orders WHERE ", "uni", "Unit Price", 'SELECT FROM orders WHERE "Unit Price"'],
    ["SELECT FROM dock.tags t WHERE t", ".", "reader", "SELECT FROM dock.tags t WHERE t.reader"],
  ] as const) {
    await write(page, before);
    await page.keyboard.type(typed);
    await page.getByRole("option", { name: option }).click();
    await expect(editor(page)).toHaveText(after);
  }

  await run(page, "CREATE TABLE brand_new (id int)");
  await expect(result(page)).toContainText("CREATE TABLE");
  await expect(async () => {
    await write(page, "TABLE ");
    await page.keyboard.type("bran");
    await expect(page.getByRole("option", { name: "brand_new" })).toBeVisible({ timeout: 1000 });
  }).toPass();
});

test("an error is marked where it is, and comes with its hint", async ({ page, server }) => {
  await server.sql(`${ORDERS}; CREATE STREAM s (n int)`);
  await signIn(page, server);
  const mark = page.locator(".cm-lintRange-error");

  await run(page, "SELECT '🌊🌊',\n  tradr FROM orders");
  await expect(page.getByRole("alert")).toContainText('column "tradr" does not exist');
  await expect(mark).toHaveText("tradr");
  await run(page, "DELETE FROM nowhere");
  await expect(mark).toHaveText("nowhere");
  await run(page, "SELECT 1 FROM orders WHERE ");
  await expect(mark).toHaveText("WHERE");

  // With a selection, only that is run.
  await write(page, "not sql at all\nSELECT wrong FROM orders");
  await page.keyboard.press("Shift+Home");
  await page.keyboard.press("Control+Enter");
  await expect(mark).toHaveText("wrong");
  await page.keyboard.type("SELECT 1");
  await expect(mark).toHaveCount(0);

  await run(page, "SELECT STREAM count(*) FROM s");
  await expect(page.getByRole("alert")).toContainText(/Hint: .*SUBSCRIBE/);
});

test("what cannot be live runs once, and the page says so", async ({ page, server }) => {
  await server.sql(ORDERS);
  await signIn(page, server);
  await run(page, "SELECT trader FROM orders WHERE random() < 2");
  await expectRows(page, [["ann"]]);
  await expect(result(page)).toContainText(/Ran once.*cannot be live/);

  await run(page, "INSERT INTO orders (trader) VALUES ('bob'), ('cy')");
  await expect(result(page)).toContainText(/Ran once.*2 rows inserted/);
  await run(page, "SELECT count(*) FROM orders");
  await expectRows(page, [["3"]]);
  await expect(page.getByRole("status", { name: "State" })).toHaveText("Live");
});

test("neither a link nor a reload runs a write", async ({ page, server }) => {
  await server.sql(ORDERS);
  await signIn(page, server);
  const open = (sql: string): Promise<unknown> =>
    page.goto(`${server.consoleUrl}/#/query?sql=${encodeURIComponent(sql)}`);

  for (const sql of ["DELETE FROM orders", "SELECT 1; DELETE FROM orders"]) {
    await open(sql);
    await expect(editor(page)).toHaveText(sql);
    await expect(page.getByText("it has not been run")).toBeVisible();
  }
  await open("SELECT nextval('orders_id_seq')");
  await expect(page.getByRole("alert")).toContainText("0A000");
  await page.reload();
  await page.getByRole("button", { name: "Run it once" }).click();
  await expectRows(page, [["2"]]);

  await run(page, "INSERT INTO orders (trader) VALUES ('bob')");
  await expect(result(page)).toContainText("1 row inserted");
  await page.reload();
  await expect(editor(page)).toContainText("INSERT");
  await expect(page.getByRole("region", { name: "Suggestions" })).toBeVisible();
  expect((await server.sql("SELECT trader FROM orders ORDER BY id")).rows).toEqual([["ann"], ["bob"]]);
});

test("a suggestion runs, and the history keeps what was run but no secret", async ({ page, server }) => {
  await server.sql(`${ORDERS}; CREATE STREAM clicks (n int)`);
  await signIn(page, server);
  await expect(page.getByRole("button", { name: "SELECT STREAM * FROM clicks" })).toBeVisible();
  await page.getByRole("button", { name: "Count orders by trader" }).click();
  await expectRows(page, [["ann", "1"]]);

  await run(page, "SELECT 'remembered'");
  await expectRows(page, [["remembered"]]);
  await run(page, "CREATE CHANNEL hooks WITH (type = 'webhook', secret = 'whsec_aGlkZGVuaGlkZGVuaGlkZGVuaGlkZGVu')");
  await expect(result(page)).toContainText("CREATE CHANNEL");
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain("whsec");

  await page.reload();
  await page.getByRole("button", { name: "History" }).click();
  await page.getByRole("button", { name: "remembered" }).click();
  await expectRows(page, [["remembered"]]);
});

test("the theme follows the system until one is chosen", async ({ page, server }) => {
  const [light, dark] = ["rgb(246, 247, 248)", "rgb(12, 15, 18)"];
  await signIn(page, server);
  await expect(page.locator("body")).toHaveCSS("background-color", light);
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(page.locator("body")).toHaveCSS("background-color", dark);
  await page.getByRole("radio", { name: "Light theme" }).check();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", light);
});

test("a stream can be replayed, and goes on with no gap or repeat after a restart", async ({ page, server }) => {
  await server.sql("CREATE STREAM s (n int)");
  await server.sql("INSERT INTO s VALUES (1)");
  await signIn(page, server);
  await run(page, "SUBSCRIBE (SELECT STREAM n FROM s) WITH (since = '-infinity');");
  await expectRows(page, [["1"]]);
  await server.restart();
  await server.sql("INSERT INTO s VALUES (2)");
  await expectRows(page, [["1"], ["2"]]);
});

test("a role sees what it may read, and is told plainly of the rest", async ({ page, server }) => {
  await server.sql(`${ORDERS}; CREATE TABLE salaries (amount int);
    CREATE USER ann PASSWORD 'high-water'; GRANT SELECT ON orders TO ann`);
  await signIn(page, server, { user: "ann", password: "high-water" });
  const suggestions = page.getByRole("region", { name: "Suggestions" });
  await expect(suggestions).toContainText("orders");
  await expect(suggestions).not.toContainText(/salaries|tidewatch/);
  await run(page, "TABLE salaries");
  await expect(result(page)).toContainText("Your role has no access to this.");

  await page.getByRole("link", { name: "Builder" }).click();
  await expect(page.getByLabel("Relation").getByRole("option")).toHaveText(["orders"]);
  await expectRows(page, [["1", "ann", "NULL"]]);
  await server.sql("REVOKE SELECT ON orders FROM ann");
  await expect(result(page)).toContainText("Your role has no access to this.");
});

test("every suggestion can be followed", async ({ page, server }) => {
  await server.sql(`CREATE TABLE "order" (id int PRIMARY KEY, "user" text, at timestamp);
    CREATE STREAM clicks (n int, uri text); CREATE WINDOW latest AS SELECT uri FROM clicks KEEP LAST PER uri`);
  await signIn(page, server);
  const suggestions = page.getByRole("region", { name: "Suggestions" }).getByRole("button");
  await expect(suggestions).toHaveCount(8);
  for (const suggestion of await suggestions.all()) {
    await suggestion.click();
    await expect(page.getByRole("status", { name: "State" })).toHaveText(/Live|Streaming/);
    await page.getByRole("button", { name: "Close the result" }).click();
  }
});
