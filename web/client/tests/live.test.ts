import { quoteIdentifier, TidewatchError, type Value } from "tidewatch";
import { expect, onTestFinished, test, vi } from "vitest";

import { changesOf, ORDERS, recorder, Server, until } from "./support/index.js";

test("a result follows writes in its query's order, and tells of each row", async () => {
  const server = await Server.start(ORDERS);
  const query = server.client().live("SELECT id, qty FROM orders WHERE trader = $1 ORDER BY qty DESC", ["ann"]);
  const changes = changesOf(query);
  expect(query.result.status).toBe("loading");
  const first = await query.ready();
  expect(first.columns).toEqual([
    { name: "id", type: "int4" },
    { name: "qty", type: "int4" },
  ]);

  await server.sql("UPDATE orders SET qty = 400 WHERE id = 1");
  await server.sql("UPDATE orders SET trader = 'ann' WHERE id = 2");
  await server.sql("DELETE FROM orders WHERE id = 3");
  const last = await until(query, () => changes.length === 3);
  expect(last.rows.toArray()).toEqual([
    { id: 1, qty: 400 },
    { id: 2, qty: 200 },
  ]);
  expect(changes).toMatchObject([
    { op: "update", row: { id: 1, qty: 400 }, old: { id: 1, qty: 100 }, changed: ["qty"], changedIndexes: [1] },
    { op: "insert", row: { id: 2, qty: 200 } },
    { op: "delete", row: { id: 3, qty: 300 }, commit: last.commit },
  ]);
  expect(first.rows.toArray()).toEqual([
    { id: 3, qty: 300 },
    { id: 1, qty: 100 },
  ]);
  expect(last.rows.keyed()[0]?.key).toBe(first.rows.keyed()[1]?.key);
});

test("equal rows are kept as often as they occur, each under a key of its own", async () => {
  const server = await Server.start("CREATE TABLE bag (n int); INSERT INTO bag VALUES (2), (1), (2)");
  const query = server
    .client()
    .live<[number]>("SELECT n FROM bag UNION ALL SELECT 2 ORDER BY 1", [], { rowMode: "array" });
  expect((await query.ready()).rows.toArray().flat()).toEqual([1, 2, 2, 2]);
  await server.sql("DELETE FROM bag WHERE n = 2; INSERT INTO bag VALUES (1), (1), (0)");
  const { rows } = await until(query, ({ rows }) => rows.length === 5);
  expect(rows.toArray().flat()).toEqual([0, 1, 1, 1, 2]);
  expect(new Set(rows.map((_, key) => key)).size).toBe(5);
});

test("a commit that comes in many messages shows in all queries at once", async () => {
  const server = await Server.start("CREATE TABLE t (id int PRIMARY KEY, pad text)");
  const { WebSocket, received } = recorder();
  const client = server.client({ WebSocket });
  const [all, count] = [client.live("SELECT * FROM t"), client.live("SELECT count(*)::int AS n FROM t")];
  await Promise.all([all.ready(), count.ready()]);
  const seen = new Set<string>();
  const look = (): void => void seen.add(JSON.stringify([all.result.rows.length, count.result.rows.at(0)?.n]));
  for (const query of [all, count]) {
    query.onChange(look);
    query.onResult(look);
  }
  await server.sql("INSERT INTO t SELECT i, repeat('x', 100) FROM generate_series(1, 3000) i");
  await until(all, ({ rows }) => rows.length > 0);
  expect([...seen]).toEqual(["[3000,3000]"]);
  expect(received.filter(({ more }) => more).length).toBeGreaterThan(3);
  expect((await client.live("SELECT pad, id FROM t").ready()).rows.length).toBe(3000);
  expect(server.link.arrivals).toBe(1);
});

test("no column's name loses a value or touches a prototype", async () => {
  const server = await Server.start(ORDERS);
  const client = server.client();
  const sql = `SELECT '{"admin":true}'::jsonb AS "__proto__", id AS a, qty AS a, 7 AS a_2, trader AS constructor
    FROM orders WHERE id = 1`;
  const query = client.live(sql);
  const changes = changesOf(query);
  for (const row of [(await query.ready()).rows.at(0), (await client.query(sql)).rows[0]]) {
    expect(JSON.stringify(row)).toBe(`{"__proto__":{"admin":true},"a":1,"a_3":100,"a_2":7,"constructor":"ann"}`);
    expect(Object.getPrototypeOf(row)).toBe(Object.prototype);
  }
  await server.sql("UPDATE orders SET qty = 5");
  await until(query, () => changes.length > 0);
  expect(changes).toMatchObject([{ changed: ["a_3"], changedIndexes: [2] }]);
});

