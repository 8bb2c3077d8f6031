import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { expect, signIn, test } from "./support/index.ts";

const MARKUP = `<img src=x onerror=alert(1)>/"a"?#`;

test("the catalog follows definitions and counts, and is searched", async ({ page, server }) => {
  await signIn(page, server, { route: "#/catalog" });
  await expect(page.getByText("Nothing has been defined yet")).toBeVisible();
  await server.sql(`
    CREATE TABLE orders (id int PRIMARY KEY, price numeric(12,2) NOT NULL);
    CREATE SCHEMA desk; CREATE VIEW desk.large AS SELECT id FROM orders WHERE price > 10;
    INSERT INTO orders SELECT n, n FROM generate_series(1, 1234) n`);
  const orders = page.getByRole("row", { name: /^orders/ });
  await expect(orders).toContainText("1,234");
  await server.sql("DELETE FROM orders WHERE id > 11");
  await expect(orders.getByRole("cell", { name: "11", exact: true })).toBeVisible();

  await page.getByLabel("Search the catalog").fill("LAR");
  await expect(orders).toBeHidden();
  await page.getByRole("table", { name: "Objects in desk" }).getByRole("link", { name: "large", exact: true }).click();
  await expect(page.getByRole("region", { name: "Definition" })).toContainText("WHERE price > 10");
  await page.getByRole("region", { name: "Fed by" }).getByRole("link", { name: "orders" }).click();
  await expect(page.getByRole("table", { name: "Columns" })).toContainText("pricenumeric(12,2)not null");
});

test("a stream shows its rate, its lag and its late rows", async ({ page, server }) => {
  await server.sql(`CREATE STREAM trades (at timestamptz, symbol text) WITH (rowtime = 'at', lateness = '2 hours');
                    INSERT INTO trades VALUES (now(), 'ON TIME')`);
  await signIn(page, server, { route: "#/catalog" });
  const row = page.getByRole("row", { name: /^trades/ });
  await expect(row.getByRole("cell", { name: "0/s", exact: true })).toBeVisible();
  await expect(row.getByRole("cell", { name: "2 h", exact: true })).toBeVisible();
  await expect(async () => {
    await server.sql("INSERT INTO trades SELECT now(), 'A' FROM generate_series(1, 100)");
    await expect(row.getByRole("cell", { name: /^[1-9][\d.K]*\/s$/ })).toBeVisible({ timeout: 1000 });
  }).toPass();

  await server.sql("INSERT INTO trades VALUES (now() - interval '5 hours', 'TARDY')");
  await expect(row).toContainText("1 late");
  await row.getByRole("link", { name: "trades", exact: true }).click();
  await expect(page.getByRole("region", { name: "Latest late rows" })).toContainText(/3 h behind the watermark.*TARDY/);
});

test("a source shows its position, its rejected rows and its error", async ({ page, server }) => {
  await writeFile(join(server.directory, "a.csv"), "n\n1\n<b>two</b>\n3\n");
  await server.sql(`CREATE STREAM numbers (n int);
    CREATE SOURCE files INTO numbers WITH (type = 'file', path = '${server.directory}/*.csv', format = 'csv')`);
  await signIn(page, server, { route: "#/catalog/source/files" });
  const details = page.getByRole("region", { name: "files", exact: true });
  await expect(details).toContainText(/Position.*a\.csv/);
  await expect(details.getByRole("region", { name: "Latest rejected rows" })).toContainText("<b>two</b>");

  await writeFile(join(server.directory, "b.csv"), "other\n1\n");
  await expect(details.getByRole("alert")).toContainText("b.csv");
  await expect(page.getByRole("row", { name: /^files/ })).toContainText("failing");
});

test("a name that holds markup stays text, and is queried live with a click", async ({ page, server }) => {
  const name = `"${MARKUP.replaceAll('"', '""')}"`;
  await server.sql(`CREATE TABLE ${name} ("<b>word</b>" text); COMMENT ON TABLE ${name} IS '<i>noted</i>'`);
  await signIn(page, server, { route: "#/catalog" });
  await page.getByRole("link", { name: MARKUP, exact: true }).click();
  await expect(page.getByRole("rowheader", { name: "<b>word</b>" })).toBeVisible();
  await expect(page.getByText("<i>noted</i>")).toBeVisible();
  await expect(page.locator("main img")).toHaveCount(0);

  await page.getByRole("link", { name: "Query live", exact: true }).click();
  await expect(page.getByRole("columnheader", { name: "<b>word</b>" })).toBeVisible();
  await server.sql(`INSERT INTO ${name} VALUES ('arrived')`);
  await expect(page.getByText("arrived")).toBeVisible();
});

test("a sink that cannot get through shows its error and what waits", async ({ page, server }) => {
  const broker = createServer((socket) => socket.destroy())
    .listen(0, "127.0.0.1")
    .unref();
  await once(broker, "listening");
  const { port } = broker.address() as AddressInfo;
  await server.sql(`CREATE STREAM numbers (n int);
    CREATE SINK onward FROM numbers WITH (type = 'kafka', brokers = '127.0.0.1:${port}', topic = 'numbers')`);
  await server.sql("INSERT INTO numbers VALUES (1), (2), (3)");
  await signIn(page, server, { route: "#/catalog" });
  const row = page.getByRole("row", { name: /^onward/ });
  await expect(row).toContainText(/numbers.*3 rows.*failing/);
  await row.getByRole("link", { name: "onward" }).click();
  await expect(page.getByRole("region", { name: "onward", exact: true }).getByRole("alert")).toBeVisible();
});

test("the operator's pages tell a role that is no administrator so", async ({ page, server }) => {
  await server.sql("CREATE TABLE payroll (n int); CREATE ROLE ann LOGIN PASSWORD 'high-water'");
  await signIn(page, server, { user: "ann", password: "high-water" });
  for (const name of ["Catalog", "Flow", "Rules", "Subscribers"]) {
    await page.evaluate((path) => (location.hash = `#/${path}`), name.toLowerCase());
    await expect(page.getByRole("heading", { name, level: 1 })).toBeVisible();
    await expect(page.getByText("Your role has no access to this.")).toBeVisible();
  }
});
