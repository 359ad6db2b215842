import { Copy } from "lucide-react";
import { t } from "@/i18n";
import { IconButton } from "./Button";
import { toast } from "./toast";

export async function copyText(text: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    toast(t("Copied"));
  } catch {
    toast(t("The browser did not allow copying. Select the text and copy it by hand."), true);
  }
}

export const CopyButton = ({ text }: { text: () => string }) => (
  <IconButton small icon={Copy} label={t("Copy")} onClick={() => copyText(text())} />
);

/** A secret or an address, shown for copying. */
export function Copyable({ text }: { text: string }) {
  return (
    <div className="copyable">
      <code>{text}</code>
      <CopyButton text={() => text} />
    </div>
  );
}
