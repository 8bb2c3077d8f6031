// What stands in for content: nothing yet, nothing at all, or a failure.
import { CircleAlert, Info, LoaderCircle, Lock, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { TidewatchError } from "tidewatch";
import type { Tone } from "./Badge";

interface EmptyProps {
  icon?: LucideIcon;
  title: string;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      {Icon && <Icon aria-hidden />}
      <h3>{title}</h3>
      {children !== undefined && <div>{children}</div>}
    </div>
  );
}

export function Loading({ label = "Loading" }: { label?: string }): ReactNode {
  return (
    <div className="loading" role="status">
      <LoaderCircle aria-hidden />
      {label}…
    </div>
  );
}

interface NoticeProps {
  tone?: Tone;
  icon?: LucideIcon;
  children: ReactNode;
}

export function Notice({ tone = "neutral", icon: Icon = Info, children }: NoticeProps): ReactNode {
  return (
    <div className="notice" data-tone={tone} role={tone === "danger" ? "alert" : "status"}>
      <Icon aria-hidden />
      <div>{children}</div>
    </div>
  );
}

const INSUFFICIENT_PRIVILEGE = "42501";

/** A failure with its detail, hint and code. A missing right is told as such, since nothing is broken. */
export function ErrorNotice({ error }: { error: unknown }): ReactNode {
  const known = error instanceof TidewatchError ? error : undefined;
  const message = error instanceof Error ? error.message : String(error);
  const isDenied = known?.code === INSUFFICIENT_PRIVILEGE;
  return (
    <Notice tone={isDenied ? "warning" : "danger"} icon={isDenied ? Lock : CircleAlert}>
      {isDenied && <strong>Your role has no access to this.</strong>}
      <p className={isDenied ? undefined : "notice-lead"}>
        {message} {known && <code>{known.code}</code>}
      </p>
      {known?.detail !== undefined && <p>{known.detail}</p>}
      {known?.hint !== undefined && <p>Hint: {known.hint}</p>}
    </Notice>
  );
}
