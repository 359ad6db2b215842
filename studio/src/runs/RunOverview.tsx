import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { api } from "@/api/client";
import type { Run } from "@/api/types";
import { t } from "@/i18n";
import { duration } from "@/lib/format";
import { useNow } from "@/lib/hooks";
import { asObject } from "@/lib/json";
import { DataView } from "@/ui/DataView";
import { Section } from "@/ui/Field";
import { Time } from "@/ui/Time";
import { Files } from "./Files";
import { usageText } from "./marks";
import { QuestionForm } from "./QuestionForm";
import { Facts } from "./StepDetails";
import { RunError } from "./StepParts";
import { hasEnded, type Story } from "./story";

const QUESTIONS_SHOWN = 10;

export function Elapsed({ run }: { run: Pick<Run, "status" | "startedAt" | "finishedAt"> }) {
  const now = useNow(!hasEnded(run.status));
  if (!run.startedAt) return "–";
  return duration(Math.max(0, (run.finishedAt ? Date.parse(run.finishedAt) : now) - Date.parse(run.startedAt)));
}

export const versionLabel = ({ versionNumber }: Pick<Run, "versionNumber">): string =>
  versionNumber ? `v${versionNumber}` : t("Draft");

export function RunOverview({ run, story, timeline }: { run: Run; story: Story; timeline: ReactNode }) {
  const files = useQuery({
    queryKey: ["files", run.id, story.turns],
    queryFn: () => api("get", "/api/workflows/runs/{}/artifacts", { ids: [run.id], query: { limit: 1000 } }),
    placeholderData: (earlier) => earlier,
  }).data?.items;
  const hasContent = (value: unknown) => value != null && Object.keys(value).length > 0;
  return (
    <>
      <Facts
        facts={{
          [t("Version")]: versionLabel(run),
          [t("Started")]: <Time at={run.createdAt} />,
          [t("By")]: run.userId,
          [t("Time")]: <Elapsed run={run} />,
          [t("Model use")]: usageText(hasEnded(run.status) ? run.usage : story.usage),
          [t("Retry of")]: run.retryOfRunId && (
            <Link className="link" to={`/runs/${run.retryOfRunId}`}>
              {t("an earlier run")}
            </Link>
          ),
        }}
      />
      {run.pendingInputs.slice(0, QUESTIONS_SHOWN).map((question) => (
        <QuestionForm key={question.resumeToken ?? question.path} runId={run.id} question={question} />
      ))}
      {run.pendingInputs.length > QUESTIONS_SHOWN && (
        <p className="muted fine">
          {t("More questions follow these (%{count})", { count: run.pendingInputs.length - QUESTIONS_SHOWN })}
        </p>
      )}
      {run.error && <RunError error={asObject(run.error)} />}
      {!!files?.length && <Files runId={run.id} files={files} />}
      {hasContent(run.output) && <DataView title={t("Output")} value={run.output} />}
      {timeline}
      {hasContent(run.inputs) && (
        <Section title={t("Inputs")}>
          <DataView title={t("Inputs")} value={run.inputs} />
        </Section>
      )}
    </>
  );
}
