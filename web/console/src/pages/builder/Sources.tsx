import type { ReactNode } from "react";
import type { Relation } from "../../session/relations";
import { quoteRelation } from "../../sql/quote";
import { Select } from "../../ui";
import { findRelation, joinTo, nextJoin, startFrom } from "./design";
import { Choice, List, Section, type SectionProps } from "./parts";

interface RelationChoiceProps {
  relations: readonly Relation[];
  value: string;
  onChange: (relation: Relation) => void;
}

function RelationChoice({ relations, value, onChange }: RelationChoiceProps): ReactNode {
  const groupOf = ({ schema, kind }: Relation): string => (schema === "tidewatch" ? "system" : `${kind}s`);
  const choose = (name: string): void => {
    const relation = findRelation(relations, name);
    if (relation) onChange(relation);
  };
  return (
    <Select aria-label="Relation" value={value} onChange={({ target }) => choose(target.value)}>
      {[...new Set(relations.map(groupOf))].map((group) => (
        <optgroup key={group} label={group}>
          {relations
            .filter((relation) => groupOf(relation) === group)
            .map(quoteRelation)
            .map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
        </optgroup>
      ))}
    </Select>
  );
}

export function From({ design, relations, change }: SectionProps): ReactNode {
  return (
    <Section title="From">
      <RelationChoice relations={relations} value={design.from.relation} onChange={(to) => change(startFrom(to))} />
    </Section>
  );
}

const KINDS = [
  { id: "inner", label: "matching rows" },
  { id: "left", label: "keep unmatched" },
];

export function Joins({ design, fields, relations, change }: SectionProps): ReactNode {
  const aliases = [design.from, ...design.joins].map(({ alias }) => alias);
  return (
    <List
      title="Join"
      noun="join"
      items={design.joins}
      fresh={() => nextJoin(design, relations)}
      onChange={(joins) => change({ joins })}
    >
      {(join, edit, at) => (
        <>
          <RelationChoice
            relations={relations}
            value={join.relation}
            onChange={(relation) => {
              // Later joins may lean on this one, so they go with it.
              const earlier = design.joins.slice(0, at);
              change({ joins: [...earlier, joinTo({ ...design, joins: earlier }, relation, relations)] });
            }}
          />
          <Choice
            label="Kind of join"
            options={KINDS}
            value={join.keepsUnmatched ? "left" : "inner"}
            onChange={(kind) => edit({ keepsUnmatched: kind === "left" })}
          />
          <div className="builder-equation">
            <Choice
              label="Column"
              options={fields.filter(({ alias }) => aliases.indexOf(alias) <= at)}
              value={join.left}
              onChange={(left) => edit({ left })}
            />
            =
            <Choice
              label="Equal column"
              options={fields.filter(({ alias }) => alias === join.alias)}
              value={join.right}
              onChange={(right) => edit({ right })}
            />
          </div>
        </>
      )}
    </List>
  );
}
