import type { Page } from "@playwright/test";
import { expect, signIn, test } from "./support/index.ts";

const ODD = `<b>O'Neil</b>/"x"?`;

async function submit(page: Page, verb: string, fields: Record<string, string> = {}): Promise<void> {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
  await dialog.getByRole("button", { name: verb, exact: true }).click();
}

test("a subscriber and a device are added, edited, disabled and removed", async ({ page, server }) => {
  const all = async (table: string): Promise<unknown> => (await server.sql(`TABLE tidewatch.${table}`)).rows;
  await server.sql(`CREATE CHANNEL log WITH (type = 'file', path = '${server.directory}/sent.jsonl')`);
  await signIn(page, server, { route: "#/subscribers" });
  await page.getByRole("button", { name: "Add a subscriber" }).click();
  await submit(page, "Add", { Id: ODD, "Time zone": "Mars/Olympus" });
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("Mars/Olympus");
  await submit(page, "Add", { "Time zone": "Europe/Oslo" });
  await expect(page.getByRole("heading", { name: ODD })).toBeVisible();
  await page.getByRole("button", { name: "Edit", exact: true }).click();
  await submit(page, "Save", { Locale: "nb-NO" });
  await page.getByLabel("Enabled", { exact: true }).click();
  await expect(page.getByRole("navigation", { name: "Subscribers" })).toHaveText(`${ODD}disabled`);
  expect(await all("subscribers")).toEqual([[ODD, "nb-NO", "Europe/Oslo", false]]);

  await page.getByRole("button", { name: "Add a device" }).click();
  await submit(page, "Add", { Name: "<i>work</i>", Address: "a@example.com" });
  await page.getByLabel("<i>work</i> is enabled").click();
  await page.getByRole("button", { name: "Edit <i>work</i>" }).click();
  await submit(page, "Save", { Channel: "pigeon", Address: "" });
  await expect(page.getByRole("table", { name: "Devices" })).toContainText("no such channel");
  await expect.poll(() => all("devices")).toEqual([[ODD, "<i>work</i>", "pigeon", "", false]]);
  await page.getByRole("button", { name: "Remove <i>work</i>" }).click();
  await submit(page, "Remove");
  await expect(page.getByText("Nothing can be sent until there is a device.")).toBeVisible();

  await page.getByRole("button", { name: "Remove this subscriber" }).click();
  await submit(page, "Remove");
  await expect(page.getByText("There are no subscribers yet.")).toBeVisible();
  expect(await all("subscribers")).toEqual([]);
});

test("subscriptions are added by a form made from their table, and removed", async ({ page, server }) => {
  await server.sql(`
    CREATE SCHEMA "My app";
    CREATE TABLE "My app"."Watch ""list""" (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "Who" text REFERENCES tidewatch.subscribers,
      "<b>symbol</b>" text NOT NULL, target numeric(12,2) CHECK (target > 0), loud boolean DEFAULT true);
    CREATE TABLE notes (subscriber text, weight real, extra json);
    CREATE TABLE unrelated (who text);
    INSERT INTO tidewatch.subscribers VALUES ('ann'), ('bob');
    INSERT INTO notes VALUES ('ann', 0.1, NULL), ('ann', 0.1, NULL), ('ann', 0.1, '{"a": "NULL"}'), ('bob', 0.1, NULL)`);
  await signIn(page, server, { route: "#/subscribers/ann" });
  await page.getByRole("button", { name: `Add to My app.Watch "list"` }).click();
  await expect(page.getByRole("dialog").getByRole("textbox", { name: "id" })).toHaveCount(0);
  await submit(page, "Add", { "<b>symbol</b>": "'); --<u>", target: "-1" });
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("violates check constraint");
  await submit(page, "Add", { target: "71.5" });
  const watches = page.getByRole("table", { name: `My app.Watch "list"` });
  await expect(watches.getByRole("cell")).toHaveText([/^\d$/, "'); --<u>", "71.50", "true", ""]);
  await expect(page.getByRole("region", { name: "unrelated" })).toHaveCount(0);

  await page.getByRole("button", { name: "Remove this subscriber" }).click();
  await submit(page, "Remove");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("foreign key");
  await submit(page, "Cancel");
  await watches.getByRole("button", { name: "Remove this subscription" }).click();
  await submit(page, "Remove");
  await expect(watches).toBeHidden();

  await page
    .getByRole("row", { name: /2 copies/ })
    .getByRole("button")
    .click();
  await submit(page, "Remove");
  await expect(page.getByText("2 copies")).toBeHidden();
  const left = await server.sql("SELECT subscriber, extra FROM notes ORDER BY 1");
  expect(left.rows).toEqual([
    ["ann", { a: "NULL" }],
    ["bob", null],
  ]);
});

test("one of many subscribers is found by id or by address", async ({ page, server }) => {
  await server.sql(`INSERT INTO tidewatch.subscribers SELECT 'user' || n FROM generate_series(1, 5000) n;
                    INSERT INTO tidewatch.devices VALUES ('user4321', 'work', 'mail', 'Zoe@example.com')`);
  await signIn(page, server, { route: "#/subscribers" });
  const found = page.getByRole("navigation", { name: "Subscribers" }).getByRole("link");
  await expect(found).toHaveCount(50);
  await page.getByLabel("Search by id or address").fill("r4999");
  await expect(found).toHaveText(["user4999"]);
  await page.getByLabel("Search by id or address").fill("zoe@");
  await expect(found).toHaveText(["user4321"]);
});
