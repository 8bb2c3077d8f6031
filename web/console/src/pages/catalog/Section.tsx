import { type ReactNode, useId } from "react";

/** A part of an object's details. */
export function Section({
  title,
  action,
  children,
}: {
  title: string;
  action?: ReactNode;
  children: ReactNode;
}): ReactNode {
  const heading = useId();
  return (
    <section className="details-section" aria-labelledby={heading}>
      <header>
        <h3 id={heading}>{title}</h3>
        {action}
      </header>
      {children}
    </section>
  );
}
