import { Plus, Users } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useTidewatch } from "tidewatch/react";
import { href, navigate, useRoute } from "../../route";
import { Badge, Button, Empty, ErrorNotice, Loading, Page, Panel } from "../../ui";
import { useInventory } from "../system/objects";
import { BackLink, SearchBox } from "../system/parts";
import { useSubscriberSearch } from "./people";
import { Person, settingFields, SUBSCRIBERS } from "./Person";
import { insertRow, RowForm, type Values } from "./RowForm";
import "./subscribers.css";

/** More are found by searching. */
const MOST_LISTED = 50;

export default function SubscribersPage(): ReactNode {
  const client = useTidewatch();
  const [, chosen] = useRoute().path;
  const { inventory, error } = useInventory();
  const [search, setSearch] = useState("");
  const [isAdding, setAdding] = useState(false);
  const { lastRows: found, error: listError, refresh } = useSubscriberSearch(search.trim(), MOST_LISTED + 1);
  const add = async (values: Values): Promise<void> => {
    await insertRow(client, SUBSCRIBERS, values);
    refresh();
    navigate(href(["subscribers", values[0]?.[1] ?? ""]));
  };

  const actions = (
    <Button variant="primary" icon={Plus} onClick={() => setAdding(true)}>
      Add a subscriber
    </Button>
  );
  return (
    <Page title="Subscribers" description="Who is told, where, and of what" actions={actions}>
      {error !== undefined ? (
        <ErrorNotice error={error} />
      ) : !inventory ? (
        <Loading />
      ) : (
        <div className="split" data-chosen={chosen !== undefined}>
          <Panel className="people" flush>
            <SearchBox label="Search by id or address" value={search} onChange={setSearch} />
            {listError !== undefined && <ErrorNotice error={listError} />}
            {found?.length === 0 && (
              <p className="panel-note">{search ? "Nobody matches." : "There are no subscribers yet."}</p>
            )}
            <nav className="picker" aria-label="Subscribers">
              {found?.slice(0, MOST_LISTED).map(({ id, enabled }) => (
                <a key={id} href={href(["subscribers", id])} aria-current={id === chosen}>
                  <span className="picker-name">{id}</span>
                  {!enabled && <Badge tone="warning">disabled</Badge>}
                </a>
              ))}
            </nav>
            {found && found.length > MOST_LISTED && <p className="panel-note">Search to find the others.</p>}
          </Panel>
          <div className="stack">
            {chosen === undefined ? (
              <Panel>
                <Empty icon={Users} title={found?.length === 0 && !search ? "Add a subscriber" : "Choose a subscriber"}>
                  Each has devices, to which messages go, and subscriptions, which say what to be told of.
                </Empty>
              </Panel>
            ) : (
              <>
                <BackLink to={href(["subscribers"])}>All subscribers</BackLink>
                <Person key={chosen} id={chosen} inventory={inventory} onChange={refresh} />
              </>
            )}
          </div>
        </div>
      )}
      {isAdding && (
        <RowForm
          title="Add a subscriber"
          verb="Add"
          fields={[{ column: "id", label: "Id", required: true }, ...settingFields()]}
          save={add}
          onClose={() => setAdding(false)}
        />
      )}
    </Page>
  );
}
