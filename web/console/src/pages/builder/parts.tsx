// What the builder's sections are made of.
import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import type { Relation } from "../../session/relations";
import { IconButton, Select } from "../../ui";
import type { Design, Field } from "./design";

export interface SectionProps {
  design: Design;
  fields: readonly Field[];
  relations: readonly Relation[];
  change: (part: Partial<Design>) => void;
}

export function Section({
  title,
  actions,
  children,
}: {
  title: string;
  actions?: ReactNode;
  children?: ReactNode;
}): ReactNode {
  return (
    <section className="builder-section" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {actions}
      </header>
      {children}
    </section>
  );
}

interface ListProps<Item> {
  title: string;
  /** What one item is called. */
  noun: string;
  items: readonly Item[];
  /** Makes the item to add, if there can be one. */
  fresh: () => Item | undefined;
  onChange: (items: Item[]) => void;
  actions?: ReactNode;
  children: (item: Item, edit: (part: Partial<Item>) => void, at: number) => ReactNode;
}

/** A section of items that can be added, edited and removed. */
export function List<Item>({ title, noun, items, fresh, onChange, actions, children }: ListProps<Item>): ReactNode {
  const add = (): void => {
    const item = fresh();
    if (item !== undefined) onChange([...items, item]);
  };
  return (
    <Section
      title={title}
      actions={
        <>
          {actions}
          <IconButton icon={Plus} label={`Add ${noun}`} onClick={add} />
        </>
      }
    >
      {items.map((item, at) => (
        <div key={at} className="builder-item" role="group" aria-label={`${noun} ${at + 1}`}>
          <div>{children(item, (part) => onChange(items.with(at, { ...item, ...part })), at)}</div>
          <IconButton icon={X} label={`Remove ${noun}`} onClick={() => onChange(items.toSpliced(at, 1))} />
        </div>
      ))}
    </Section>
  );
}

interface ChoiceProps<Id> {
  label: string;
  options: readonly { id: Id; label: string }[];
  value: Id;
  onChange: (id: Id) => void;
}

export function Choice<Id extends string>({ label, options, value, onChange }: ChoiceProps<Id>): ReactNode {
  return (
    <Select aria-label={label} value={value} onChange={({ target }) => onChange(target.value as Id)}>
      {options.map((option, at) => (
        <option key={at} value={option.id}>
          {option.label}
        </option>
      ))}
    </Select>
  );
}
