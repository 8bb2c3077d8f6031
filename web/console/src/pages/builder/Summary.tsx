// The sections that group rows and aggregate them.
import type { ReactNode } from "react";
import { type Aggregate, type Field, type Group, PERIODS } from "./design";
import { Choice, List, type SectionProps } from "./parts";

const isOrdered = ({ kind, type }: Field): boolean =>
  kind === "number" || kind === "time" || ["text", "varchar", "bpchar", "time", "interval"].includes(type);
const isAddable = ({ kind, type }: Field): boolean => kind === "number" || type === "interval";
const hasEquality = ({ type }: Field): boolean => type !== "json";

const FUNCTIONS: { id: Aggregate["function"]; label: string; suits: (field: Field) => boolean }[] = [
  { id: "rows", label: "number of rows", suits: () => true },
  { id: "sum", label: "sum of", suits: isAddable },
  { id: "avg", label: "average of", suits: isAddable },
  { id: "min", label: "least", suits: isOrdered },
  { id: "max", label: "greatest", suits: isOrdered },
  { id: "count", label: "number of", suits: () => true },
  { id: "distinct", label: "number of distinct", suits: hasEquality },
];

const ROWS: Aggregate = { function: "rows", field: "" };
const PERIOD_CHOICES = [{ id: "", label: "exactly" }, ...PERIODS.map((id) => ({ id, label: `by ${id}` }))];

export function Groups({ design, fields, change }: SectionProps): ReactNode {
  const options = fields.filter(hasEquality);
  const isTime = (id: string): boolean => fields.some((field) => field.id === id && field.kind === "time");
  const groupBy = (field: string): Group => ({ field, period: isTime(field) ? "minute" : undefined });
  const unused = options.filter(({ id }) => !design.groups.some(({ field }) => field === id));
  const next = unused.find(({ kind }) => kind === "text") ?? unused[0];
  const isFirst = design.groups.length + design.aggregates.length === 0;
  return (
    <List
      title="Group by"
      noun="group"
      items={design.groups}
      fresh={() => next && groupBy(next.id)}
      onChange={(groups) => change(isFirst ? { groups, aggregates: [ROWS] } : { groups })}
    >
      {({ field, period }, edit) => (
        <>
          <Choice label="Column" options={options} value={field} onChange={(id) => edit(groupBy(id))} />
          {isTime(field) && (
            <Choice
              label="Period"
              options={PERIOD_CHOICES}
              value={period ?? ""}
              onChange={(id) => edit({ period: PERIODS.find((each) => each === id) })}
            />
          )}
        </>
      )}
    </List>
  );
}

export function Aggregates({ design, fields, change }: SectionProps): ReactNode {
  const suited = (id: Aggregate["function"]): Field[] =>
    FUNCTIONS.filter((each) => each.id === id).flatMap(({ suits }) => fields.filter(suits));
  const aggregate = (id: Aggregate["function"], wanted: string): Aggregate => {
    const options = suited(id);
    const field = options.find((each) => each.id === wanted) ?? options.find(({ name }) => !/(^|_)id$/.test(name));
    return id === "rows" ? ROWS : { function: id, field: (field ?? options[0])?.id ?? "" };
  };
  const possible = FUNCTIONS.filter(({ id }) => suited(id).length > 0);
  return (
    <List
      title="Aggregate"
      noun="aggregate"
      items={design.aggregates}
      fresh={() => aggregate(possible[design.aggregates.length === 0 ? 0 : 1]?.id ?? "rows", "")}
      onChange={(aggregates) => change({ aggregates })}
    >
      {({ function: id, field }, edit) => (
        <>
          <Choice label="Function" options={possible} value={id} onChange={(to) => edit(aggregate(to, field))} />
          {id !== "rows" && (
            <Choice label="Column" options={suited(id)} value={field} onChange={(to) => edit({ field: to })} />
          )}
        </>
      )}
    </List>
  );
}
