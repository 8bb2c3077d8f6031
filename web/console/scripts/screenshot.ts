// Makes docs/console.png from the trading demo.
import { fileURLToPath } from "node:url";
import { expect, Server, signIn, test } from "../tests/support/index.ts";
import { gridRows, run } from "../tests/support/query.ts";

const QUERY = `SELECT o.id, o.trader, o.symbol, o.side, o.qty, o.filled, o.status, q.bid, q.ask,
       o.filled * q.bid AS value, q.at AS quoted
FROM orders o JOIN quotes q USING (symbol)
ORDER BY o.id DESC LIMIT 50`;

test.use({ viewport: { width: 1280, height: 720 }, colorScheme: "dark" });

test("screenshot", async ({ page }) => {
  const server = await Server.demo("trading");
  try {
    await signIn(page, server);
    await run(page, QUERY);
    await page.mouse.move(0, 0);
    await expect(page.getByText("changes/s")).toBeVisible();
    await expect.poll(async () => (await gridRows(page)).length).toBeGreaterThanOrEqual(24);
    await page.screenshot({ path: fileURLToPath(new URL("../../../docs/console.png", import.meta.url)) });
  } finally {
    await server.remove();
  }
});
