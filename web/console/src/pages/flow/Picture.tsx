import { Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { IconButton } from "../../ui";
import { useLiveRows } from "../system/queries";
import type { Monitor } from "../system/vitals";
import { type Edge, edgeKey, type Graph, lineage } from "./graph";
import { curve, useLayout } from "./layout";
import { NodeCard } from "./NodeCard";

/** Below this the text is too small to read, so the picture scrolls instead. */
const LEAST_FIT = 0.6;
/** A picture that is only too tall scrolls at this size. */
const TALL_FIT = 0.8;
const MOST_FIT = 1.15;
const ZOOM_STEP = 1.25;
const NARROW = 760;

const STATES = ["idle", "moving", "stopped"] as const;

interface PictureProps {
  graph: Graph;
  monitor: Monitor;
  chosen: string | undefined;
}

export function Picture({ graph, monitor, chosen }: PictureProps): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState({ width: innerWidth, height: innerHeight });
  const [zoom, setZoom] = useState<number>();
  const [pointed, setPointed] = useState<string>();
  const runs = useLiveRows<{ id: string; count: string }>(
    "SELECT rule_id AS id, max(run) AS count FROM tidewatch.rule_runs GROUP BY rule_id",
  ).rows;
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => {
      if (entry?.contentRect.width) setRoom({ width: entry.contentRect.width, height: entry.contentRect.height });
    });
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  const isDownward = innerWidth < NARROW;
  const layout = useLayout(graph, isDownward);
  useEffect(() => {
    const wanted = frame.current?.querySelector(
      chosen === undefined && isDownward ? ".flow-sheet" : '[aria-current="true"]',
    );
    wanted?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [chosen, isDownward, room.width]);
  const fit = Math.min(room.width / layout.width, room.height / layout.height, MOST_FIT);
  const scale = zoom ?? Math.max(fit, Math.min(room.width / layout.width, TALL_FIT), LEAST_FIT);
  const focus = [pointed, chosen].find((id) => graph.nodes.some((node) => node.id === id));
  const lit = focus === undefined ? undefined : lineage(graph, [focus]);
  const vitals = new Map(graph.nodes.flatMap((node) => ("item" in node ? [[node.id, monitor.of(node.item)]] : [])));
  const stateOf = ({ from, to, kind }: Edge): (typeof STATES)[number] => {
    const ends = [vitals.get(from), vitals.get(to)];
    if (ends.some((end) => end?.rule?.status === "failed" || end?.link?.error)) return "stopped";
    const rate = ends[0]?.stream?.rate ?? ends[1]?.stream?.rate;
    return kind === "flow" && rate && ends.every((end) => end?.rule?.status !== "disabled") ? "moving" : "idle";
  };

  return (
    <div className="flow-frame" ref={frame}>
      <div className="flow-scroller">
        <div
          className="flow-sheet"
          style={{ width: Math.floor(layout.width * scale), height: Math.floor(layout.height * scale) }}
        >
          <div role="group" aria-label="Flow" style={{ width: layout.width, height: layout.height, scale }}>
            <svg width={layout.width} height={layout.height} aria-hidden>
              {STATES.map((state) => (
                <marker
                  key={state}
                  id={`arrow-${state}`}
                  data-state={state}
                  viewBox="0 0 8 8"
                  refX="8"
                  refY="4"
                  markerWidth="8"
                  markerHeight="8"
                  markerUnits="userSpaceOnUse"
                  orient="auto-start-reverse"
                >
                  <path d="M1,0.5 L8,4 L1,7.5 Z" />
                </marker>
              ))}
              {graph.edges.map((edge) => (
                <path
                  key={edgeKey(edge)}
                  className="flow-edge"
                  d={curve(layout.routes.get(edgeKey(edge)) ?? [], isDownward)}
                  data-way={edge.kind}
                  data-state={stateOf(edge)}
                  data-faded={lit && !(lit.has(edge.from) && lit.has(edge.to))}
                  markerStart={edge.kind === "both" ? `url(#arrow-${stateOf(edge)})` : undefined}
                  markerEnd={`url(#arrow-${stateOf(edge)})`}
                />
              ))}
            </svg>
            {graph.nodes.map((node) => (
              <NodeCard
                key={node.id}
                node={node}
                monitor={monitor}
                runs={runs?.find(({ id }) => id === node.id)?.count}
                at={layout.corners.get(node.id)}
                isChosen={node.id === chosen}
                isFaded={lit?.has(node.id) === false}
                onPoint={setPointed}
              />
            ))}
          </div>
        </div>
      </div>
      <div className="flow-zoom">
        <IconButton icon={ZoomOut} label="Zoom out" onClick={() => setZoom(Math.max(scale / ZOOM_STEP, 0.1))} />
        <IconButton icon={ZoomIn} label="Zoom in" onClick={() => setZoom(Math.min(scale * ZOOM_STEP, 2))} />
        <IconButton icon={Maximize} label="Show all" onClick={() => setZoom(fit < TALL_FIT ? fit : undefined)} />
      </div>
    </div>
  );
}
