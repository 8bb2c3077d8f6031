// Random writes, while connections are cut at random bytes and the server is killed. Whenever a listener runs, every
// query must show what running it again gave after one and the same write, and its callbacks must add up to that.

import type { LiveQuery, Value } from "tidewatch";
import { expect, test } from "vitest";

import { seeded, seeds, Server, until } from "./support/index.js";

const SCHEMA = `CREATE TABLE step (n int); INSERT INTO step VALUES (0);
  CREATE TABLE t (id int PRIMARY KEY, g int, v int, s text); CREATE TABLE bag (a int, b int); CREATE STREAM steps (n int)`;

const QUERIES = [
  "SELECT id, v, s FROM t ORDER BY v DESC NULLS LAST, s, id",
  "SELECT s FROM t ORDER BY v, id",
  "SELECT id, v FROM t ORDER BY v, id LIMIT 5",
  "SELECT g, count(*), sum(v) FROM t GROUP BY g ORDER BY 2, 1",
  "SELECT id, repeat(s, 2000) FROM t WHERE g = 1",
  "SELECT a, b FROM bag",
  "SELECT a FROM bag UNION ALL SELECT g FROM t ORDER BY 1 DESC",
  "SELECT t.id, bag.b FROM t LEFT JOIN bag ON bag.a = t.v WHERE t.id < 10",
];
const STEPS = 80;

function write(random: (bound: number) => number): string {
  const value = (): string => (random(8) === 0 ? "NULL" : String(random(12) - 2));
  const text = (): string => `'${["a", "B", "é", "", "\u{1F30A}"][random(5)] ?? ""}'`;
  switch (random(8)) {
    case 0:
      return `DELETE FROM t WHERE id % 13 = ${random(13)}`;
    case 1:
      return `UPDATE t SET v = ${value()} WHERE g = ${random(4)}`;
    case 2:
      return `UPDATE t SET g = ${random(4)}, s = ${text()} WHERE id % 3 = ${random(3)}`;
    case 3:
      return `INSERT INTO bag SELECT ${random(3)}, ${random(2)} FROM generate_series(0, ${random(3)})`;
    case 4:
      return `DELETE FROM bag WHERE a = ${random(3)} AND b = ${random(2)}`;
    default:
      return `INSERT INTO t SELECT ${random(60)} + i, ${random(4)}, ${value()} + i, ${text()}
        FROM generate_series(0, ${random(6)}) i ON CONFLICT (id) DO UPDATE SET v = excluded.v`;
  }
}

function canonical(sql: string, rows: readonly unknown[]): string {
  const lines = rows.map((row) => JSON.stringify(row));
  return (sql.includes("ORDER BY") ? lines : lines.sort()).join("\n");
}

/** Keeps the rows from the present result and the callbacks alone, and notes where they contradict each other. */
function mirror(query: LiveQuery<Value[]>, faults: string[]): void {
  const rows = new Map(query.result.rows.keyed().map(({ key, row }) => [key, row]));
  query.onChange((change) => {
    const before = { insert: undefined, update: change.old, delete: change.row }[change.op];
    const differing = change.old?.flatMap((value, at) => (value === change.row[at] ? [] : [at]));
    const isTrue = rows.get(change.key) === before;
    if (!isTrue || (change.op === "update" && differing?.join() !== change.changedIndexes.join())) {
      faults.push(`untrue: ${JSON.stringify(change)}`);
    }
    if (change.op === "delete") rows.delete(change.key);
    else rows.set(change.key, change.row);
  });
  query.onResult((result) => {
    const agrees = result.rows.keyed().every(({ key, row }) => rows.get(key) === row);
    if (!agrees || rows.size !== result.rows.length)
      faults.push(`the callbacks do not add up at ${result.commit ?? 0}`);
  });
}

test.each(seeds(3))("results equal their queries, all at one commit (seed %i)", async (seed) => {
  const random = seeded(seed);
  const server = await Server.start(SCHEMA, []);
  const client = server.client(seed % 3 === 0 ? { conflate: 20 } : {});
  const [faults, seen] = [[] as string[], [] as { step: number; shown: (string | undefined)[] }[]];

  const step = client.live<{ n: number }>("SELECT n FROM step");
  const stream = client.stream<{ n: number }>("SELECT STREAM n FROM steps");
  await Promise.all([step.ready(), stream.ready()]);
  const look = (): void => {
    const shown = queries.map(({ sql, query: { result } }) =>
      result.status === "loading" ? undefined : canonical(sql, result.rows.toArray()),
    );
    seen.push({ step: step.result.rows.at(0)?.n ?? -1, shown });
  };
  const open = (sql: string): { sql: string; query: LiveQuery<Value[]> } => {
    const query = client.live<Value[]>(sql, [], { rowMode: "array" });
    query.onResult(look);
    query.ready().then(
      () => mirror(query, faults),
      () => undefined,
    );
    return { sql, query };
  };
  const queries = QUERIES.map(open);
  step.onResult(look);

  const answers = (): Promise<string[]> =>
    Promise.all(QUERIES.map(async (sql) => canonical(sql, (await server.sql(sql)).rows)));
  const expected = [await answers()];
  const advance = async (): Promise<void> => {
    const n = expected.length;
    await server.sql(`${write(random)}; ${write(random)}; UPDATE step SET n = ${n}; INSERT INTO steps VALUES (${n})`);
    expected.push(await answers());
  };
  for (let round = 1; round <= STEPS; round++) {
    const event = random(10);
    if (round % 30 === 0) {
      await server.stop();
      await server.link.without(() => server.launch().then(advance));
    } else if (event === 0) {
      await server.link.without(() => advance().then(advance).then(advance));
    } else if (event === 1) {
      server.link.cutAfter(1 + random(10 ** (2 + random(4))));
    } else if (event === 2) {
      const at = random(queries.length);
      queries.splice(at, 1, open(QUERIES[at] ?? ""))[0]?.query.close();
    }
    await advance();
  }
  const last = expected.length - 1;
  await until(step, ({ rows }) => rows.at(0)?.n === last);
  await until(stream, ({ rows }) => rows.at(-1)?.n === last);
  await Promise.all(queries.map(({ query }) => query.ready()));
  look();

  expect(faults).toEqual([]);
  for (const { step, shown } of seen) {
    expect(shown, `after write ${step}`).toEqual(
      shown.map((rows, at) => (rows === undefined ? rows : expected[step]?.[at])),
    );
  }
  const streamed = stream.result.rows.map(({ n }) => n).sort((a, b) => a - b);
  expect(streamed).toEqual(Array.from({ length: last }, (_, at) => at + 1));
  expect(server.link.arrivals).toBeGreaterThan(3);
});
