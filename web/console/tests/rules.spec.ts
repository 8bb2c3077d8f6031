import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Locator, Page } from "@playwright/test";
import { expect, type Server, signIn, test } from "./support/index.ts";

test.use({ serveOptions: "--clock 2026-03-07T09:00:00Z" });

/** The channel's folder is `out`, which is not there until it is made. */
async function install(server: Server, { options = "", retry = "" } = {}): Promise<void> {
  await server.sql(`
    CREATE STREAM ticks (price int, quiet_until timestamptz);
    CREATE TABLE watches (subscriber text, target int);
    CREATE TABLE seen (price int CONSTRAINT sane CHECK (price < 1000));
    CREATE CHANNEL log WITH (type = 'file', path = '${server.directory}/out/sent.jsonl', retry = '${retry}');
    CREATE NOTIFICATION alert (price int) WITH (subject = 'Price' ${options});
    CREATE RULE "<i>crossed</i>" ON ticks DO (
      INSERT INTO alert (subscriber, price, not_before)
        SELECT subscriber, price, quiet_until FROM ticks JOIN watches ON target <= price;
      INSERT INTO seen SELECT price FROM ticks)`);
}

const ANN = `INSERT INTO tidewatch.subscribers VALUES ('ann'); INSERT INTO tidewatch.devices VALUES ('ann', 'desk', 'log');
             INSERT INTO watches VALUES ('ann', 10)`;

const openFolder = (server: Server): Promise<void> => mkdir(join(server.directory, "out"));
const verdict = (page: Page): Locator => page.getByRole("region", { name: "Verdict" });

async function confirm(page: Page, button: string, verb: string): Promise<void> {
  await page.getByRole("button", { name: button, exact: true }).click();
  await page.getByRole("dialog").getByRole("button", { name: verb, exact: true }).click();
}

test("the verdict moves down the chain as each link is mended", async ({ page, server }) => {
  await Promise.all([install(server), openFolder(server)]);
  await signIn(page, server, { route: "#/rules" });
  await page.getByLabel("Subscriber", { exact: true }).fill("ann");
  await page.getByRole("button", { name: "Follow" }).click();
  const steps: [mend: string, sentence: string][] = [
    ["SELECT 1", "No event has reached ticks."],
    ["INSERT INTO ticks VALUES (5)", "There is no subscriber named ann."],
    [
      "INSERT INTO tidewatch.subscribers (id, enabled) VALUES ('ann', false)",
      "ann is disabled, so nothing is sent to them.",
    ],
    ["UPDATE tidewatch.subscribers SET enabled = true", "ann has no subscription in watches."],
    [
      "INSERT INTO watches VALUES ('ann', 10)",
      "The rule has run 1 time, but there is no alert for ann: no event has met its conditions.",
    ],
    ["INSERT INTO ticks VALUES (10); FLUSH", "ann has no device to send to."],
    ["INSERT INTO tidewatch.devices VALUES ('ann', 'desk', 'gol', '', false)", "Every device of ann is disabled."],
    [
      "UPDATE tidewatch.devices SET enabled = true",
      "The device desk of ann uses the channel gol, which does not exist.",
    ],
    [
      "UPDATE tidewatch.devices SET channel = 'log'",
      "The latest message to ann could not be delivered: the subscriber has no devices.",
    ],
  ];
  for (const [mend, sentence] of steps) {
    for (const statement of mend.split("; ")) await server.sql(statement);
    await expect(verdict(page)).toHaveText(sentence);
  }
  await page.getByRole("button", { name: "Retry this message" }).click();
  await expect(verdict(page)).toHaveText("Nothing is broken. The latest message to ann (desk) was sent just now.");
  await expect(page.getByRole("list", { name: "Chain" }).getByRole("img", { name: "sound" })).toHaveCount(6);
});

