import { expect, test } from "vitest";

import { Rows } from "../src/rows.js";
import { Tree, type Item, type Node } from "../src/tree.js";
import { seeded, seeds } from "./support/index.js";

type Entry = Item & { row: number };

test.each(seeds(2))("every view of a changing tree reads as a sorted array does (seed %i)", (seed) => {
  const random = seeded(seed);
  const tree = new Tree<Entry>();
  const held: Entry[] = [];
  const views: [Rows<number>, number[]][] = [];
  // It grows to three levels, and then shrinks to nothing.
  for (let step = 0; step < 20_000 || held.length > 0; step++) {
    const at = random(held.length);
    const entry = held[at];
    if (entry && random(10) < (step < 20_000 ? 2 : 8)) {
      tree.delete(entry);
      held.splice(at, 1);
    } else if (entry && random(5) === 0) {
      tree.put((held[at] = { ...entry, row: step }));
    } else {
      const added = { position: random(3000).toString(16), key: step, row: step };
      tree.put(added);
      held.push(added);
    }
    if (random(20) === 0) tree.view();
    if (random(1000) > 0 && held.length > 0) continue;
    const sorted = held.toSorted((a, b) =>
      a.position === b.position ? a.key - b.key : a.position < b.position ? -1 : 1,
    );
    views.push([new Rows(tree.view()), sorted.map(({ row }) => row)]);
  }
  for (const [rows, expected] of views) {
    expect([...rows].join()).toBe(expected.join());
    expect(rows.length).toBe(expected.length);
    const index = (): number => random(3 * rows.length + 3) - 1.5 * rows.length;
    for (let round = 0; round < 20; round++) {
      const [start, end] = [index(), index()];
      expect(rows.at(start)).toBe(expected.at(start));
      expect(rows.slice(start, end).join()).toBe(expected.slice(start, end).join());
    }
  }
});

test("a change among 100,000 rows copies only the nodes above it", () => {
  const tree = new Tree<Item>();
  for (let key = 0; key < 100_000; key++) tree.put({ position: "", key });
  const nodes = (node: Node<Item>): Node<Item>[] => [node, ...(node.children ?? []).flatMap(nodes)];
  const before = new Set(nodes(tree.view()));
  tree.delete({ position: "", key: 54_321 });
  expect(nodes(tree.view()).filter((node) => !before.has(node))).toHaveLength(4);
});
