import { t } from "@/i18n";
import { Button } from "@/ui/Button";
import { Copyable } from "@/ui/CopyButton";
import { Dialog } from "@/ui/Dialog";

/** Something that the server keeps only a hash of. */
export function SecretDialog({
  title,
  text,
  secret,
  onClose,
}: {
  title: string;
  text: string;
  secret: string;
  onClose: () => void;
}) {
  return (
    <Dialog title={title} description={text} onClose={onClose}>
      <div className="dialog-body">
        <Copyable text={secret} />
      </div>
      <footer>
        <Button kind="primary" onClick={onClose}>
          {t("Done")}
        </Button>
      </footer>
    </Dialog>
  );
}
