import { expect, PASSWORD, type Server, signIn, test } from "./support/index.ts";
import { editor, expectRows, result, run } from "./support/query.ts";

async function issueToken(server: Server): Promise<string> {
  const headers = { authorization: `Basic ${btoa(`admin:${PASSWORD}`)}` };
  const response = await fetch(`${server.url}/v1/token`, { method: "POST", headers });
  return ((await response.json()) as { token: string }).token;
}

test("a wrong password is refused, and the right one is not kept", async ({ page, server }) => {
  await page.goto(server.consoleUrl);
  await page.getByRole("textbox", { name: "Password" }).fill("wrong");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("28P01");

  await signIn(page, server);
  const kept = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage, document.cookie, location]));
  expect(kept).toContain("token");
  expect(kept).not.toContain(PASSWORD);
});

test("a session outlasts a reload, and ends with signing out", async ({ page, server }) => {
  await signIn(page, server);
  await page.reload();
  await expect(page.getByRole("status", { name: "Connection" })).toHaveText("Connected");

  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  await page.reload();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("a pasted token signs in, and a damaged one does not", async ({ page, server }) => {
  const token = await issueToken(server);
  await page.goto(server.consoleUrl);
  await page.getByRole("radio", { name: "Token" }).check();
  await page.getByRole("textbox", { name: "Token" }).fill(token.slice(0, -8));
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("28000");

  await page.getByRole("textbox", { name: "Token" }).fill(` ${token} `);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("complementary", { name: "Account" })).toContainText("adminConnected");
});

test("a token that the server no longer takes leads back to the form", async ({ page, server }) => {
  await signIn(page, server);
  await page.evaluate(() => sessionStorage.setItem("tidewatch.session", '{"token":"stale","user":"admin"}'));
  await page.reload();
  await expect(page.getByText("You were signed out")).toBeVisible();
});

test("the result follows writes again after the server restarts", async ({ page, server }) => {
  await server.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
  await signIn(page, server);
  await run(page, "SELECT v FROM t ORDER BY id");
  await expectRows(page, [["a"], ["b"]]);

  const connection = page.getByRole("status", { name: "Connection" });
  for (const [signal, value] of [
    ["SIGTERM", "c"],
    ["SIGKILL", "d"],
  ] as const) {
    await server.stop(signal);
    await expect(connection).toHaveText("Reconnecting…");
    await expect(result(page)).toContainText("Out of date");
    await expect(page.getByRole("gridcell", { name: "a" })).toBeVisible();

    await server.start();
    await server.sql("UPDATE t SET v = $1 WHERE id = 2", [value]);
    await expect(connection).toHaveText("Connected");
    await expectRows(page, [["a"], [value]]);
  }
  await server.sql("DELETE FROM t WHERE id = 1");
  await expectRows(page, [["d"]]);
  await expect(result(page)).toContainText("Live");
});

test("a page can be opened while the server is away, and fills when it is back", async ({ page, server }) => {
  await server.sql("CREATE TABLE t (v text); INSERT INTO t VALUES ('a')");
  await signIn(page, server);
  await server.stop();
  await expect(page.getByRole("status", { name: "Connection" })).toHaveText("Reconnecting…");
  await page.getByRole("link", { name: "Builder" }).click();
  await expect(page.getByRole("heading", { name: "View builder" })).toBeVisible();
  await server.start();
  await expectRows(page, [["a"]]);
});

test.describe("the link that the server prints", () => {
  test.use({ onTerminal: true });

  test("signs in once, leaves the address, and opens its query", async ({ page, server, context }) => {
    await server.sql("CREATE TABLE t (v text); INSERT INTO t VALUES ('a+b & c')");
    const link = `${await server.link()}&sql=${encodeURIComponent("SELECT v FROM t WHERE v = 'a+b & c'")}`;
    await page.goto(link);
    await expectRows(page, [["a+b & c"]]);
    await expect(editor(page)).toContainText("SELECT v FROM t");
    expect(new URL(page.url()).hash).toBe("#/query");
    await page.goBack();
    expect(page.url()).toBe("about:blank");

    const second = await context.newPage();
    await second.goto(link);
    await expect(second.getByText("That link has been used or has expired.")).toBeVisible();
    expect(second.url()).not.toContain("code=");
  });
});
