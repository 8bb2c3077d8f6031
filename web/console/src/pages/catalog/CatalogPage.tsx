import { Library, Play, SearchX } from "lucide-react";
import { type ReactNode, useState } from "react";
import { formatCount, formatDuration, formatNumber, formatRate } from "../../format";
import { href, useRoute } from "../../route";
import { Checkbox, Empty, ErrorNotice, Loading, Page, Panel, Select, Table, type TableColumn } from "../../ui";
import {
  findItem,
  type Inventory,
  type Item,
  itemPath,
  kindOf,
  liveHref,
  neighbours,
  SYSTEM_SCHEMA,
  useInventory,
} from "../system/objects";
import { ItemLink, Problems, SearchBox, Sparkline } from "../system/parts";
import { formatBacklog, type Monitor, useMonitor, type Vitals } from "../system/vitals";
import "./catalog.css";
import { Details } from "./Details";

/** More are found by searching. */
const MOST_LISTED = 300;

interface Entry extends Vitals {
  item: Item;
  inputs: string;
}

/** What there is to say of one that has no problem. */
function health({ item, rule, link, messages }: Entry): string | undefined {
  if (item.kind === "channel" || item.kind === "notification") return `${formatNumber(messages.get("sent") ?? 0)} sent`;
  return link ? "running" : rule?.status;
}

const NAME: TableColumn<Entry> = {
  header: "Name",
  cell: ({ item }) => <ItemLink item={item} to={href(["catalog", ...itemPath(item)])} label={item.local_name} />,
};
const KIND: TableColumn<Entry> = {
  header: "Kind",
  optional: true,
  cell: ({ item }) => <span className="muted nowrap">{item.kind}</span>,
};
const INPUTS: TableColumn<Entry> = {
  header: "Fed by",
  optional: true,
  cell: ({ inputs }) => (
    <span className="muted catalog-inputs" title={inputs}>
      {inputs}
    </span>
  ),
};
const ROWS: TableColumn<Entry> = {
  header: "Rows",
  numeric: true,
  cell: ({ rows, link }) => (rows ?? link?.rows) !== undefined && formatNumber(rows ?? link?.rows ?? 0),
};
const RATE: TableColumn<Entry> = {
  header: "Rate",
  numeric: true,
  cell: ({ stream }) =>
    stream?.rate !== undefined && (
      <span className="catalog-rate">
        <Sparkline values={stream.history} />
        <span>{formatRate(stream.rate)}</span>
      </span>
    ),
};
const LAG: TableColumn<Entry> = {
  header: "Lag",
  numeric: true,
  optional: true,
  cell: ({ stream, link }) => (link ? formatBacklog(link) : !!stream?.lag && formatDuration(stream.lag)),
};
const STATE: TableColumn<Entry> = {
  header: "State",
  cell: (entry) => (
    <span className="catalog-state">
      {entry.problems.length > 0 ? (
        <Problems problems={entry.problems.slice(0, 1)} />
      ) : (
        <span className="muted nowrap number">{health(entry)}</span>
      )}
      {kindOf(entry.item.kind).hasRows && (
        <a
          className="button icon-button"
          data-variant="quiet"
          href={liveHref(entry.item)}
          aria-label={`Query ${entry.item.name} live`}
          title="Query live"
        >
          <Play aria-hidden />
        </a>
      )}
    </span>
  ),
};

interface ListingProps {
  inventory: Inventory;
  items: readonly Item[];
  monitor: Monitor;
  chosen: Item | undefined;
}

function Listing({ inventory, items, monitor, chosen }: ListingProps): ReactNode {
  const listed = items.slice(0, MOST_LISTED);
  const inputsOf = (item: Item): string =>
    neighbours(inventory, item, "upstream")
      .map(({ name }) => name)
      .join(", ");
  const schemas = [...new Set(listed.map(({ schema }) => schema))];
  return (
    <div className="stack catalog-list" data-compact={chosen !== undefined}>
      {schemas.map((schema) => (
        <Panel
          key={schema}
          title={schema}
          description={formatCount(items.filter((item) => item.schema === schema).length, "object")}
          flush
        >
          <Table
            label={`Objects in ${schema}`}
            columns={chosen ? [NAME, ROWS, RATE, STATE] : [NAME, KIND, INPUTS, ROWS, RATE, LAG, STATE]}
            rows={listed
              .filter((item) => item.schema === schema)
              .map((item) => ({ item, inputs: inputsOf(item), ...monitor.of(item) }))}
            rowKey={({ item }) => item.id}
            isSelected={({ item }) => item === chosen}
          />
        </Panel>
      ))}
      {items.length > listed.length && (
        <p className="muted">Search to find the other {formatNumber(items.length - listed.length)}.</p>
      )}
    </div>
  );
}

function Nothing({ inventory }: { inventory: Inventory }): ReactNode {
  return (
    <Panel>
      {inventory.items.some(({ schema }) => schema !== SYSTEM_SCHEMA) ? (
        <Empty icon={SearchX} title="Nothing matches" />
      ) : (
        <Empty icon={Library} title="Nothing has been defined yet">
          Create a table or a stream on the <a href={href(["query"])}>query page</a>, and it appears here.
        </Empty>
      )}
    </Panel>
  );
}

export default function CatalogPage(): ReactNode {
  const { inventory, error } = useInventory();
  const { monitor, error: monitorError } = useMonitor();
  const path = useRoute().path.slice(1);
  const [search, setSearch] = useState("");
  const [kind, setKind] = useState("");
  const [withSystem, setWithSystem] = useState(false);

  const chosen = inventory && findItem(inventory, path);
  const visible =
    inventory?.items.filter((item) => withSystem || item.schema !== SYSTEM_SCHEMA || item === chosen) ?? [];
  const sought = search.trim().toLowerCase();
  const items = visible.filter((item) => item.name.toLowerCase().includes(sought) && (!kind || item.kind === kind));
  const kinds = [...new Set([...visible.map((item) => item.kind), kind])].filter(Boolean).sort();
  const failure = error ?? monitorError;

  const actions = (
    <>
      <SearchBox label="Search the catalog" value={search} onChange={setSearch} />
      <Select aria-label="Kind" value={kind} onChange={(event) => setKind(event.target.value)}>
        <option value="">All kinds</option>
        {kinds.map((each) => (
          <option key={each}>{each}</option>
        ))}
      </Select>
      <Checkbox checked={withSystem} onChange={(event) => setWithSystem(event.target.checked)}>
        System
      </Checkbox>
    </>
  );
  return (
    <Page title="Catalog" description="All that has been defined, and how it is doing" actions={actions}>
      {failure !== undefined ? (
        <ErrorNotice error={failure} />
      ) : !inventory || !monitor ? (
        <Loading />
      ) : (
        <div className="split with-details" data-chosen={chosen !== undefined}>
          {items.length === 0 ? (
            <Nothing inventory={inventory} />
          ) : (
            <Listing inventory={inventory} items={items} monitor={monitor} chosen={chosen} />
          )}
          {chosen && (
            <Details key={chosen.id} page="catalog" item={chosen} inventory={inventory} vitals={monitor.of(chosen)} />
          )}
        </div>
      )}
    </Page>
  );
}
