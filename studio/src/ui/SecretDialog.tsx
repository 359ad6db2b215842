import type { ReactNode } from "react";
import { t } from "@/i18n";
import { Button } from "./Button";
import { Copyable } from "./CopyButton";
import { Dialog } from "./Dialog";

/** Something that the server keeps only a hash of. */
export function SecretDialog({
  title,
  text,
  secret,
  onClose,
  children,
}: {
  title: string;
  text: string;
  secret: string;
  onClose: () => void;
  children?: ReactNode;
}) {
  return (
    <Dialog title={title} description={text} onClose={onClose}>
      <div className="dialog-body stack">
        <Copyable text={secret} />
        {children}
      </div>
      <footer>
        <Button kind="primary" onClick={onClose}>
          {t("Done")}
        </Button>
      </footer>
    </Dialog>
  );
}
