import * as Radix from "@radix-ui/react-dialog";
import clsx from "clsx";
import { X } from "lucide-react";
import { useState, type ReactNode } from "react";
import { t } from "@/i18n";
import { Button, IconButton } from "./Button";
import { ErrorNote } from "./States";

interface Props {
  title: string;
  description?: string;
  size?: "wide" | "full";
  onClose: () => void;
  children?: ReactNode;
}

/** Open for as long as it is rendered. */
export function Dialog({ title, description, size, onClose, children }: Props) {
  const [opener] = useState(() => document.activeElement);
  return (
    <Radix.Root open onOpenChange={onClose}>
      <Radix.Portal>
        <Radix.Overlay className="overlay">
          <Radix.Content
            className={clsx("dialog", size)}
            {...(!description && { "aria-describedby": undefined })}
            onInteractOutside={(event) => event.preventDefault()}
            onEscapeKeyDown={(event) => document.querySelector(".cm-tooltip-autocomplete") && event.preventDefault()}
            onCloseAutoFocus={() => opener instanceof HTMLElement && opener.focus()}
          >
            <header>
              <Radix.Title>{title}</Radix.Title>
              {description && <Radix.Description className="muted">{description}</Radix.Description>}
            </header>
            {children}
            <IconButton className="dialog-close" icon={X} label={t("Close")} onClick={onClose} />
          </Radix.Content>
        </Radix.Overlay>
      </Radix.Portal>
    </Radix.Root>
  );
}

interface FormProps extends Props {
  action: string;
  danger?: boolean;
  disabled?: boolean;
  /** The dialog closes when this succeeds, and shows the error when it does not. */
  onSubmit: () => unknown;
}

export function FormDialog({ action, danger, disabled, onSubmit, children, ...dialog }: FormProps) {
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: unknown }>({});
  const submit = async () => {
    setState({ busy: true });
    try {
      await onSubmit();
      dialog.onClose();
    } catch (error) {
      setState({ error });
    }
  };
  return (
    <Dialog {...dialog}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          void submit();
        }}
      >
        {children && <div className="dialog-body stack">{children}</div>}
        <ErrorNote error={error} />
        <footer>
          <Button onClick={dialog.onClose}>{t("Cancel")}</Button>
          <Button type="submit" kind={danger ? "danger" : "primary"} busy={busy} disabled={disabled}>
            {action}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
