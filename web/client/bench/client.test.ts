// Prints the processor time that the client takes. Changes wait in the socket until all are written, so that
// waking for each, which depends on their pace, is not counted.

import type { Row } from "tidewatch";
import { test } from "vitest";
import WebSocket from "ws";

import { Server, until } from "../tests/support/index.js";

const CHANGES = 10_000;

async function microseconds(work: () => Promise<unknown>): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

test.each([1000, 100_000])("%i ordered rows", async (size) => {
  const server = await Server.start("", []);
  await server.script([
    "CREATE TABLE orders (id int PRIMARY KEY, trader text, symbol text, qty int, price numeric(10,2))",
    `INSERT INTO orders SELECT i, 'trader ' || i % 50, 'S' || i % 500, i * 7919 % 100003, i / 100.0
     FROM generate_series(0, ${size - 1}) i`,
  ]);
  const sockets: WebSocket[] = [];
  class Noted extends WebSocket {
    constructor(url: string) {
      super(url);
      sockets.push(this);
    }
  }
  const client = server.client({ url: server.url, WebSocket: Noted, silenceTimeout: Infinity });
  const query = client.live("SELECT * FROM orders ORDER BY qty");
  const lines = [`snapshot: ${((await microseconds(() => query.ready())) / 1000).toFixed(0)} ms`];

  // Each change moves its row, and a screenful is read after each commit.
  let [changes, screen] = [0, [] as Row[]];
  query.onChange(() => changes++);
  query.onResult(({ rows }) => (screen = rows.slice(size / 2, size / 2 + 50)));
  for (const batch of [100, 1]) {
    const writes = Array.from({ length: CHANGES / batch }, (_, at) => {
      const first = (at * 7919 * batch) % size;
      return `UPDATE orders SET qty = (qty + 31337) % 100003 WHERE id BETWEEN ${first} AND ${first + batch - 1}`;
    });
    changes = 0;
    sockets[0]?.pause();
    await server.script(writes);
    sockets[0]?.resume();
    const time = await microseconds(() => until(query, () => changes === CHANGES));
    lines.push(`${batch} to a commit, reading ${screen.length} rows: ${(time / CHANGES).toFixed(1)} µs a change`);
  }
  process.stdout.write(`${size} rows\n  ${lines.join("\n  ")}\n`);
});
