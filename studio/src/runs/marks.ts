/** A story as the canvas shows it. */
import type { Mark, WireState } from "@/canvas/model";
import type { Edge } from "@/graph/types";
import { t } from "@/i18n";
import { count, duration } from "@/lib/format";
import { asText } from "@/lib/json";
import { addUsage, isOpen, type Step, type Story, type Usage } from "./story";

export function usageText(usage?: Usage | null): string {
  const tokens = (usage?.inputTokens ?? 0) + (usage?.outputTokens ?? 0);
  if (!tokens) return "";
  return (
    t("%{tokens} tokens", { tokens: count(tokens) }) + (usage?.costUsd ? ` · $${usage.costUsd.toPrecision(2)}` : "")
  );
}

/** Among a node's passes, the one that most wants attention. */
export function foremost(steps: Step[]): Step | undefined {
  for (const status of ["awaiting_input", "running", "failed", "queued", "cancelled", "completed"]) {
    const step = steps.findLast((other) => other.status === status);
    if (step) return step;
  }
  return steps.at(-1);
}

function markOf(steps: Step[], story: Story): Mark {
  const isAroundFailure = ({ error, nodeId }: Step) =>
    error?.nodeId !== nodeId && story.byNode.has(asText(error?.nodeId));
  const step = foremost(steps);
  const ran = steps.filter((other) => other.status !== "skipped");
  const timed = ran.filter((other) => other.durationMs !== undefined);
  const caption = [
    ran.length > 1 && `×${count(ran.length)}`,
    timed.length > 0 && duration(timed.reduce((sum, other) => sum + (other.durationMs ?? 0), 0)),
    usageText(ran.reduce<Usage | undefined>((sum, other) => addUsage(sum, other.usage), undefined)),
    step && isOpen(step) && step.attempt > 1 && t("attempt %{number}", { number: step.attempt }),
  ];
  return {
    status: step?.status,
    caption: caption.filter(Boolean).join(" · "),
    // A container repeats the error of what failed inside it.
    problem: step?.status === "failed" && !isAroundFailure(step) ? asText(step.error?.message) : undefined,
  };
}

export const marksOf = (story: Story): Map<string, Mark> =>
  new Map([...story.byNode].map(([id, steps]) => [id, markOf(steps, story)]));

export function wireStateOf(story: Story, marks: Map<string, Mark>, edge: Edge): WireState | undefined {
  const [source, target] = [marks.get(edge.source)?.status, marks.get(edge.target)?.status];
  if (story.took(edge)) return target === "running" ? "flowing" : "active";
  return story.ended || source === "skipped" || source === "completed" ? "pruned" : undefined;
}
