import clsx from "clsx";
import { CircleAlert, CircleCheck, X } from "lucide-react";
import { create } from "zustand";
import { t } from "@/i18n";
import { IconButton } from "./Button";
import { messageOf } from "./States";

interface Toast {
  text: string;
  failed: boolean;
}

const useToast = create<{ shown?: Toast }>(() => ({}));
const hide = () => useToast.setState({ shown: undefined });

export function toast(text: string, failed = false): void {
  const shown = { text, failed };
  useToast.setState({ shown });
  setTimeout(() => useToast.getState().shown === shown && hide(), failed ? 12_000 : 3500);
}

export const toastError = (error: unknown): void => toast(messageOf(error), true);

export function Toaster() {
  const { shown } = useToast();
  return (
    <div aria-live="polite">
      {shown && (
        <div className={clsx("toast", shown.failed && "failed")}>
          {shown.failed ? <CircleAlert aria-hidden /> : <CircleCheck aria-hidden />}
          <span>{shown.text}</span>
          <IconButton small icon={X} label={t("Dismiss")} onClick={hide} />
        </div>
      )}
    </div>
  );
}
