import { Check, Copy } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { IconButton } from "./Button";

/** Browsers give the clipboard only to a page on loopback or HTTPS. On another there is no button. */
export function CopyButton({ label, text }: { label: string; text: () => string }): ReactNode {
  const [outcome, setOutcome] = useState<"Copied" | "Could not copy">();
  useEffect(() => {
    if (outcome === undefined) return;
    const timer = setTimeout(() => setOutcome(undefined), 1500);
    return () => clearTimeout(timer);
  }, [outcome]);
  if (!isSecureContext) return null;

  const copy = (): void => {
    navigator.clipboard.writeText(text()).then(
      () => setOutcome("Copied"),
      () => setOutcome("Could not copy"),
    );
  };
  return (
    <>
      <IconButton icon={outcome === "Copied" ? Check : Copy} label={label} onClick={copy} />
      <span aria-live="polite" className={outcome === "Could not copy" ? "muted" : "visually-hidden"}>
        {outcome}
      </span>
    </>
  );
}
