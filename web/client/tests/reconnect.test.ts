import { expect, onTestFinished, test, vi } from "vitest";
import WebSocket from "ws";

import { changesOf, ORDERS, recorder, Server, until } from "./support/index.js";

const WRITES = `UPDATE orders SET qty = 500 WHERE id = 1; DELETE FROM orders WHERE id = 2;
  INSERT INTO orders VALUES (4, 'cy', 1)`;

test("a lost connection keeps the rows, and resumes with no snapshot", async () => {
  const server = await Server.start(ORDERS);
  const { WebSocket, received } = recorder();
  const client = server.client({ WebSocket });
  const states = new Set<string>();
  client.onConnection(({ status }) => states.add(status));
  const query = client.live("SELECT id FROM orders ORDER BY qty");
  await query.ready();
  await server.link.without(async () => {
    expect((await until(query, ({ status }) => status === "stale")).rows.length).toBe(3);
    expect(client.connection).toMatchObject({ status: "reconnecting", error: { code: "08006" } });
    await server.sql(`${WRITES}; FLUSH`);
  });
  expect((await query.ready()).rows.map(({ id }) => id)).toEqual([4, 3, 1]);
  expect(received.filter(({ type }) => type === "snapshot")).toHaveLength(1);
  expect([...states, client.connection.status]).toEqual(["connecting", "connected", "reconnecting", "connected"]);
});

test.each(["SIGKILL", "SIGTERM"] as const)("after %s, a fresh snapshot is told as what differs", async (signal) => {
  const server = await Server.start(ORDERS, []);
  const query = server.client().live("SELECT id, qty FROM orders ORDER BY qty");
  const untouched = (await query.ready()).rows.at(2);
  const changes = changesOf(query);
  await server.stop(signal);
  await server.link.without(async () => {
    await server.launch();
    await server.sql(WRITES);
  });
  const { rows } = await query.ready();
  expect(changes).toMatchObject([
    { op: "delete", row: { id: 2 } },
    { op: "insert", row: { id: 4 } },
    { op: "update", row: { id: 1, qty: 500 }, old: { qty: 100 }, changed: ["qty"] },
  ]);
  expect(rows.at(1)).toBe(untouched);
});

test("columns that changed meanwhile replace every row", async () => {
  const server = await Server.start(ORDERS);
  const query = server.client().live("SELECT * FROM orders WHERE id = 1");
  await query.ready();
  const changes = changesOf(query);
  await server.link.without(async () => {
    await until(query, ({ status }) => status === "stale");
    await server.sql("ALTER TABLE orders RENAME qty TO size; FLUSH");
  });
  expect((await query.ready()).rows.toArray()).toEqual([{ id: 1, trader: "ann", size: 100 }]);
  expect(changes).toMatchObject([
    { op: "delete", row: { qty: 100 } },
    { op: "insert", row: { size: 100 } },
  ]);
});

test("half of a commit or of a snapshot is never applied", async () => {
  const server = await Server.start("CREATE TABLE t (id int PRIMARY KEY, pad text)");
  const client = server.client();
  const lengths: number[] = [];
  const early = client.live("SELECT * FROM t");
  early.onResult(({ rows }) => lengths.push(rows.length));
  await early.ready();
  server.link.cutAfter(150_000);
  await server.sql("INSERT INTO t SELECT i, repeat('x', 100) FROM generate_series(1, 3000) i");
  await until(early, ({ rows }) => rows.length > 0);
  server.link.cutAfter(150_000);
  expect((await client.live("SELECT pad FROM t").ready()).rows.length).toBe(3000);
  expect([[...new Set(lengths)], server.link.arrivals]).toEqual([[0, 3000], 3]);
});

test("a connection that goes silent is replaced", async () => {
  const server = await Server.start(ORDERS);
  const client = server.client({ silenceTimeout: 2000 });
  const query = client.live("SELECT * FROM orders");
  await query.ready();
  const reasons: unknown[] = [];
  client.onConnection(({ error }) => reasons.push(error?.message));
  server.link.freeze();
  await server.sql("DELETE FROM orders");
  await until(query, ({ rows }) => rows.length === 0);
  expect(reasons[0]).toBe("the server has not answered for 2000 ms");
});

test("a reader that fell too far behind catches up", async () => {
  const schema = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 10), 0";
  const server = await Server.start(schema, ["--memory", "--max-lag", "1MB"]);
  const { WebSocket, received } = recorder();
  const query = server.client({ WebSocket }).live("SELECT n, repeat('x', 50000) FROM t");
  await query.ready();
  server.link.freeze();
  for (let n = 1; n <= 30; n++) await server.sql(`UPDATE t SET n = ${n}; FLUSH`);
  server.link.thaw();
  await until(query, ({ rows }) => rows.at(0)?.n === 30);
  expect(received.map(({ code }) => code)).toContain("53000");
});

test("waits between tries double up to a bound, less a random part", async () => {
  const server = await Server.start();
  server.link.isDown = true;
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const client = server.client({ WebSocket, minRetryDelay: 1000, maxRetryDelay: 8000 });
  client.live("SELECT 1");
  const parts = [];
  for (const longest of [1000, 2000, 4000, 8000, 8000, 8000]) {
    await new Promise((resolve) => client.onConnection(resolve));
    const before = Date.now();
    vi.advanceTimersToNextTimer();
    parts.push((Date.now() - before) / longest);
  }
  expect(parts.filter((part) => part < 0.5 || part > 1)).toEqual([]);
  expect(new Set(parts).size).toBeGreaterThan(1);
});
