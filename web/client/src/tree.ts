// A sorted list that finds an item by index, and gives unchanging views of itself, all in logarithmic time.
//
// It is a B-tree whose nodes know their sizes. A view shares the nodes, and the tree copies a node before it first
// changes it after a view was taken. Nodes go when they are empty, and are never merged.

/** Items sort by position, and then by key. No two have the same key. */
export interface Item {
  readonly position: string;
  readonly key: number;
}

/** A leaf has only `items`. Any other node has `children`, and in `items` the last item under each of them. */
export interface Node<T> {
  readonly edition: number;
  readonly items: T[];
  readonly children: Node<T>[] | undefined;
  size: number;
}

const MAX_WIDTH = 64;

export class Tree<T extends Item> {
  #edition = 0;
  #root: Node<T> = this.#node([], undefined);

  get size(): number {
    return this.#root.size;
  }

  get first(): T | undefined {
    return itemAt(this.#root, 0);
  }

  /** The items as they are now. Later changes leave it alone. */
  view(): Node<T> {
    this.#edition++;
    return this.#root;
  }

  /** Adds an item, or replaces the one that sorts equal to it. */
  put(item: T): void {
    this.#edit(item, (items, at) => items.splice(at, items[at]?.key === item.key ? 1 : 0, item));
  }

  /** Removes an item that the tree holds. */
  delete(item: T): void {
    this.#edit(item, (items, at) => items.splice(at, 1));
  }

  #edit(place: T, edit: (items: T[], at: number) => void): void {
    const nodes = this.#descend(this.#root, place, edit);
    let root = nodes.length === 1 ? get(nodes, 0) : this.#node(nodes.map(last), nodes.length > 0 ? nodes : undefined);
    while (root.children?.length === 1) root = get(root.children, 0);
    this.#root = root;
  }

  /** Edits the leaf where `place` belongs. Returns what stands for `shared` afterwards: no node, one or two. */
  #descend(shared: Node<T>, place: T, edit: (items: T[], at: number) => void): Node<T>[] {
    const node = shared.edition === this.#edition ? shared : this.#node(shared.items.slice(), shared.children?.slice());
    const { items, children } = node;
    const found = firstNotBefore(items, place);
    if (children) {
      const at = Math.min(found, children.length - 1);
      const child = get(children, at);
      node.size -= child.size;
      const nodes = this.#descend(child, place, edit);
      node.size += total(nodes);
      children.splice(at, 1, ...nodes);
      items.splice(at, 1, ...nodes.map(last));
    } else {
      edit(items, found);
      node.size = items.length;
    }
    if (items.length <= MAX_WIDTH) return items.length > 0 ? [node] : [];
    const right = this.#node(items.splice(MAX_WIDTH / 2), children?.splice(MAX_WIDTH / 2));
    node.size -= right.size;
    return [node, right];
  }

  #node(items: T[], children: Node<T>[] | undefined): Node<T> {
    return { edition: this.#edition, items, children, size: children ? total(children) : items.length };
  }
}

export function itemAt<T>(node: Node<T>, index: number): T | undefined {
  return index < 0 ? undefined : itemsBetween(node, index, index + 1)[0];
}

/** The items from index `start` up to `end`. Either may lie outside the node. */
export function itemsBetween<T>(node: Node<T>, start: number, end: number, found: T[] = []): T[] {
  if (!node.children) {
    found.push(...node.items.slice(Math.max(start, 0), end));
    return found;
  }
  for (const child of node.children) {
    if (end <= 0) break;
    if (start < child.size) itemsBetween(child, start, end, found);
    start -= child.size;
    end -= child.size;
  }
  return found;
}

function firstNotBefore(items: readonly Item[], { position, key }: Item): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    const item = get(items, middle);
    if (item.position === position ? item.key < key : item.position < position) low = middle + 1;
    else high = middle;
  }
  return low;
}

function total(nodes: readonly Node<unknown>[]): number {
  return nodes.reduce((sum, node) => sum + node.size, 0);
}

function last<T>({ items }: Node<T>): T {
  return get(items, items.length - 1);
}

/** For an index that is known to be within the array. */
export function get<T>(array: readonly T[], index: number): T {
  return array[index] as T;
}
