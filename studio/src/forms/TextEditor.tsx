import { Maximize2 } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { t } from "@/i18n";
import { parse, stringify, type Json } from "@/lib/json";
import { IconButton } from "@/ui/Button";
import { Dialog } from "@/ui/Dialog";
import { useLabel } from "@/ui/Field";
import { messageOf } from "@/ui/States";
import type { EditorProps } from "./CodeMirror";

const CodeMirror = lazy(() => import("./CodeMirror"));

export function TextEditor(props: EditorProps) {
  return (
    <Suspense fallback={<div className="input plain-text">{props.value}</div>}>
      <CodeMirror {...props} />
    </Suspense>
  );
}

/** For code and prompts, which may want the whole window. */
export function LongTextEditor(props: EditorProps) {
  const [enlarged, setEnlarged] = useState(false);
  const label = useLabel(props.label)["aria-label"] ?? "";
  return (
    <div className="long-editor">
      <TextEditor tall {...props} />
      <IconButton small icon={Maximize2} label={t("Enlarge")} onClick={() => setEnlarged(true)} />
      {enlarged && (
        <Dialog size="full" title={label} onClose={() => setEnlarged(false)}>
          <div className="dialog-body whole-editor">
            <TextEditor {...props} label={label} />
          </div>
        </Dialog>
      )}
    </div>
  );
}

interface JsonProps {
  value: unknown;
  onChange: (value: Json) => void;
  onValidity?: (isJson: boolean) => void;
  label?: string;
}

/** Passes the value on whenever the text is JSON, and says why when it is not. */
export function JsonEditor({ value, onChange, onValidity, label }: JsonProps) {
  const [draft, setDraft] = useState<{ text: string; stands: string; problem?: string }>();
  const current = draft?.stands === stringify(value) ? draft : undefined;
  const edit = (text: string) => {
    try {
      const parsed = parse(text);
      setDraft({ text, stands: stringify(parsed) });
      onChange(parsed);
      onValidity?.(true);
    } catch (error) {
      setDraft({ text, stands: stringify(value), problem: messageOf(error) });
      onValidity?.(false);
    }
  };
  return (
    <>
      <TextEditor tall language="json" label={label} value={current?.text ?? stringify(value, 2)} onChange={edit} />
      {current?.problem && (
        <p className="field-problem">
          {t("Not applied, because this is not JSON yet: %{reason}", { reason: current.problem })}
        </p>
      )}
    </>
  );
}
