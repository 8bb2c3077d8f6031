import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { expect, test as plain } from "@playwright/test";
import { test } from "./support/index.ts";
import { PASSWORD, Server } from "./support/server.ts";

const EXAMPLE = fileURLToPath(new URL("../../../examples/browser", import.meta.url));

test("the program serves each file with its type, and lets only hashed ones be kept", async ({ server }) => {
  const html = await (await fetch(server.url)).text();
  const linked = (ending: string): string => new RegExp(`"\\.?(/[^"]+\\.${ending})"`).exec(html)?.[1] ?? "missing";
  const forever = "public, max-age=31536000, immutable";
  for (const [path, type, caching] of [
    ["/", "text/html; charset=utf-8", "no-cache"],
    ["/tidewatch.js", "text/javascript; charset=utf-8", "no-cache"],
    [linked("svg"), "image/svg+xml", "no-cache"],
    [linked("js"), "text/javascript; charset=utf-8", forever],
    [linked("css"), "text/css; charset=utf-8", forever],
  ] as const) {
    const response = await fetch(server.url + path);
    await response.arrayBuffer();
    expect(Object.fromEntries(response.headers), path).toMatchObject({
      "content-type": type,
      "cache-control": caching,
      "content-security-policy": expect.stringContaining("default-src 'none'"),
      "x-content-type-options": "nosniff",
      "x-frame-options": "DENY",
    });
  }
});

plain("the example page imports the client from the server, and follows votes", async ({ page }) => {
  let html = "";
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(html));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;
  const server = await Server.serve("--init", `${EXAMPLE}/schema.sql`, "--allow-origin", origin);
  try {
    html = (await readFile(`${EXAMPLE}/index.html`, "utf8")).replaceAll("http://127.0.0.1:7480", server.url);
    await page.goto(origin);
    const signIn = async (password: string): Promise<void> => {
      await page.getByLabel("Password").fill(password);
      await page.keyboard.press("Enter");
    };
    await signIn("wrong");
    await expect(page.getByRole("status")).toContainText("password authentication failed");
    await signIn(PASSWORD);
    await page.getByRole("button", { name: "Tacos" }).click();
    await expect(page.getByRole("listitem")).toHaveText(["Tacos 1", "Dumplings 0", "Pizza 0"]);

    await server.restart();
    await server.sql("INSERT INTO places VALUES ('<b>Soup</b>', 9)");
    await expect(page.getByRole("listitem").first()).toHaveText("<b>Soup</b> 9");
  } finally {
    site.close();
    await server.remove();
  }
});
