import { CircleCheck, Columns3, Save, SquareTerminal, Table2 } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { Tidewatch } from "tidewatch";
import { useTidewatch } from "tidewatch/react";
import { FollowedResult } from "../../result/FollowedResult";
import type { View } from "../../result/ResultPanel";
import { href, navigate, queryHref } from "../../route";
import { type Relation, useRelations } from "../../session/relations";
import { SqlText } from "../../sql/SqlText";
import { Button, CopyButton, Empty, ErrorNotice, Loading, Notice, Page, Panel } from "../../ui";
import "./builder.css";
import { type Design, fieldsOf, findRelation, resolve, startFrom } from "./design";
import { Columns, Filters, Limit, Orders } from "./Rows";
import { SaveView } from "./SaveView";
import { From, Joins } from "./Sources";
import { Aggregates, Groups } from "./Summary";
import { toSql, withSoundOrders } from "./toSql";

const TITLE = "View builder";
const SECTIONS = [From, Joins, Columns, Filters, Groups, Aggregates, Orders, Limit];

/** A design outlasts a visit to another page, but not a sign-out. */
const designs = new WeakMap<Tidewatch, Design>();

/** The value once it has stood for a moment, so that typing does not start a query for each key. */
function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 250);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

interface BuilderProps {
  relations: readonly Relation[];
  first: Relation;
  onSaved: () => void;
}

function Builder({ relations, first, onSaved }: BuilderProps): ReactNode {
  const client = useTidewatch();
  const [picked, setPicked] = useState(() => designs.get(client) ?? startFrom(first));
  const [view, setView] = useState<View>("grid");
  const [isSaving, setIsSaving] = useState(false);
  const [saved, setSaved] = useState<string>();

  const standing = findRelation(relations, picked.from.relation) ? resolve(picked, relations) : startFrom(first);
  const fields = fieldsOf(standing, relations);
  const design = withSoundOrders(standing, fields);
  const sql = toSql(design, fields, relations);
  const followed = useSettled(sql);
  const change = (part: Partial<Design>): void => {
    const next = { ...design, ...part };
    designs.set(client, next);
    setPicked(next);
    setSaved(undefined);
  };

  return (
    <Page
      title={TITLE}
      fill
      actions={
        <>
          <Button icon={SquareTerminal} disabled={!sql} onClick={() => navigate(queryHref(sql ?? ""))}>
            Open in editor
          </Button>
          <Button variant="primary" icon={Save} disabled={!sql} onClick={() => setIsSaving(true)}>
            Save as view
          </Button>
        </>
      }
    >
      {saved !== undefined && (
        <Notice tone="good" icon={CircleCheck}>
          Saved as <a href={queryHref(`SELECT * FROM ${saved}`)}>{saved}</a>.
        </Notice>
      )}
      <div className="builder">
        <div className="panel builder-form">
          {SECTIONS.map((Section, at) => (
            <Section key={at} design={design} fields={fields} relations={relations} change={change} />
          ))}
        </div>
        {sql !== undefined && (
          <section className="panel builder-sql" aria-label="SQL">
            <pre tabIndex={0}>
              <SqlText sql={sql} />
            </pre>
            <CopyButton label="Copy the SQL" text={() => sql} />
          </section>
        )}
        {followed === undefined ? (
          <Panel className="result">
            <Empty icon={Columns3} title="Pick a column to show" />
          </Panel>
        ) : (
          <FollowedResult key={followed} sql={followed} view={view} onView={setView} />
        )}
      </div>
      {isSaving && sql !== undefined && (
        <SaveView
          design={design}
          sqlOf={(saved) => toSql(saved, fields, relations)}
          onClose={() => setIsSaving(false)}
          onSaved={(name) => {
            setIsSaving(false);
            setSaved(name);
            onSaved();
          }}
        />
      )}
    </Page>
  );
}

export default function BuilderPage(): ReactNode {
  const { relations, error, refresh } = useRelations();
  const first = relations?.find(({ schema }) => schema !== "tidewatch");
  if (relations && first) return <Builder relations={relations} first={first} onSaved={refresh} />;
  return (
    <Page title={TITLE} fill>
      {relations ? (
        <Empty icon={Table2} title="There is nothing to build on">
          Your role can read no table, view or stream yet. The <a href={href(["query"])}>query page</a> can make one.
        </Empty>
      ) : error === undefined ? (
        <Loading />
      ) : (
        <ErrorNotice error={error} />
      )}
    </Page>
  );
}
