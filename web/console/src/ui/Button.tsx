import type { LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";

interface ButtonProps extends ComponentProps<"button"> {
  variant?: "plain" | "primary" | "quiet" | "danger";
  icon?: LucideIcon;
}

export function Button({ variant = "plain", icon: Icon, children, ...rest }: ButtonProps): ReactNode {
  return (
    <button type="button" className="button" data-variant={variant} {...rest}>
      {Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

interface IconButtonProps extends Omit<ButtonProps, "children"> {
  icon: LucideIcon;
  /** Its accessible name and its tooltip. */
  label: string;
}

export function IconButton({ label, ...rest }: IconButtonProps): ReactNode {
  return <Button variant="quiet" className="button icon-button" aria-label={label} title={label} {...rest} />;
}
