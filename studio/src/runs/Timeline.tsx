import { useState } from "react";
import { nodeTitle } from "@/canvas/appearance";
import type { Graph, NodeTypes } from "@/graph/types";
import { places } from "@/graph/walk";
import { t } from "@/i18n";
import { duration } from "@/lib/format";
import { Button } from "@/ui/Button";
import { StatusIcon } from "@/ui/Status";
import { StreamedText, Tools } from "./StepParts";
import { isInChild, type Step } from "./story";

const PAGE = 40;

interface Props {
  steps: Step[];
  graph: Graph;
  types: NodeTypes;
  onPick: (step: Step) => void;
}

/** Where a step ran, counted as people count: `each[0]/child/fetch` is in "each #1 › child". */
export function whereabouts(path: string): string {
  return path
    .split("/")
    .slice(0, -1)
    .map((part) => part.replace(/\[(\d+)\]$/, (_, index: string) => ` #${Number(index) + 1}`))
    .join(" › ");
}

export function Timeline({ steps, graph, types, onPick }: Props) {
  const [shown, setShown] = useState(PAGE);
  const ran = steps.filter((step) => step.status !== "skipped");
  return (
    <ol className="timeline" aria-label={t("Steps")}>
      {ran.length > shown && (
        <li>
          <Button small kind="ghost" onClick={() => setShown(shown * 3)}>
            {t("Show earlier steps (%{count})", { count: ran.length - shown })}
          </Button>
        </li>
      )}
      {ran.slice(-shown).map((step) => {
        const node = isInChild(step.path) ? undefined : places(graph).get(step.nodeId)?.node;
        return (
          <li key={step.path} data-path={step.path}>
            <button type="button" className="row" onClick={() => onPick(step)}>
              <StatusIcon status={step.status} />
              <span className="grow ellipsis">
                {node ? nodeTitle(node, types) : step.nodeId}{" "}
                <span className="faint fine">{whereabouts(step.path)}</span>
              </span>
              {step.kept && <span className="badge">{t("kept")}</span>}
              {step.durationMs !== undefined && <span className="faint fine">{duration(step.durationMs)}</span>}
            </button>
            {(step.tools.length > 0 || step.text || (step.status === "running" && step.log.length > 0)) && (
              <div className="stack tight">
                <Tools step={step} />
                {step.status === "running" && step.log.length > 0 && (
                  <p className="muted fine ellipsis">{step.log.at(-1)}</p>
                )}
                {step.text && <StreamedText step={step} />}
              </div>
            )}
          </li>
        );
      })}
    </ol>
  );
}
