import { Radio } from "lucide-react";
import type { ReactNode } from "react";
import { formatCompact, formatCount, formatRate } from "../../format";
import { href } from "../../route";
import { type Item, itemPath } from "../system/objects";
import { KindIcon, Sparkline } from "../system/parts";
import type { Monitor, Vitals } from "../system/vitals";
import type { GraphNode } from "./graph";
import { NODE } from "./layout";

export function nodePath(node: GraphNode): string[] {
  return "item" in node ? itemPath(node.item) : ["templates", node.id];
}

function figure({ kind }: Item, { rows, stream, link, messages }: Vitals): string | undefined {
  if (stream) return formatRate(stream.rate ?? 0);
  if (kind === "channel") return `${formatCompact(messages.get("sent") ?? 0)} sent`;
  const count = rows ?? link?.rows;
  return count === undefined ? undefined : `${formatCompact(count)} ${Number(count) === 1 ? "row" : "rows"}`;
}

interface NodeCardProps {
  node: GraphNode;
  monitor: Monitor;
  /** How often it has run, if it is a rule. */
  runs: string | undefined;
  at: { x: number; y: number } | undefined;
  isChosen: boolean;
  isFaded: boolean;
  onPoint: (id: string | undefined) => void;
}

export function NodeCard({ node, monitor, runs, at, isChosen, isFaded, onPoint }: NodeCardProps): ReactNode {
  const common = {
    className: "flow-node",
    href: href(["flow", ...nodePath(node)]),
    style: { left: at?.x, top: at?.y, ...NODE },
    "aria-current": isChosen,
    "data-faded": isFaded,
    onMouseEnter: () => onPoint(node.id),
    onMouseLeave: () => onPoint(undefined),
  };
  if ("bundle" in node) {
    return (
      <a {...common} data-kind="templates">
        <strong>
          <Radio className="kind-icon" aria-hidden />
          <span>{formatCount(node.bundle.templates, "template")}</span>
        </strong>
        <small>{formatCount(node.bundle.subscriptions, "subscription")}</small>
      </a>
    );
  }
  const { item } = node;
  const vitals = monitor.of(item);
  const [problem] = vitals.problems;
  const measured = vitals.rule ? formatCount(runs ?? 0, "run") : figure(item, vitals);
  return (
    <a {...common} data-kind={item.kind} data-tone={problem?.tone} title={`${item.kind} ${item.name}`}>
      <strong>
        <KindIcon kind={item.kind} />
        <span>{item.name}</span>
      </strong>
      <small>
        <span>{[item.kind.replace("materialized", "mat."), measured].filter(Boolean).join(" · ")}</span>
        {vitals.stream && <Sparkline values={vitals.stream.history.slice(-20)} />}
      </small>
      {problem && <em>{problem.label}</em>}
    </a>
  );
}
