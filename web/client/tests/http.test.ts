import { Tidewatch } from "tidewatch";
import { expect, test } from "vitest";

import { ORDERS, Server } from "./support/index.js";

test("a statement runs once, and opens no socket", async () => {
  const client = (await Server.start(ORDERS)).client();
  const answer = await client.query("UPDATE orders SET qty = qty + $1 WHERE id = 2 RETURNING trader, qty", [5]);
  expect(answer).toMatchObject({ command: "UPDATE", count: 1, rows: [{ trader: "bob", qty: 205 }] });
  await expect(client.query("SELECT * FROM order_s")).rejects.toMatchObject({ code: "42P01", position: 15 });
  await expect(client.query("SELECT 1", [], { signal: AbortSignal.abort() })).rejects.toMatchObject({
    name: "AbortError",
  });
  expect(client.connection.status).toBe("idle");
});

test("publishing again under a key, after its answer was lost, adds nothing", async () => {
  const server = await Server.start(`CREATE STREAM "Odd/Name?" (n bigint, at timestamptz)`);
  const client = server.client();
  const publish = (): Promise<unknown> =>
    client.publish(`"Odd/Name?"`, [{ n: 2n ** 60n, at: new Date(0) }], { idempotencyKey: "first" });
  server.link.cutAfter(1);
  await expect(publish()).rejects.toMatchObject({ code: "08006" });
  expect(await publish()).toMatchObject({ rows: 1 });
  const { rows } = await server.sql(`SELECT n, at FROM "Odd/Name?"`);
  expect(rows).toEqual([["1152921504606846976", "1970-01-01T00:00:00Z"]]);
  await expect(client.publish(`"Odd/Name?"`, [{ n: "many" }])).rejects.toMatchObject({ code: "22P02" });
});

test("an address that is not HTTP's, or holds a password, is refused", () => {
  for (const url of ["localhost:7480", "ws://localhost", "http://ann:secret@localhost"]) {
    expect(() => new Tidewatch({ url, token: "" })).toThrow("must start with http://");
  }
});
