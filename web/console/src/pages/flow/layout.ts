// Where the nodes and the edges go.
import { Graph as Dagre, layout } from "@dagrejs/dagre";
import { useMemo } from "react";
import { edgeKey, type Graph } from "./graph";

export const NODE = { width: 176, height: 54 };
const MARGIN = 18;
/** About how many edges are laid out, over all attempts at one part. */
const EFFORT = 200;
const ARROW = 8;
/** Small parts stand side by side in rows, which are at least this wide. */
const ROW = { across: 1080, downward: 450 };

interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** The top left corner of each node. */
  corners: ReadonlyMap<string, Point>;
  /** The points that each edge passes. */
  routes: ReadonlyMap<string, readonly Point[]>;
}

type Shape = [nodes: string[], edges: [from: string, to: string][], isDownward: boolean];

/** A curve that leaves and meets each point along the direction of the flow. */
export function curve(points: readonly Point[], isDownward: boolean): string {
  const steps = points.map(({ x, y }, at) => {
    const last = points[at - 1];
    if (!last) return `M${x},${y}`;
    const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
    return isDownward ? `C${last.x},${midY} ${x},${midY} ${x},${y}` : `C${midX},${last.y} ${midX},${y} ${x},${y}`;
  });
  return steps.join(" ");
}

/** `nodes` are all joined to one another. */
function arrangePart([nodes, edges, isDownward]: Shape): Layout {
  const graph = new Dagre<object, Partial<Point> & typeof NODE, { points?: Point[] }>();
  graph.setGraph({
    rankdir: isDownward ? "TB" : "LR",
    nodesep: isDownward ? 12 : 22,
    edgesep: 14,
    ranksep: isDownward ? 44 : 60,
    marginx: MARGIN,
    marginy: MARGIN,
  });
  for (const id of nodes) graph.setNode(id, { ...NODE });
  for (const [from, to] of edges) graph.setEdge(from, to, {});
  layout(graph);

  const centre = (id: string): Point => ({ x: graph.node(id).x ?? 0, y: graph.node(id).y ?? 0 });
  const [axis, half] = isDownward ? (["y", NODE.height / 2] as const) : (["x", NODE.width / 2] as const);
  const moved = (point: Point, by: number): Point => ({ ...point, [axis]: point[axis] + by });
  const route = (from: string, to: string): Point[] => {
    const [start, end] = [centre(from), centre(to)];
    const side = Math.sign(end[axis] - start[axis]) * half;
    // Dagre gives a point in each gap and in each rank between. The edge runs straight through those ranks.
    const passed = (graph.edge(from, to).points ?? []).slice(1, -1).filter((_, at) => at % 2 === 1);
    const through = passed.flatMap((point) => [moved(point, -side), moved(point, side)]);
    // It ends in a straight piece, for the arrow.
    const tip = moved(end, -side);
    return [moved(start, side), ...through, moved(tip, -Math.sign(side) * ARROW), tip];
  };
  const corner = ({ x, y }: Point): Point => ({ x: x - NODE.width / 2, y: y - NODE.height / 2 });
  const { width = 0, height = 0 } = graph.graph() as { width?: number; height?: number };
  return {
    width,
    height,
    corners: new Map(nodes.map((id) => [id, corner(centre(id))])),
    routes: new Map(edges.map(([from, to]) => [edgeKey({ from, to }), route(from, to)])),
  };
}

/** Dagre's result depends on the order of its input, so a small part is laid out in several, and the straightest is kept. */
function straightest([nodes, edges, isDownward]: Shape): Layout {
  const across = isDownward ? "x" : "y";
  const swerve = (points: readonly Point[]): number =>
    points.reduce((sum, point, at) => sum + Math.abs(point[across] - (points[at - 1] ?? point)[across]), 0);
  const attempts = Math.max(Math.min(edges.length, Math.floor(EFFORT / (edges.length + 1))), 1);
  const tried = Array.from({ length: attempts }, (_, attempt) => {
    const layout = arrangePart([shuffled(nodes, attempt), shuffled(edges, attempt), isDownward]);
    return { layout, cost: [...layout.routes.values()].reduce((sum, points) => sum + swerve(points), 0) };
  });
  return tried.reduce((best, each) => (each.cost < best.cost ? each : best)).layout;
}

/** The same for the same seed, so that a picture is the same at each visit. */
function shuffled<T>(items: readonly T[], seed: number): T[] {
  const ranked = items.map((item, at) => ({ item, rank: Math.sin((at + 1) * seed * 12.9898) }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
}

/** Parts that have nothing to do with one another are laid out apart, so that their edges do not cross. */
function partsOf([nodes, edges, isDownward]: Shape): Shape[] {
  const left = new Set(nodes);
  const parts: Shape[] = [];
  for (const first of left) {
    const part = new Set([first]);
    for (const id of part) {
      left.delete(id);
      for (const ends of edges) if (ends.includes(id)) ends.forEach((end) => part.add(end));
    }
    parts.push([[...part], edges.filter(([from]) => part.has(from)), isDownward]);
  }
  return parts.sort(([a], [b]) => b.length - a.length);
}

function arrange(shape: Shape): Layout {
  const parts = partsOf(shape).map(straightest);
  const widest = Math.max(shape[2] ? ROW.downward : ROW.across, ...parts.map(({ width }) => width));
  const whole = { width: 0, height: 0, corners: new Map<string, Point>(), routes: new Map<string, Point[]>() };
  let place = { x: 0, y: 0 };
  for (const { width, height, corners, routes } of parts) {
    if (place.x + width > widest) place = { x: 0, y: whole.height };
    const shifted = ({ x, y }: Point): Point => ({ x: x + place.x, y: y + place.y });
    for (const [id, corner] of corners) whole.corners.set(id, shifted(corner));
    for (const [key, points] of routes) whole.routes.set(key, points.map(shifted));
    place.x += width;
    whole.width = Math.max(whole.width, place.x);
    whole.height = Math.max(whole.height, place.y + height);
  }
  return whole;
}

/** It is worked out again only when the graph's shape changes, and not for its figures. */
export function useLayout({ nodes, edges }: Graph, isDownward: boolean): Layout {
  const shape = JSON.stringify([nodes.map(({ id }) => id), edges.map(({ from, to }) => [from, to]), isDownward]);
  return useMemo(() => arrange(JSON.parse(shape) as Shape), [shape]);
}
