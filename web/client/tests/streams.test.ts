import { expect, test } from "vitest";

import { changesOf, ORDERS, Server, until } from "./support/index.js";

const TICKS = "CREATE STREAM ticks (n int)";
const ALL = "SELECT STREAM n FROM ticks";
const ticks = (...numbers: number[]): { n: number }[] => numbers.map((n) => ({ n }));

test("a stream holds its latest rows in their order, and tells of all", async () => {
  const client = (await Server.start(TICKS)).client();
  await client.publish("ticks", ticks(0));
  const stream = client.stream(ALL, [], { keep: 3, since: "-infinity" });
  const changes = changesOf(stream);
  await stream.ready();
  expect(await client.publish("ticks", ticks(9, 5, 5, 7))).toMatchObject({ rows: 4 });
  const { rows } = await until(stream, () => changes.length === 5);
  expect(rows.toArray()).toEqual(ticks(5, 5, 7));
  expect(changes.map(({ row }) => row)).toEqual(ticks(0, 9, 5, 5, 7));
});

test("a stream misses and repeats nothing across a kill -9", async () => {
  const server = await Server.start(`${TICKS}; INSERT INTO ticks VALUES (1)`, []);
  const stream = server.client().stream(ALL, [], { since: "-infinity" });
  await until(stream, ({ rows }) => rows.length === 1);
  await server.link.without(async () => {
    await server.sql("INSERT INTO ticks VALUES (2)");
    await server.stop();
    await server.launch();
    await server.sql("INSERT INTO ticks VALUES (3)");
  });
  const { rows, gaps } = await until(stream, ({ rows }) => rows.at(-1)?.n === 3);
  expect([rows.toArray(), gaps]).toEqual([ticks(1, 2, 3), 0]);
});

test("a replay that is cut goes on from its own commit, not from another query's", async () => {
  const server = await Server.start(`${ORDERS}; CREATE STREAM notes (n int, pad text)`);
  for (let n = 0; n < 30; n++) await server.sql(`INSERT INTO notes VALUES (${n}, repeat('x', 1000))`);
  const client = server.client();
  await client.live("SELECT * FROM orders").ready();
  server.link.cutAfter(20_000);
  const stream = client.stream("SELECT STREAM n, pad FROM notes", [], { since: "-infinity" });
  const { rows } = await until(stream, ({ rows }) => rows.at(-1)?.n === 29);
  expect(rows.map(({ n }) => n)).toEqual([...Array(30).keys()]);
  expect(server.link.arrivals).toBe(2);
});

test("a stream that cannot be resumed keeps its rows, and counts the gap", async () => {
  const schema = `${TICKS} WITH (retention = '1 minute')`;
  const server = await Server.start(schema, ["--clock", "2026-03-07T09:00:00Z"]);
  const stream = server.client().stream(ALL);
  await stream.ready();
  await server.sql("INSERT INTO ticks VALUES (1)");
  await until(stream, ({ rows }) => rows.length === 1);
  await server.link.without(async () => {
    await server.sql("INSERT INTO ticks VALUES (2)");
    await server.sql("ADVANCE CLOCK TO now() + interval '1 hour'");
    await expect.poll(async () => (await server.sql("SELECT * FROM ticks")).rows).toEqual([]);
    await server.stop();
    await server.launch();
  });
  await until(stream, ({ gaps }) => gaps === 1);
  await server.sql("INSERT INTO ticks VALUES (3)");
  expect((await until(stream, ({ rows }) => rows.length === 2)).rows.toArray()).toEqual(ticks(1, 3));
});

test("a query whose rows change is refused as a stream", async () => {
  const server = await Server.start(ORDERS);
  const stream = server.client().stream("SELECT * FROM orders");
  await stream.ready();
  await server.sql("UPDATE orders SET qty = 1");
  await expect(until(stream, () => false)).rejects.toMatchObject({ code: "42809" });
});
