import { ChevronDown, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useId } from "react";

interface FieldProps {
  label: string;
  hint?: ReactNode;
  children: ReactNode;
}

/** A label above one control. */
export function Field({ label, hint, children }: FieldProps): ReactNode {
  return (
    <div className="field">
      <label>
        <span className="field-label">{label}</span>
        {children}
      </label>
      {hint !== undefined && <span className="field-hint">{hint}</span>}
    </div>
  );
}

export function Input(props: ComponentProps<"input">): ReactNode {
  return <input className="input" autoCapitalize="off" autoComplete="off" spellCheck={false} {...props} />;
}

export function Select(props: ComponentProps<"select">): ReactNode {
  return (
    <span className="select">
      <select className="input" {...props} />
      <ChevronDown aria-hidden />
    </span>
  );
}

export function Checkbox({ children, ...rest }: ComponentProps<"input">): ReactNode {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} />
      {children}
    </label>
  );
}

interface SegmentedProps<T> {
  label: string;
  options: readonly { value: T; label: string; icon?: LucideIcon }[];
  value: T;
  onChange: (value: T) => void;
  /** Shows the icons alone. */
  compact?: boolean;
}

/** A choice among a few, all in view. */
export function Segmented<T extends string>(props: SegmentedProps<T>): ReactNode {
  const { label, options, value, onChange, compact = false } = props;
  const name = useId();
  return (
    <div className="segmented" role="radiogroup" aria-label={label}>
      {options.map(({ icon: Icon, ...option }) => (
        <label key={option.value} title={compact ? option.label : undefined}>
          <input
            type="radio"
            name={name}
            checked={option.value === value}
            onChange={() => {
              onChange(option.value);
            }}
          />
          {Icon && <Icon aria-hidden />}
          <span className={compact ? "visually-hidden" : undefined}>{option.label}</span>
        </label>
      ))}
    </div>
  );
}
