import { X } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "@/i18n";
import { IconButton } from "./Button";

interface Props {
  title: string;
  icon?: ReactNode;
  actions?: ReactNode;
  footer?: ReactNode;
  onClose?: () => void;
  children: ReactNode;
}

/** The column beside a canvas. */
export function Panel({ title, icon, actions, footer, onClose, children }: Props) {
  return (
    <aside className="panel" aria-label={title} tabIndex={-1}>
      <header>
        {icon}
        <h2 className="grow ellipsis">{title}</h2>
        {actions}
        {onClose && <IconButton icon={X} label={t("Close")} onClick={onClose} />}
      </header>
      <div className="panel-body stack">{children}</div>
      {footer && <footer>{footer}</footer>}
    </aside>
  );
}