test("parameters reach the server as the values that they are", async () => {
  const client = (await Server.start()).client();
  const sql = "SELECT $1::text, $2::bigint, $3::float8, $4::timestamptz, $5::bytea, $6::text[], $7::jsonb, $8::int";
  const text = `'; DROP TABLE "t"; -- $2 \\`;
  const params = [text, 2n ** 62n + 1n, NaN, new Date(0), Buffer.from([0, 255]), [text, null], { a: [1] }, null];
  const row = [text, "4611686018427387905", "NaN", "1970-01-01T00:00:00Z", "\\x00ff", [text, null], { a: [1] }, null];
  expect((await client.live<Value[]>(sql, params, { rowMode: "array" }).ready()).rows.at(0)).toEqual(row);
  expect((await client.query<Value[]>(sql, params, { rowMode: "array" })).rows).toEqual([row]);

  expect(() => client.live("SELECT $1", [undefined as never])).toThrow("a value is undefined");
  expect(() => client.live("SELECT $1", [new Date("soon")])).toThrow("a Date is invalid");
  expect(() => client.live("SELECT $1", ["x".repeat(16 << 20)])).toThrow("under 16 MB");
});

test("a quoted name stays a name", async () => {
  const client = (await Server.start()).client();
  const name = `a "b"; c`;
  await client.query(`CREATE TABLE ${quoteIdentifier(name)} (${quoteIdentifier(name)} int)`);
  const { columns } = await client.live(`SELECT * FROM ${quoteIdentifier("public", name)}`).ready();
  expect(columns).toEqual([{ name, type: "int4" }]);
});

test("a query that fails says why, and the others go on", async () => {
  const server = await Server.start(ORDERS);
  const client = server.client();
  const [good, dividing] = [client.live("SELECT qty FROM orders"), client.live("SELECT 600 / qty FROM orders")];
  const wrong = await client
    .live("SELECT nothing(qty) FROM orders")
    .ready()
    .catch((error: unknown) => error);
  expect(wrong).toBeInstanceOf(TidewatchError);
  expect(wrong).toMatchObject({ code: "42883", position: 8 });
  for (const unreadable of [client.live("SELECT '\ud800'"), client.live("SELECT $1::text", ["\ud800"])]) {
    await expect(unreadable.ready()).rejects.toMatchObject({ code: "08P01" });
  }
  const blind = client.live("SUBSCRIBE orders WITH (snapshot = false)");
  await Promise.all([good.ready(), dividing.ready(), blind.ready()]);

  await server.sql("UPDATE orders SET qty = 0");
  await until(good, ({ rows }) => rows.at(0)?.qty === 0);
  const failed = await until(dividing, ({ status }) => status === "failed");
  expect([failed.error?.code, failed.rows.length]).toEqual(["22012", 3]);
  expect(blind.result.error?.hint).toContain("needs its snapshot");
});

test("a closed query hears no more, and the server lets go of it", async () => {
  const server = await Server.start(ORDERS);
  const client = server.client();
  const query = client.live("SELECT * FROM orders");
  await query.ready();
  const changes = changesOf(query);
  query.onChange(() => query.close());
  await server.sql("DELETE FROM orders");
  await until(query, ({ status }) => status === "closed");
  expect(changes).toHaveLength(1);
  const count = "SELECT sum(subscriptions)::int FROM tidewatch.templates";
  await expect.poll(async () => (await server.sql(count)).rows[0]?.[0] ?? 0).toBe(0);

  const waiting = client.live("SELECT * FROM orders").ready();
  client.close();
  await expect(waiting).rejects.toMatchObject({ code: "08003" });
  await expect(client.live("SELECT 1").ready()).rejects.toMatchObject({ code: "08003" });
  await expect(client.query("SELECT 1")).rejects.toMatchObject({ code: "08003" });
});

test("a listener that throws is reported, and disturbs nothing", async () => {
  const server = await Server.start(ORDERS);
  const query = server.client().live("SELECT * FROM orders");
  await query.ready();
  const reported: unknown[] = [];
  const queue = queueMicrotask;
  vi.stubGlobal("queueMicrotask", (task: () => void) => {
    queue(
      () =>
        void Promise.resolve()
          .then(task)
          .catch((error: unknown) => reported.push(error)),
    );
  });
  onTestFinished(() => void vi.unstubAllGlobals());
  query.onChange(() => {
    throw new Error("the page's own");
  });
  const changes = changesOf(query);
  await server.sql("DELETE FROM orders");
  await expect.poll(() => reported.length).toBe(3);
  expect([changes.length, query.result.status, server.link.arrivals]).toEqual([3, "live", 1]);
});

test("with conflate, many writes to a row come as few changes", async () => {
  const server = await Server.start(ORDERS, []);
  const query = server.client({ conflate: "500 ms" }).live("SELECT qty FROM orders WHERE id = 1");
  const changes = changesOf(query);
  await query.ready();
  await server.script(Array<string>(100).fill("UPDATE orders SET qty = qty + 1"));
  await until(query, ({ rows }) => rows.at(0)?.qty === 200);
  expect(changes.length).toBeLessThan(100);
});
