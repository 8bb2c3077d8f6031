import { type ReactNode, useId } from "react";

interface PageProps {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  /** Makes the page as tall as the window, for content that scrolls by itself. */
  fill?: boolean;
  children: ReactNode;
}

/** A page's header, and its content in a column. */
export function Page({ title, description, actions, fill = false, children }: PageProps): ReactNode {
  return (
    <div className="page" data-fill={fill}>
      <header className="page-header">
        <h1>{title}</h1>
        <p>{description}</p>
        {actions !== undefined && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

interface PanelProps {
  title?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  /** Leaves out the padding, for a table or a grid. */
  flush?: boolean;
  className?: string;
  children: ReactNode;
}

export function Panel({ title, description, actions, flush = false, className = "", children }: PanelProps): ReactNode {
  const heading = useId();
  return (
    <section className={`panel ${className}`} aria-labelledby={title === undefined ? undefined : heading}>
      {title !== undefined && (
        <header className="panel-header">
          <h2 id={heading}>{title}</h2>
          <p>{description}</p>
          {actions !== undefined && <div className="row">{actions}</div>}
        </header>
      )}
      <div className="panel-body" data-flush={flush}>
        {children}
      </div>
    </section>
  );
}

/** One figure under its name. */
export function Stat({ label, children }: { label: string; children: ReactNode }): ReactNode {
  return (
    <dl className="stat">
      <dt>{label}</dt>
      <dd>{children}</dd>
    </dl>
  );
}
