import clsx from "clsx";
import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

interface Props extends ComponentProps<"button"> {
  kind?: "primary" | "plain" | "ghost" | "danger";
  icon?: LucideIcon;
  busy?: boolean;
  small?: boolean;
}

export function Button({ kind = "plain", icon, busy, small, className, children, disabled, ...rest }: Props) {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      className={clsx("button", kind, small && "small", className)}
      disabled={disabled || busy}
      {...rest}
    >
      {Icon && <Icon className={clsx(busy && "spin")} aria-hidden />}
      {children}
    </button>
  );
}

export function IconButton({ label, className, ...rest }: Props & { label: string; icon: LucideIcon }) {
  return <Button kind="ghost" className={clsx("icon-only", className)} aria-label={label} title={label} {...rest} />;
}