test("a failed rule is retried, skipped, disabled and enabled", async ({ page, server }) => {
  await install(server);
  for (const price of [1, 5000, 2000, 3]) await server.sql("INSERT INTO ticks VALUES ($1)", [price]);
  await signIn(page, server, { route: "#/rules" });
  await expect(verdict(page)).toContainText(/The rule <i>crossed<\/i> has failed, with 3 batches waiting: .*"sane"/);
  await page.getByRole("button", { name: "Retry the rule" }).click();
  await expect(page.getByRole("table", { name: "Runs" }).getByRole("cell", { name: /"sane"/ })).toHaveCount(2);

  await confirm(page, "Skip a batch", "Skip");
  await expect(verdict(page)).toContainText("2 batches waiting");
  await server.sql("ALTER TABLE seen DROP CONSTRAINT sane");
  await page.getByRole("button", { name: "Retry the rule" }).click();
  await expect(verdict(page)).toContainText("there is no alert");
  expect((await server.sql("SELECT price FROM seen ORDER BY 1")).rows).toEqual([[1], [3], [2000]]);

  await confirm(page, "Disable", "Disable");
  await expect(verdict(page)).toContainText("is disabled");
  await page.getByRole("button", { name: "Enable" }).click();
  await expect(verdict(page)).toContainText("there is no alert");
});

test("failed deliveries are retried, one and then all of one subscriber's", async ({ page, server }) => {
  await install(server);
  await server.sql(`${ANN}; ${ANN.replaceAll("ann", "bob")}; INSERT INTO ticks VALUES (11), (12), (13)`);
  await signIn(page, server, { route: "#/rules" });
  const deliveries = page.getByRole("table", { name: "Deliveries" });
  const having = (status: string): Locator => deliveries.getByRole("cell", { name: status, exact: true });
  await expect(having("failed")).toHaveCount(6);
  await expect(verdict(page)).toContainText("failed after 1 attempt: ");

  await openFolder(server);
  await deliveries.getByRole("link", { name: "ann" }).first().click();
  await expect(having("failed")).toHaveCount(3);
  await page.getByRole("button", { name: "Retry this message" }).first().click();
  await expect(having("sent")).toHaveCount(1);
  await page.getByLabel("Status").selectOption("failed");
  await confirm(page, "Retry all", "Retry");
  await expect(verdict(page)).toContainText("Nothing is broken");
  await expect(page.getByLabel("Status")).toContainText("sent (3)");
  const lines = (await readFile(join(server.directory, "out/sent.jsonl"), "utf8")).trim().split("\n");
  expect(lines.map((line) => (JSON.parse(line) as { subscriber: string }).subscriber)).toEqual(["ann", "ann", "ann"]);
});

const HELD = [
  { why: "a digest", options: ", digest = '10 minutes'", said: "is waiting for its digest to close, in 10 min." },
  { why: "quiet hours", quiet: "2026-03-07 12:00Z", said: "is held by not_before until 2026-03-07 12:00:00, in 3 h." },
  {
    why: "a throttle",
    options: ", throttle = '1 hour'",
    ticks: 2,
    said: "was throttled: an earlier notification began",
  },
  { why: "a retry", retry: "5 minutes", isBroken: true, said: "will be tried again in 5 min, after 1 attempt: " },
  {
    why: "its expiry",
    options: ", expires = '1 minute'",
    quiet: "2026-03-07 12:00Z",
    later: true,
    said: "expired before",
  },
];
for (const { why, quiet = null, ticks = 1, isBroken = false, later = false, said, ...settings } of HELD) {
  test(`the verdict tells of a message held back by ${why}`, async ({ page, server }) => {
    await install(server, settings);
    if (!isBroken) await openFolder(server);
    await server.sql(ANN);
    await server.sql("INSERT INTO ticks SELECT 11, $1::timestamptz FROM generate_series(1, $2::int)", [quiet, ticks]);
    if (later) await server.sql("ADVANCE CLOCK TO '2026-03-07 10:00Z'");
    await signIn(page, server, { route: "#/rules?subscriber=ann" });
    await expect(verdict(page)).toContainText(`The latest message to ann (desk) ${said}`);
  });
}

test("a scheduled rule says when it is due", async ({ page, server }) => {
  await server.sql(`CREATE TABLE days (n int);
    CREATE RULE daily ON SCHEDULE 'DTSTART:20260101T120000Z RRULE:FREQ=DAILY' DO (INSERT INTO days VALUES (1))`);
  await signIn(page, server, { route: "#/rules" });
  await expect(verdict(page)).toHaveText("The rule has not been due yet. It first runs in 3 h.");
  await server.sql("ADVANCE CLOCK TO '2026-03-07 13:00Z'");
  await expect(verdict(page)).toHaveText("The rule is running. It writes to days, and makes no notification itself.");
});
