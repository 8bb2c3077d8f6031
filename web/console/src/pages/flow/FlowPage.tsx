import { Workflow } from "lucide-react";
import { type ReactNode, useDeferredValue, useMemo, useState } from "react";
import { formatNumber } from "../../format";
import { useRoute } from "../../route";
import { Empty, ErrorNotice, Loading, Page, Panel } from "../../ui";
import { Details } from "../catalog/Details";
import { type Inventory, useInventory } from "../system/objects";
import { SearchBox } from "../system/parts";
import { useLiveRows } from "../system/queries";
import { type Monitor, useMonitor } from "../system/vitals";
import "./flow.css";
import { buildGraph, bundle, lineage, only, type TemplateGroup, trimmed } from "./graph";
import { nodePath } from "./NodeCard";
import { Picture } from "./Picture";
import { Templates } from "./Templates";

/** More than this cannot be read, and are found by searching. */
const MOST_NODES = 150;

/** However many templates there are, the browser gets one row for each set of relations. */
const TEMPLATE_GROUPS = `
  SELECT reads, count(*)::int AS templates, sum(subscriptions)::float8 AS subscriptions
  FROM tidewatch.templates WHERE subscriptions > 0 GROUP BY reads`;

function Legend(): ReactNode {
  const entries = [
    ["moving", "flow", "streaming"],
    ["idle", "flow", "feeds"],
    ["idle", "lookup", "looked up"],
    ["stopped", "flow", "stopped"],
  ];
  return (
    <ul className="flow-legend" aria-label="Legend">
      {entries.map(([state, way, meaning]) => (
        <li key={meaning}>
          <svg width="22" height="4" aria-hidden>
            <path className="flow-edge" d="M0,2 H22" data-state={state} data-way={way} />
          </svg>
          {meaning}
        </li>
      ))}
    </ul>
  );
}

interface FlowProps {
  inventory: Inventory;
  monitor: Monitor;
  groups: readonly TemplateGroup[];
  search: string;
}

function Flow({ inventory, monitor, groups, search }: FlowProps): ReactNode {
  const [, kind, name] = useRoute().path;
  const { tallies } = monitor;
  const whole = useMemo(() => buildGraph(inventory, bundle(inventory, groups), tallies), [inventory, groups, tallies]);
  const sought = search.trim().toLowerCase();
  const matches = whole.nodes.filter((node) => "item" in node && node.item.name.toLowerCase().includes(sought));
  const found = sought
    ? only(
        whole,
        lineage(
          whole,
          matches.map(({ id }) => id),
        ),
      )
    : whole;
  const graph = trimmed(found, MOST_NODES, (node) => "bundle" in node || monitor.of(node.item).problems.length > 0);
  const left = found.nodes.length - graph.nodes.length;
  const chosen = whole.nodes.find((node) => nodePath(node)[0] === kind && nodePath(node)[1] === name);

  return (
    <div className="split with-details flow" data-chosen={chosen !== undefined}>
      <Panel flush>
        {graph.nodes.length === 0 ? (
          <Empty icon={Workflow} title={sought ? "Nothing matches" : "Nothing has been defined yet"}>
            Streams, windows, views, rules and live queries appear here, joined by what feeds what.
          </Empty>
        ) : (
          <>
            <Picture graph={graph} monitor={monitor} chosen={chosen?.id} />
            <footer className="flow-footer">
              <Legend />
              {left > 0 && <span>Search to find the other {formatNumber(left)}.</span>}
            </footer>
          </>
        )}
      </Panel>
      {chosen &&
        ("item" in chosen ? (
          <Details
            key={chosen.id}
            page="flow"
            item={chosen.item}
            inventory={inventory}
            vitals={monitor.of(chosen.item)}
          />
        ) : (
          <Templates bundle={chosen.bundle} />
        ))}
    </div>
  );
}

export default function FlowPage(): ReactNode {
  const { inventory, error } = useInventory();
  const { monitor, error: monitorError } = useMonitor();
  const groups = useLiveRows<TemplateGroup>(TEMPLATE_GROUPS);
  const [search, setSearch] = useState("");
  const settled = useDeferredValue(search);
  const failure = error ?? monitorError ?? groups.error;
  const actions = <SearchBox label="Follow an object" value={search} onChange={setSearch} />;
  return (
    <Page title="Flow" description="What feeds what, live" actions={actions} fill>
      {failure !== undefined ? (
        <ErrorNotice error={failure} />
      ) : inventory && monitor && groups.rows ? (
        <Flow inventory={inventory} monitor={monitor} groups={groups.rows} search={settled} />
      ) : (
        <Loading />
      )}
    </Page>
  );
}
