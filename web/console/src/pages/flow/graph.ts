// What the picture has in it, apart from where.
import { type Inventory, type Item, kindOf, SYSTEM_SCHEMA } from "../system/objects";
import type { Tally } from "../system/vitals";

/** The templates that read the same relations, summed. */
export interface TemplateGroup {
  reads: string[];
  templates: number;
  subscriptions: number;
}

/** Templates that are drawn as one node. */
export interface Bundle {
  id: string;
  inputs: Item[];
  groups: TemplateGroup[];
  templates: number;
  subscriptions: number;
}

export type GraphNode = { id: string; item: Item } | { id: string; bundle: Bundle };

export interface Edge {
  from: string;
  to: string;
  /** A `lookup` sets nothing off. With `both`, a rule reads what it writes. */
  kind: "flow" | "lookup" | "both";
}

export interface Graph {
  nodes: GraphNode[];
  edges: Edge[];
}

/** The least used of any more than this are drawn as one. */
const MOST_BUNDLES = 8;
/** A bundle that reads more relations than this has no edges, which would hide all the others. */
const MOST_BUNDLE_EDGES = 16;

/** One bundle for each set of relations that queries name. The console's own queries are left out. */
export function bundle(inventory: Inventory, groups: readonly TemplateGroup[]): Bundle[] {
  const relations = new Map(
    inventory.items.filter(({ kind }) => kindOf(kind).hasRows).map((item) => [item.name, item]),
  );
  const beneath = new Map<string, string[]>();
  for (const { upstream_id, downstream_id } of inventory.dependencies) {
    // A query of a view reads what the view does, but one of a window or a stream reads only that.
    if (/view|mirror/.test(inventory.byId.get(downstream_id)?.kind ?? "")) add(beneath, downstream_id, upstream_id);
  }
  const byInputs = new Map<string, TemplateGroup[]>();
  for (const group of groups) {
    const read = group.reads.flatMap((name) => relations.get(name) ?? []);
    const hidden = new Set(read.flatMap(({ id }) => beneath.get(id) ?? []));
    const inputs = read.filter(({ id, schema }) => schema !== SYSTEM_SCHEMA && !hidden.has(id));
    if (inputs.length > 0) add(byInputs, inputs.map(({ id }) => id).join("+"), group);
  }
  const make = (id: string, keys: readonly string[]): Bundle => {
    const own = keys.flatMap((key) => byInputs.get(key) ?? []);
    const inputs = [...new Set(keys.flatMap((key) => key.split("+")))].flatMap((id) => inventory.byId.get(id) ?? []);
    const sum = (count: "templates" | "subscriptions"): number => own.reduce((total, it) => total + it[count], 0);
    return {
      id: `queries of ${id}`,
      inputs,
      groups: own,
      templates: sum("templates"),
      subscriptions: sum("subscriptions"),
    };
  };
  const all = [...byInputs.keys()].sort().map((key) => ({ key, made: make(key, [key]) }));
  if (all.length <= MOST_BUNDLES) return all.map(({ made }) => made);
  const rest = new Set(all.toSorted((a, b) => b.made.subscriptions - a.made.subscriptions).slice(MOST_BUNDLES - 1));
  const others = make(
    "others",
    [...rest].map(({ key }) => key),
  );
  return [...all.filter((each) => !rest.has(each)).map(({ made }) => made), others];
}

function add<T>(lists: Map<string, T[]>, key: string, value: T): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

export function edgeKey({ from, to }: Pick<Edge, "from" | "to">): string {
  return `${from}>${to}`;
}

export function buildGraph(inventory: Inventory, bundles: readonly Bundle[], tallies: readonly Tally[]): Graph {
  const edges = new Map<string, Edge>();
  const join = (from: string, to: string, kind: Edge["kind"] = "flow"): void => {
    edges.set(edgeKey({ from, to }), { from, to, kind });
  };
  const reads = inventory.dependencies.filter(({ kind }) => kind === "read");
  for (const { upstream_id, downstream_id, kind } of inventory.dependencies) {
    if (kind !== "read") join(upstream_id, downstream_id);
  }
  for (const { upstream_id: from, downstream_id: to } of reads) {
    const [input, reader] = [inventory.byId.get(from), inventory.byId.get(to)];
    const isLookup = reader?.kind === "rule" || (!!reader?.is_streaming && !input?.is_streaming && hasStream(to));
    if (edges.has(edgeKey({ from: to, to: from }))) join(to, from, "both");
    else if (!edges.has(edgeKey({ from, to }))) join(from, to, isLookup ? "lookup" : "flow");
  }
  /** A streaming query that reads no stream follows the changes of a table. */
  function hasStream(reader: string): boolean {
    return reads.some((each) => each.downstream_id === reader && inventory.byId.get(each.upstream_id)?.is_streaming);
  }

  // A device picks its channel, so only the messages themselves say where a notification goes.
  const channels = new Map(inventory.items.filter(({ kind }) => kind === "channel").map(({ name, id }) => [name, id]));
  for (const { type_id, channel } of tallies) {
    const to = channels.get(channel ?? "");
    if (to !== undefined && inventory.byId.has(type_id)) join(type_id, to);
  }
  for (const { id, inputs } of bundles) {
    if (inputs.length <= MOST_BUNDLE_EDGES) for (const input of inputs) join(input.id, id);
  }

  const joined = new Set([...edges.values()].flatMap(({ from, to }) => [from, to]));
  const items = inventory.items.filter(({ id, schema }) => schema !== SYSTEM_SCHEMA || joined.has(id));
  return {
    nodes: [...items.map((item) => ({ id: item.id, item })), ...bundles.map((bundle) => ({ id: bundle.id, bundle }))],
    edges: [...edges.values()].sort((a, b) => (edgeKey(a) < edgeKey(b) ? -1 : 1)),
  };
}

/** These nodes, all that feeds them and all that they feed. */
export function lineage({ edges }: Graph, starts: readonly string[]): Set<string> {
  const reach = (near: "from" | "to", far: "from" | "to"): Set<string> => {
    const next = new Map<string, string[]>();
    for (const edge of edges) {
      add(next, edge[near], edge[far]);
      if (edge.kind === "both") add(next, edge[far], edge[near]);
    }
    const found = new Set(starts);
    for (const id of found) next.get(id)?.forEach((other) => found.add(other));
    return found;
  };
  return new Set([...reach("from", "to"), ...reach("to", "from")]);
}

export function only({ nodes, edges }: Graph, ids: ReadonlySet<string>): Graph {
  return {
    nodes: nodes.filter(({ id }) => ids.has(id)),
    edges: edges.filter(({ from, to }) => ids.has(from) && ids.has(to)),
  };
}

/** At most so many nodes: the urgent and then the most joined, each with its neighbours. */
export function trimmed(graph: Graph, most: number, isUrgent: (node: GraphNode) => boolean): Graph {
  if (graph.nodes.length <= most) return graph;
  const beside = new Map<string, string[]>();
  for (const { from, to } of graph.edges) {
    add(beside, from, to);
    add(beside, to, from);
  }
  const urgent = graph.nodes.filter(isUrgent).map(({ id }) => id);
  const degree = (id: string): number => beside.get(id)?.length ?? 0;
  const ranked = [...urgent, ...graph.nodes.map(({ id }) => id).sort((a, b) => degree(b) - degree(a))];
  const wanted = new Set([...urgent, ...ranked.flatMap((id) => [id, ...(beside.get(id) ?? [])])]);
  return only(graph, new Set([...wanted].slice(0, most)));
}
