// Measures the grid's frames with 100,000 rows and 5,000 changes a second, from a real server.
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "@playwright/test";
import { expect, type Server, signIn, test } from "../tests/support/index.ts";
import { result, run } from "../tests/support/query.ts";

const ROWS = 100_000;
const COMMITS_A_SECOND = 50;
const ROWS_A_COMMIT = 100;
const SECONDS = 10;

const SETUP = `
  CREATE TABLE positions (id int PRIMARY KEY, trader text, symbol text, qty int, price numeric(10,2), at timestamptz,
                          writes int);
  INSERT INTO positions
    SELECT n, 'trader-' || n % 97, 'SYM' || n % 503, n % 1000, n::bigint * 7919 % 100000 / 100.0, now(), 0
    FROM generate_series(0, ${ROWS - 1}) n`;

const WRITE = `
  UPDATE positions SET qty = qty + 1, price = (price * 31 + 17.01) % 1000, at = now(), writes = writes + 1
  WHERE id = ANY($1::int[])`;

interface Case {
  name: string;
  order: string;
  /** Changes go to this many rows, from the first. */
  among: number;
  /** Pixels a frame. */
  scroll: number;
}

const CASES: Case[] = [
  { name: "changes anywhere", order: "id", among: ROWS, scroll: 0 },
  { name: "each change moves its row", order: "price DESC", among: ROWS, scroll: 0 },
  { name: "while scrolling", order: "id", among: ROWS, scroll: 60 },
  { name: "all changes to the top 1,000", order: "id", among: 1000, scroll: 0 },
  { name: "all changes to the top 100", order: "id", among: 100, scroll: 0 },
];

/** Writes on a fixed schedule, however slow the answers are. Returns how many rows changed. */
async function write(server: Server, among: number, seconds: number): Promise<number> {
  const start = performance.now();
  const answers = [];
  for (let commit = 0; commit < seconds * COMMITS_A_SECOND; commit++) {
    await sleep(start + (1000 * commit) / COMMITS_A_SECOND - performance.now());
    // A prime stride visits every row before any again.
    const ids = Array.from({ length: ROWS_A_COMMIT }, (_, at) => ((commit * ROWS_A_COMMIT + at) * 7919) % among);
    answers.push(server.sql(WRITE, [ids]));
  }
  return (await Promise.all(answers)).reduce((sum, { count = 0 }) => sum + count, 0);
}

/** The milliseconds from each frame to the next, in rising order. */
function frames(page: Page, scroll: number): Promise<number[]> {
  return page.getByRole("grid").evaluate(
    async (grid, { scroll, seconds }) => {
      const gaps: number[] = [];
      const start = await new Promise(requestAnimationFrame);
      for (let last = start; last - start < seconds * 1000;) {
        const now = await new Promise(requestAnimationFrame);
        if (scroll > 0) grid.scrollBy(0, scroll);
        gaps.push(now - last);
        last = now;
      }
      return gaps.sort((a, b) => a - b);
    },
    { scroll, seconds: SECONDS },
  );
}

test("frame times", async ({ page, server }) => {
  await server.sql(SETUP);
  await signIn(page, server);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const cpu = async (): Promise<number> =>
    1000 *
    ((await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN);
  const round = (figure: number | undefined): number => Number(figure?.toFixed(1));

  const report: Record<string, Record<string, number>> = {};
  for (const { name, order, among, scroll } of CASES) {
    await run(page, `SELECT * FROM positions ORDER BY ${order}`);
    await expect(result(page)).toContainText("100,000 rows", { timeout: 120_000 });
    await write(server, among, 1);

    const [cpuBefore, start] = [await cpu(), performance.now()];
    const [changed, gaps] = await Promise.all([write(server, among, SECONDS), frames(page, scroll)]);
    // The clock stops once the page shows the last commit, so a page that fell behind shows as a lower rate.
    const { commit } = await server.sql(WRITE, [[0]]);
    await page.waitForFunction((text) => document.body.textContent.includes(text), `commit ${commit}`);
    const seconds = (performance.now() - start) / 1000;
    report[name] = {
      "changes/s": Math.round(changed / seconds),
      "frames/s": round(gaps.length / SECONDS),
      "median ms": round(gaps[Math.floor(gaps.length * 0.5)]),
      "99% ms": round(gaps[Math.floor(gaps.length * 0.99)]),
      "longest ms": round(gaps.at(-1)),
      "main thread %": Math.round(((await cpu()) - cpuBefore) / (10 * seconds)),
    };
  }
  console.table(report);
});
