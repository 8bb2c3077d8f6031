// The sections that choose columns and rows, and put them in order.
import type { ReactNode } from "react";
import { Button, Input, Segmented } from "../../ui";
import type { Filter } from "./design";
import { OPERATORS, operatorsFor } from "./operators";
import { Choice, List, Section, type SectionProps } from "./parts";
import { isSummary, sortKeysOf } from "./toSql";

export function Columns({ design, fields, change }: SectionProps): ReactNode {
  const { hidden } = design;
  if (isSummary(design)) {
    return (
      <Section title="Columns">
        <p className="muted">A summary shows its groups and its aggregates.</p>
      </Section>
    );
  }
  const toggle = (id: string): void =>
    change({ hidden: hidden.includes(id) ? hidden.filter((other) => other !== id) : [...hidden, id] });
  const toggleAll = (): void => change({ hidden: hidden.length > 0 ? [] : fields.map(({ id }) => id) });
  return (
    <Section
      title="Columns"
      actions={
        <Button variant="quiet" onClick={toggleAll}>
          {hidden.length > 0 ? "Show all" : "Hide all"}
        </Button>
      }
    >
      <div className="builder-columns">
        {fields.map(({ id, label, type }) => (
          <button key={id} type="button" aria-pressed={!hidden.includes(id)} title={type} onClick={() => toggle(id)}>
            {label}
          </button>
        ))}
      </div>
    </Section>
  );
}

const MATCHES = [
  { value: "all", label: "All" },
  { value: "any", label: "Any" },
] as const;

export function Filters({ design, fields, change }: SectionProps): ReactNode {
  const operators = (id: string): Filter["operator"][] =>
    fields.filter((field) => field.id === id).flatMap(operatorsFor);
  const filterOn = (field: string): Filter => ({ field, operator: operators(field)[0] ?? "null", value: "" });
  return (
    <List
      title="Filter"
      noun="filter"
      items={design.filters}
      fresh={() => fields[0] && filterOn(fields[0].id)}
      onChange={(filters) => change({ filters })}
      actions={
        design.filters.length > 1 && (
          <Segmented
            label="Filters to match"
            options={MATCHES}
            value={design.match}
            onChange={(match) => change({ match })}
          />
        )
      }
    >
      {({ field, operator, value }, edit) => (
        <>
          <Choice label="Column" options={fields} value={field} onChange={(id) => edit(filterOn(id))} />
          <Choice
            label="Test"
            options={operators(field).map((id) => ({ id, label: OPERATORS[id].label }))}
            value={operator}
            onChange={(id) => edit({ operator: id })}
          />
          {OPERATORS[operator].example !== undefined && (
            <Input
              aria-label="Value"
              placeholder={OPERATORS[operator].example}
              value={value}
              onChange={({ target }) => edit({ value: target.value })}
            />
          )}
        </>
      )}
    </List>
  );
}

const DIRECTIONS = [
  { id: "ascending", label: "ascending" },
  { id: "descending", label: "descending" },
];

export function Orders({ design, fields, change }: SectionProps): ReactNode {
  const keys = sortKeysOf(design, fields);
  const { orders } = design;
  const unused = keys.filter(({ id }) => !orders.some(({ by }) => by === id));
  // A summary is most often wanted with its largest figure first.
  const next = unused.at(isSummary(design) ? -1 : 0);
  return (
    <List
      title="Order by"
      noun="order"
      items={orders}
      fresh={() => next && { by: next.id, isDescending: isSummary(design) }}
      onChange={(changed) => change({ orders: changed })}
    >
      {({ by, isDescending }, edit) => (
        <>
          <Choice label="Column" options={keys} value={by} onChange={(id) => edit({ by: id })} />
          <Choice
            label="Direction"
            options={DIRECTIONS}
            value={isDescending ? "descending" : "ascending"}
            onChange={(direction) => edit({ isDescending: direction === "descending" })}
          />
        </>
      )}
    </List>
  );
}

export function Limit({ design, change }: SectionProps): ReactNode {
  const input = (
    <Input
      aria-label="Most rows"
      inputMode="numeric"
      placeholder="none"
      maxLength={9}
      size={9}
      value={design.limit}
      onChange={({ target }) => change({ limit: target.value.replace(/\D/g, "") })}
    />
  );
  return <Section title="Limit" actions={input} />;
}
