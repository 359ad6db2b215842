/** The pieces that a step shows both in the timeline and in its details. */
import { Wrench } from "lucide-react";
import { useLayoutEffect, useRef } from "react";
import { t } from "@/i18n";
import { asText, isObject, type JsonObject } from "@/lib/json";
import { DataView } from "@/ui/DataView";
import { Markdown } from "@/ui/Markdown";
import { Note } from "@/ui/States";
import { StatusIcon } from "@/ui/Status";
import { isOpen, type Step } from "./story";

export function RunError({ error, detailed }: { error: JsonObject; detailed?: boolean }) {
  return (
    <>
      <Note tone="error">
        <p className="plain-text">{asText(error.message)}</p>
        <code className="muted">{asText(error.code)}</code>
      </Note>
      {detailed && isObject(error.details) && Object.keys(error.details).length > 0 && (
        <DataView title={t("Details")} value={error.details} />
      )}
    </>
  );
}

/** Keeps to the end while text arrives, unless the reader has scrolled up. */
export function StreamedText({ step }: { step: Step }) {
  const box = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const [text, live] = [step.text, isOpen(step)];
  useLayoutEffect(() => {
    if (!live || !following.current || !text || !box.current) return;
    box.current.scrollTo(0, box.current.scrollHeight);
    // The panel follows too, unless someone is reading or answering in it.
    const panel = box.current.closest(".panel-body:not(:hover, :focus-within)");
    const hidden = box.current.getBoundingClientRect().bottom - (panel?.getBoundingClientRect().bottom ?? Infinity);
    if (hidden > 0) panel?.scrollBy(0, hidden + 16);
  }, [text, live]);
  return (
    <div
      ref={box}
      className="streamed"
      tabIndex={0}
      data-live={live}
      onScroll={({ currentTarget: at }) => (following.current = at.scrollHeight - at.scrollTop - at.clientHeight < 48)}
    >
      <Markdown text={text} growing={live} />
    </div>
  );
}

export function Tools({ step }: { step: Step }) {
  return step.tools.map((tool, index) => (
    <details key={index} className="tool">
      <summary className="row">
        <Wrench aria-hidden />
        <code className="grow ellipsis">{tool.name}</code>
        <StatusIcon status={tool.status === "running" && !isOpen(step) ? "cancelled" : tool.status} />
      </summary>
      <div className="stack tight">
        {tool.input !== undefined && <DataView title={t("Input")} value={tool.input} />}
        {tool.output !== undefined && <DataView title={t("Output")} value={tool.output} />}
      </div>
    </details>
  ));
}
