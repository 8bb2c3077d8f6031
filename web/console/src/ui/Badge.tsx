import type { ReactNode } from "react";

export type Tone = "neutral" | "accent" | "good" | "warning" | "danger";

interface BadgeProps {
  tone?: Tone;
  /** Puts a dot before the text, for a state. */
  dot?: boolean;
  title?: string | undefined;
  children: ReactNode;
}

export function Badge({ tone = "neutral", dot = false, title, children }: BadgeProps): ReactNode {
  return (
    <span className="badge" data-tone={tone} title={title}>
      {dot && <span className="dot" />}
      {children}
    </span>
  );
}
