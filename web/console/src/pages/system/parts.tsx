// Small pieces that the operator's pages share.
import { ArrowLeft, Search } from "lucide-react";
import { type ReactNode, useState } from "react";
import { formatAgo, formatTime } from "../../format";
import { Badge, Button, Dialog, ErrorNotice, Input, useAction } from "../../ui";
import { type Item, kindOf } from "./objects";
import "./system.css";
import type { Problem } from "./vitals";

export function KindIcon({ kind }: { kind: string }): ReactNode {
  const { icon: Icon } = kindOf(kind);
  return <Icon className="kind-icon" data-kind={kind} aria-hidden />;
}

export function ItemLink({ item, to, label = item.name }: { item: Item; to: string; label?: string }): ReactNode {
  return (
    <a className="item-link" href={to} title={`${item.kind} ${item.name}`}>
      <KindIcon kind={item.kind} />
      <span>{label}</span>
    </a>
  );
}

export function Problems({ problems }: { problems: readonly Problem[] }): ReactNode {
  return problems.map(({ tone, label }) => (
    <Badge key={label} tone={tone} dot>
      {label}
    </Badge>
  ));
}

/** Rates over time, from zero at the bottom to their peak at the top. */
export function Sparkline({ values }: { values: readonly number[] }): ReactNode {
  const peak = Math.max(...values, 1);
  const shown = values.length < 2 ? [values[0] ?? 0, values[0] ?? 0] : values;
  const line = shown.map((value, at) => `${(at / (shown.length - 1)) * 100},${100 - (value / peak) * 90}`).join(" ");
  return (
    <svg
      className="sparkline"
      viewBox="0 0 100 100"
      preserveAspectRatio="none"
      data-idle={!values.some(Boolean)}
      aria-hidden
    >
      <polygon points={`0,100 ${line} 100,100`} />
      <polyline points={line} />
    </svg>
  );
}

export function Ago({ at, now }: { at: string; now: number }): ReactNode {
  return (
    <time dateTime={at} title={formatTime(at)}>
      {formatAgo(at, now)}
    </time>
  );
}

interface SearchBoxProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

export function SearchBox({ label, value, onChange }: SearchBoxProps): ReactNode {
  return (
    <span className="search-box">
      <Search aria-hidden />
      <Input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={(event) => onChange(event.target.value)}
      />
    </span>
  );
}

/** Leads back to a list, where there is no room for that beside its details. */
export function BackLink({ to, children }: { to: string; children: ReactNode }): ReactNode {
  return (
    <a className="back-link" href={to}>
      <ArrowLeft aria-hidden />
      {children}
    </a>
  );
}

interface ConfirmProps {
  title: string;
  /** The word on the button that does it. */
  verb: string;
  act: () => Promise<unknown>;
  /** The button that asks. */
  button: (ask: () => void) => ReactNode;
  children: ReactNode;
}

/** Asks before something that cannot be undone. */
export function Confirm({ button, ...question }: ConfirmProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      {button(() => setOpen(true))}
      {isOpen && <Question {...question} onClose={() => setOpen(false)} />}
    </>
  );
}

function Question(props: Omit<ConfirmProps, "button"> & { onClose: () => void }): ReactNode {
  const { title, verb, act, onClose, children } = props;
  const action = useAction(() => act().then(onClose));
  return (
    <Dialog title={title} onClose={onClose}>
      <div className="stack dialog-content">
        <p>{children}</p>
        {action.error !== undefined && <ErrorNotice error={action.error} />}
        <div className="row dialog-buttons">
          <Button onClick={onClose}>Cancel</Button>
          <Button variant="danger" disabled={action.isPending} onClick={() => action.run()}>
            {verb}
          </Button>
        </div>
      </div>
    </Dialog>
  );
}
